/*
 * The inside of the supervisor. A sample passes through these parts:
 * - prepare.c finds out about its process, if need be, while the sample waits;
 * - samples.c has a helper finish a deferred walk;
 * - stacks.c merges its frames and adds the stack to the window;
 * - naming.c and generated.c have helpers name its new locations;
 * - windows.c turns the window into a profile.
 */
#pragma once

#include "orchestrator/processes/process.h"
#include "orchestrator/profile/window.h"
#include "orchestrator/samplers/cpu_watch.h"
#include "orchestrator/samplers/process_events.h"
#include "orchestrator/samplers/sampler.h"
#include "orchestrator/supervision/helpers.h"
#include "orchestrator/supervision/loop.h"
#include "orchestrator/supervision/supervisor.h"

struct waits {
    struct wait *by_tid; /* those that go on */
    struct wait *ended;  /* and have yet to be counted */
    u64 lost;            /* the sampler's count when we last looked */
};

/* A window, with what it takes to make a profile of it. */
struct stretch {
    u32 number;
    u32 awaited; /* requests for names */
    u64 opened_at;
    struct profile_times times;
    struct window on_cpu, off_cpu;
    const struct catalog *catalog; /* set from its close until it is handed over */
};

struct supervisor {
    struct profile_listener *listener;
    struct sampler *sampler; /* NULL, as the store is, in examine.c */
    struct sampler_listener sampler_listener;
    struct store *store;
    struct process_events *events;
    struct process_event_listener event_listener;
    struct cpu_watch cpus;
    struct watch tick;
    u64 tick_length;
    u64 window_length;
    u64 period;
    bool selects_pids;
    bool on_cpu, off_cpu;

    struct process_table processes;
    struct preparation *preparations;
    struct jit *jits;
    u32 last_scope;
    struct interner refusals_logged;
    size_t held_bytes;

    struct policy policy;
    u32 policy_version;
    bool any_off;
    u64 off_since;
    struct verdict kernel_verdict;

    struct catalog catalogs[2];
    struct catalog *catalog; /* the current one */
    u32 generation;
    u32 generation_windows;
    bool is_short_of_memory;
    u64 window_bytes_max;
    ARRAY(u32) unnamed_kernel;
    bool is_draining;
    ARRAY(struct process *) gathering;
    bool has_gathered_new_function;
    struct stretch open, closed;
    struct waits waits;
    struct supervisor_counts counts;
};

/* A sample whose walks are over. */
struct walked_sample {
    struct capture capture;
    struct process *process; /* NULL for a kernel thread */
    struct frame_list stack;
};

/* supervisor.c: takes in all samples and process events so far. */
void supervisor_drain(struct supervisor *supervisor);
/* Fits the length of a tick to what is going on. */
void supervisor_set_pace(struct supervisor *supervisor);

/* prepare.c */
void prepare_process(struct supervisor *supervisor, struct process *process);
bool prepare_awaits_layout(const struct process *process);
void prepare_abandon_all(struct supervisor *supervisor);
/* Brings what the sampler knows of a process up to date, as of a sample at `time`. */
void prepare_publish(struct supervisor *supervisor, struct process *process, u64 time);
/* Starts a request that is about a process. `copies` may be NULL. */
void request_put_target(struct request *request, struct process *process, bool with_ranges,
                        const struct buffer *copies);

/* samples.c */
void samples_receive(struct supervisor *supervisor, const struct capture *capture);
/* Lets the samples go on that have waited for the process since `time` or before. */
void samples_release(struct process *process, u64 time);

/* The time of the last sample that waits for the process, or 0. */
u64 samples_last_waiting(const struct process *process);

/* whole_walk.c. The first turns a request for a deferred walk into one for a whole walk. */
void whole_walk_ask(struct request *request, const struct capture *capture);
/* False if the reply is unsound. `scope` is that of the layout that was sent, or 0. */
bool whole_walk_add(struct supervisor *supervisor, const struct capture *capture,
                    struct process *process, u32 scope, struct message *reply);

/* verdicts.c. `process` is NULL for a kernel thread. */
const struct verdict *verdict_of(struct supervisor *supervisor, struct process *process);
/* For when more is known of the process. */
void verdict_renew(struct supervisor *supervisor, struct process *process);

void verdicts_tick(struct supervisor *supervisor, u64 now);

/* windows.c */
void windows_start(struct supervisor *supervisor);
void windows_done(struct supervisor *supervisor);
/* No other window may be waiting for its names. */
void windows_close(struct supervisor *supervisor, u64 now, bool is_last);
/* Keeps the open window until windows_got_names() is called with the result. */
u32 windows_await_names(struct supervisor *supervisor);
void windows_got_names(struct supervisor *supervisor, u32 number);
/* NULL once that generation is gone. */
struct catalog *windows_catalog(struct supervisor *supervisor, u32 generation);

/* waits.c */
void waits_begin(struct supervisor *supervisor, const struct sample_record *sample,
                 struct process *process);
void waits_take_stack(struct supervisor *supervisor, const struct sample_record *sample,
                      const struct window_stack *stack, size_t depth);
void waits_end(struct supervisor *supervisor, const struct wait_end_record *record);
void waits_count_ended(struct supervisor *supervisor);
/* Counts the time up to `now` of those that go on. */
void waits_count_open(struct supervisor *supervisor, u64 now);
void waits_done(struct waits *waits);

/* stacks.c */
void stacks_add(struct supervisor *supervisor, const struct walked_sample *walked);

/* naming.c. The first three return the number of the frame's location. */
struct runtime_naming;
u32 naming_kernel(struct supervisor *supervisor, u64 address);
u32 naming_native(struct supervisor *supervisor, struct binary *binary, u64 file_offset);
/* Gathers, in `*batch`, the frames of one sample that need naming. */
u32 naming_runtime(struct supervisor *supervisor, const struct walked_sample *walked,
                   const struct raw_frame *frame, struct runtime_naming **batch);
/* A process's batches from drains are joined until naming_ask_gathered(), unless they bring copies.
 */
void naming_ask_runtime(struct runtime_naming *batch, const struct walked_sample *walked);
void naming_ask_gathered(struct supervisor *supervisor);
void naming_ask_native(struct supervisor *supervisor, struct binary *binary);
void naming_ask_kernel(struct supervisor *supervisor);

/* generated.c */
u32 generated_locate(struct supervisor *supervisor, struct process *process, u64 address, u64 time);
enum generated_urgency {
    GENERATED_WHEN_DUE,
    GENERATED_NOW,
    GENERATED_FINALLY, /* what cannot be named now never will be */
};
void generated_ask(struct supervisor *supervisor, u64 now, enum generated_urgency urgency);
/* Whether some JIT's file is being read, whose addresses may soon be reused. */
bool generated_is_followed(const struct supervisor *supervisor);
