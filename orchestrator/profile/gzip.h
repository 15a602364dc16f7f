#pragma once

#include "native/base/memory.h"

/* Replaces the bytes, of which there are under 2 GiB, with their gzipped form. */
void gzip_buffer(struct buffer *bytes);

/* Yields what one gzip stream holds. -EBADMSG is damage, -EFBIG more than `size_max` (< 2 GiB). */
int gunzip(const u8 *bytes, size_t size, size_t size_max, struct buffer *ret);
/* The same but slower: appends, and says how far it got, whether or not it failed. */
int gunzip_part(const u8 *bytes, size_t size, size_t size_max, struct buffer *ret,
                size_t *ret_used);
