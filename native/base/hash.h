/* Hash tables and lists: uthash and utlist, set up once. Include this, never those. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "native/base/memory.h"

#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)XXH3_64bits(key, length))
#define uthash_fatal(message) out_of_memory()

#include <uthash.h>
#include <utlist.h>
