/* Groups a stack's frames into what pprof and OTLP call locations: inlined frames and their host.
 */
#pragma once

#include "orchestrator/profile/tables.h"

/* Embed one, and find its owner with CONTAINER_OF. */
struct locator {
    const struct profile *profile;
    /* Called once for each distinct location. Gives it a number other than 0. */
    u32 (*add)(struct locator *locator, const u32 *frames, size_t count);
    u32 *lone;            /* by frame index; 0 until used */
    struct interner runs; /* that start with an inlined frame; the value is the number */
};

struct locator locator_new(const struct profile *profile,
                           u32 (*add)(struct locator *locator, const u32 *frames, size_t count));
void locator_done(struct locator *locator);

/* The number of the location that starts at frame *at, which is moved past it. */
u32 locator_next(struct locator *locator, const struct sample *sample, size_t *at);
