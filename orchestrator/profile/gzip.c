#include "orchestrator/profile/gzip.h"

#include <errno.h>
#include <limits.h>
#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

void gzip_buffer(struct buffer *bytes)
{
    z_stream stream = {.next_in = bytes->items, .avail_in = (uInt)bytes->count};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();

    /* With this much room, one call always finishes. */
    struct buffer packed = {0};
    ARRAY_RESERVE(packed, deflateBound(&stream, bytes->count));
    stream.next_out = packed.items;
    stream.avail_out = (uInt)packed.capacity;
    (void)deflate(&stream, Z_FINISH);
    packed.count = stream.total_out;
    (void)deflateEnd(&stream);
    buffer_done(bytes);
    *bytes = packed;
}

int gunzip_part(const u8 *bytes, size_t size, size_t size_max, struct buffer *ret, size_t *ret_used)
{
    z_stream stream = {.next_in = (u8 *)bytes, .avail_in = (uInt)LESSER(size, UINT_MAX)};
    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        out_of_memory();
    int result = Z_OK;
    while (result == Z_OK && stream.total_out <= size_max) {
        ARRAY_RESERVE(*ret, ret->count + (64 * KIB));
        stream.next_out = ret->items + ret->count;
        stream.avail_out =
            (uInt)LESSER(ret->capacity - ret->count, size_max + 1 - stream.total_out);
        result = inflate(&stream, Z_NO_FLUSH);
        ret->count = (size_t)(stream.next_out - ret->items);
    }
    *ret_used = stream.total_in;
    (void)inflateEnd(&stream);
    if (stream.total_out > size_max)
        return -EFBIG;
    return result == Z_STREAM_END ? 0 : -EBADMSG;
}

int gunzip(const u8 *bytes, size_t size, size_t size_max, struct buffer *ret)
{
    return gunzip_part(bytes, size, size_max, ret, &(size_t){0});
}
