#include "orchestrator/profile/gzip.h"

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
