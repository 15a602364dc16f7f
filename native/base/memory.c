#include "native/base/memory.h"

#include <link.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "native/base/cleanup.h"
#include "native/base/log.h"

#define FREE_BYTES_KEPT (512 * KIB)

void out_of_memory(void)
{
    log_message(LOG_LEVEL_ERROR, "out of memory; raise the memory limit or profile less at once");
    _exit(EXIT_FAILURE);
}

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *allocate(size_t size)
{
    return checked(calloc(1, GREATER(size, 1)));
}

void *duplicate(const void *bytes, size_t size)
{
    void *copy = checked(malloc(GREATER(size, 1)));
    return size ? memcpy(copy, bytes, size) : copy;
}

char *duplicate_text(const char *text)
{
    return checked(strdup(text));
}

char *format_text(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? nullptr : text);
}

void *array_grown(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    *capacity = GREATER(wanted, *capacity + *capacity / 2 + 4);
    return checked(reallocarray(items, *capacity, item_size));
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    ARRAY_RESERVE(*buffer, buffer->count + size);
    memcpy(buffer->items + buffer->count, bytes, size);
    buffer->count += size;
}

int buffer_read(struct buffer *buffer, int fd, size_t max)
{
    for (size_t end = buffer->count + max;;) {
        ARRAY_RESERVE(*buffer, buffer->count + 4 * KIB);
        size_t wanted = LESSER(buffer->capacity - buffer->count - 1, end - buffer->count) + 1;
        ssize_t size = read(fd, buffer->items + buffer->count, wanted);
        if (size <= 0)
            return or_errno(size);
        buffer->count += (size_t)size;
        if (buffer->count > end) {
            buffer->count = end;
            return -EFBIG;
        }
    }
}

void buffer_done(struct buffer *buffer)
{
    ARRAY_FREE(*buffer);
}

void memory_trim(void)
{
    if (mallinfo2().fordblks > FREE_BYTES_KEPT)
        (void)malloc_trim(0);
}

static int unmap_pages(struct dl_phdr_info *object, UNUSED size_t size, UNUSED void *context)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        u64 start = object->dlpi_addr + segment->p_vaddr;
        u64 lead = start % (u64)getpagesize();
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
            (void)madvise((void *)(start - lead), lead + segment->p_filesz, MADV_DONTNEED);
    }
    return 0;
}

void memory_shed_start_up(void)
{
    (void)malloc_trim(0);
    (void)dl_iterate_phdr(unmap_pages, nullptr);
}
