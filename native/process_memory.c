#include "native/process_memory.h"

#include <unistd.h>

#include "native/x86_64.h"

void memory_copies_add(struct buffer *copies, u64 address, const void *bytes, size_t size)
{
    static const u8 padding[WORD_BYTES];
    struct memory_copy copy = {.address = address, .size = size};
    buffer_append(copies, &copy, sizeof(copy));
    buffer_append(copies, bytes, size);
    buffer_append(copies, padding, -size % WORD_BYTES);
}

bool memory_read_copied(const struct process_memory *memory, void *into, size_t size, u64 address)
{
    for (size_t at = 0; at + sizeof(struct memory_copy) <= memory->copies_size;) {
        const struct memory_copy *copy = (const void *)(memory->copies + at);
        at += sizeof(*copy);
        if (copy->size > memory->copies_size - at)
            break;
        if (size <= copy->size && address - copy->address <= copy->size - size) {
            memcpy(into, copy->bytes + (address - copy->address), size);
            return true;
        }
        at += copy->size + -copy->size % WORD_BYTES;
    }
    return false;
}

bool memory_read(const struct process_memory *memory, void *into, size_t size, u64 address)
{
    return memory_read_copied(memory, into, size, address) ||
           pread(memory->fd, into, size, (off_t)address) == (ssize_t)size;
}

u64 memory_word(const struct process_memory *memory, u64 address)
{
    u64 word;
    return memory_read(memory, &word, sizeof(word), address) ? word : 0;
}

bool memory_append(const struct process_memory *memory, struct buffer *to, size_t size, u64 address)
{
    ARRAY_RESERVE(*to, to->count + size);
    if (size > 0 && !memory_read(memory, to->items + to->count, size, address))
        return false;
    to->count += size;
    return true;
}
