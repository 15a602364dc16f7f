/* Turns a selection of processes into profiles. It works while the caller turns the event loop. */
#pragma once

#include "orchestrator/config/policy.h"
#include "orchestrator/profile/profile.h"
#include "orchestrator/samplers/sampler.h"

struct supervisor_counts {
    u64 samples;
    u64 lost;                         /* for want of room in the ring buffer */
    u64 discarded;                    /* of processes that turned out to be switched off */
    u64 by_status[WALK_STATUS_COUNT]; /* WALK_WHOLE, or why the stack was truncated */
    u64 deferred;                     /* walks that a helper finished */
    u64 runtime_missed;               /* samples that lack a runtime's frames */
    u64 kernel_time;                  /* that taking the samples cost */
    u64 events_lost;                  /* times that the process table had to be learned anew */
};

struct profile_listener {
    /* Takes the profile of a closed window. */
    void (*take)(struct profile_listener *listener, struct profile *profile);
    /* May be NULL. For what must be done every few seconds, and is not worth a timer's cost. */
    void (*tick)(struct profile_listener *listener, u64 now);
};

struct supervisor;

/* PIDs come as our namespace has them, and are looked up under /proc. Logs its error. */
int supervisor_check_proc(void);

/* Starts sampling. Logs its errors. */
int supervisor_start(const struct sampling *sampling, struct profile_listener *listener,
                     struct supervisor **ret);
void supervisor_free(struct supervisor *supervisor);
DEFINE_AUTO(supervisor)

/* 0 pauses sampling. Weights keep the totals true across a change. Logs its errors. */
int supervisor_set_frequency(struct supervisor *supervisor, u32 frequency);

/* With longer windows, samples are read in larger batches. */
void supervisor_expect_windows(struct supervisor *supervisor, u64 length);

/* What the policy points to must live until the next call. */
void supervisor_set_policy(struct supervisor *supervisor, const struct policy *policy);

struct supervisor_counts supervisor_counts(const struct supervisor *supervisor);

/* Whether all of the selected PIDs, and their children, have ended. */
bool supervisor_has_no_targets(const struct supervisor *supervisor);

/*
 * Opens the next window, with no pause in sampling. The listener gets this one once its frames have
 * names. While the last one still waits for those, this one goes on instead.
 */
void supervisor_close_window(struct supervisor *supervisor);

/* Bounds a window, and if `is_over`, gives up idle helpers and the names not in use. */
void supervisor_limit_memory(struct supervisor *supervisor, u64 bytes, bool is_over);

/* Forgets the open window's samples. */
void supervisor_discard_window(struct supervisor *supervisor);

/*
 * Stops sampling, and turns the event loop until the listener has had the last window: when all
 * frames have names, or `*hurry` is set.
 */
void supervisor_finish(struct supervisor *supervisor, const bool *hurry);
