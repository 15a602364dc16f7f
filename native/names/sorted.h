/* A batch of addresses is sorted, so that one pass over an unsorted table serves all of it. */
#pragma once

#include "native/base/types.h"

struct addresses {
    const u64 *items;
    size_t count;
};

/* The index of the first address that is not below `address`, or the count. */
static inline size_t first_from(struct addresses addresses, u64 address)
{
    size_t low = 0;
    for (size_t high = addresses.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (addresses.items[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
