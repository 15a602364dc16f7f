#pragma once

#include "native/base/memory.h"

/* Replaces the bytes, of which there are under 2 GiB, with their gzipped form. */
void gzip_buffer(struct buffer *bytes);
