#include "orchestrator/profile/gzip.h"

#include <errno.h>
#include <libdeflate.h>
#include <limits.h>
#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define FASTEST_LEVEL 1
#define USUAL_GROWTH 8

/* libdeflate takes a third of zlib's time, but cannot say where a stream is damaged. */
void gzip_buffer(struct buffer *bytes)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);
    if (!compressor)
        out_of_memory();
    struct buffer packed = {};
    ARRAY_RESERVE(packed, libdeflate_gzip_compress_bound(compressor, bytes->count));
    packed.count = libdeflate_gzip_compress(compressor, bytes->items ?: packed.items, bytes->count,
                                            packed.items, packed.capacity);
    libdeflate_free_compressor(compressor);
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
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        out_of_memory();
    enum libdeflate_result result = LIBDEFLATE_INSUFFICIENT_SPACE;
    for (size_t room = 0; result == LIBDEFLATE_INSUFFICIENT_SPACE && room < size_max;) {
        room = LESSER(GREATER(2 * room, USUAL_GROWTH * size + 1), size_max);
        buffer_done(ret);
        result = libdeflate_gzip_decompress(decompressor, bytes, size, ARRAY_RESERVE(*ret, room),
                                            room, &ret->count);
    }
    libdeflate_free_decompressor(decompressor);
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE)
        return -EFBIG;
    return result == LIBDEFLATE_SUCCESS ? 0 : -EBADMSG;
}
