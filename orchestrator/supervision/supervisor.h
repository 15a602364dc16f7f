/* Turns a selection of processes into a profile. It works while the caller turns the event loop. */
#pragma once

#include "orchestrator/profile/profile.h"
#include "orchestrator/samplers/selection.h"

struct supervisor_counts {
    u64 samples;
    u64 lost;                         /* for want of room in the ring buffer */
    u64 by_status[WALK_STATUS_COUNT]; /* WALK_WHOLE, or why the stack was truncated */
    u64 deferred;                     /* walks that a helper finished */
    u64 runtime_missed;               /* samples that lack a runtime's frames */
    u64 events_lost;                  /* times that the process table had to be learned anew */
};

struct supervisor;

/* PIDs come as our namespace has them, and are looked up under /proc. Logs its error. */
int supervisor_check_proc(void);

/* Starts sampling. Logs its errors. */
int supervisor_start(const struct selection *selection, u32 frequency, struct supervisor **ret);
void supervisor_free(struct supervisor *supervisor);
DEFINE_AUTO(supervisor)

struct supervisor_counts supervisor_counts(const struct supervisor *supervisor);

/* Whether all of the selected PIDs, and their children, have ended. */
bool supervisor_has_no_targets(const struct supervisor *supervisor);

/* Stops sampling, and turns the event loop until all frames have names or `*hurry` is set. */
struct profile *supervisor_finish(struct supervisor *supervisor, const bool *hurry);
