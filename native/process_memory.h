/* Reads a process: from copies that were made at a sample, else from its live memory. */
#pragma once

#include "native/base/memory.h"

/* A list of copies is these, one after another. */
struct memory_copy {
    u64 address;
    u64 size;
    u8 bytes[]; /* padded to a whole number of words */
};

struct process_memory {
    int fd; /* /proc/PID/mem, or -1 */
    const u8 *copies;
    size_t copies_size;
};

void memory_copies_add(struct buffer *copies, u64 address, const void *bytes, size_t size);

/* Reads from the copies alone. */
bool memory_read_copied(const struct process_memory *memory, void *into, size_t size, u64 address);
bool memory_read(const struct process_memory *memory, void *into, size_t size, u64 address);

/* The word at `address`, or 0 if it cannot be read. */
u64 memory_word(const struct process_memory *memory, u64 address);

/* Appends `size` bytes, which the caller has bounded. */
bool memory_append(const struct process_memory *memory, struct buffer *to, size_t size,
                   u64 address);
