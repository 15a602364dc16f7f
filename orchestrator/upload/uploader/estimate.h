/* Guesses how much of a profile fits in a request, so that few are made twice. */
#pragma once

#include "orchestrator/upload/uploader/backend.h"
#include "orchestrator/upload/uploader/excerpt.h"

/* How many of `samples`, from the first, likely fit in `size_max`. At least one. */
size_t estimate_fitting(const struct profile *profile, struct selection samples,
                        const struct backend *backend, size_t size_max);
