/* Allocation and growable arrays. Every size is bounded, so running out of memory is fatal. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "native/base/types.h"

[[noreturn]] void out_of_memory(void);

/* Zeroed memory. */
void *allocate(size_t size) __attribute__((malloc, returns_nonnull));
void *duplicate(const void *bytes, size_t size) __attribute__((malloc, returns_nonnull));
char *duplicate_text(const char *text) __attribute__((malloc, returns_nonnull));
char *format_text(const char *format, ...) PRINTF(1) __attribute__((malloc, returns_nonnull));

#define NEW(type) ((type *)allocate(sizeof(type)))

/* A growable array. All zeroes is an empty one. */
#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

void *array_grown(void *items, size_t *capacity, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));

static inline void *array_with_room(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    return items && wanted <= *capacity ? items : array_grown(items, capacity, wanted, item_size);
}

#define ARRAY_RESERVE(array, wanted)                         \
    ((array).items = (typeof((array).items))array_with_room( \
         (void *)(array).items, &(array).capacity, (wanted), sizeof(typeof(*(array).items))))
#define ARRAY_PUSH(array, ...) \
    (ARRAY_RESERVE(array, (array).count + 1), (array).items[(array).count++] = (__VA_ARGS__))
#define ARRAY_FOREACH(item, array)                       \
    for (typeof(*(array).items) *(item) = (array).items; \
         (item) && (item) < (array).items + (array).count; (item)++)
#define ARRAY_FREE(array) (free((void *)(array).items), memset(&(array), 0, sizeof(array)))

/* A growable run of bytes. All zeroes is an empty one. */
struct buffer {
    u8 *items;
    size_t count;
    size_t capacity;
};

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
/* Appends the rest of a file. -EFBIG if that is over `max` bytes, of which the first are kept. */
int buffer_read(struct buffer *buffer, int fd, size_t max);
void buffer_done(struct buffer *buffer);

/* Gives free memory back, unless there is so little that faulting it in again would cost more. */
void memory_trim(void);
/* Gives up the pages of code and constants that were read so far. Those still in use come back. */
void memory_shed_start_up(void);
