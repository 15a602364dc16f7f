/* What the perf and ptrace samplers share: the way from their threads to the event loop. */
#pragma once

#include <pthread.h>

#include "bpf/store.h"
#include "orchestrator/samplers/hot_blocks.h"
#include "orchestrator/samplers/sampler.h"
#include "orchestrator/supervision/loop.h"

/* A sample of which nothing has been walked yet. */
struct taken_sample {
    struct walk_cursor cursor;
    struct buffer memory;
    u32 later_bytes; /* as in struct snapshot_facts */
    struct sample_record record;
    u64 kernel_frames[KERNEL_FRAMES_MAX];
};

/* Each of the two samplers embeds one. */
struct inbox {
    struct sampler sampler;
    struct sampler_listener *listener;
    struct hot_blocks *hot_blocks;
    struct watch watch;
    u32 refusals;

    pthread_mutex_t lock; /* for the rest */
    struct letter *letters;
    size_t bytes;
    u64 oldest;
    u64 lost;
};

/* Logs its error. inbox_done() is needed even then. */
int inbox_init(struct inbox *inbox, const struct sampler_kind *kind,
               struct sampler_listener *listener);
void inbox_done(struct inbox *inbox);

/* Starts a thread that takes no signals, and gets a CPU as soon as it wakes. Logs its error. */
int inbox_start_thread(pthread_t *ret, void *(*run)(void *), void *argument);
void inbox_hasten_thread(void);
/* False if it is stuck on a target's memory, in which case what it uses must not be freed. */
bool inbox_join_thread(pthread_t thread);

/* For those threads. The first takes the sample's memory. */
void inbox_put_sample(struct inbox *inbox, struct taken_sample *sample, bool is_urgent);
void inbox_put_event(struct inbox *inbox, struct process_event event);
void inbox_put_refusal(struct inbox *inbox, u32 pid, int error);
void inbox_count_lost(struct inbox *inbox, u64 count);
/* What the supervisor has made known of a process; all zeroes if nothing. */
struct stored_space inbox_space_of(const struct inbox *inbox,
                                   const struct process_identity *process);

/* For struct sampler_kind. */
void inbox_drain(struct sampler *sampler);
void inbox_learn(struct sampler *sampler, const struct sampled_thread *thread,
                 const struct walk_needs *needs);
bool inbox_may_select(const struct sampler *sampler, u32 pid);
u64 inbox_lost(const struct sampler *sampler);
