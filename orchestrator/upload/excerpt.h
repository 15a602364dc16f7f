/* The part of a profile that may leave the host. */
#pragma once

#include "orchestrator/profile/profile.h"

/*
 * A new profile of the samples at these indexes, with no owners or notes, and with home folders as
 * `~`. A stack of over `depth_max` frames loses its root end, and starts with `[truncated]`.
 */
struct profile *excerpt_new(const struct profile *source, const u32 *samples, size_t count,
                            size_t depth_max, const struct profile_times *times);
