/*
 * Samples waits. A stack can only be walked as its thread leaves the CPU, when the wait's length is
 * not yet known. So a wait is picked with a chance that depends only on the past, and counts for as
 * many as it stands for, which keeps totals unbiased. There are two draws:
 * - for its site (thread and stack pointer), so that a busy loop does not crowd out the rest;
 * - for its CPU, which bounds the cost.
 * One long wait at a busy site would count a thousandfold or not at all. So it is exempt from both
 * draws, and if it lost one, is counted without its user frames.
 */
#pragma once

#include "bpf/capture.h"

/* A rate is a count that is halved in each epoch of 134 ms. */
#define EPOCH_BITS 27
#define CPUS_APART 1024
#define FIRST_SITE_RATE (CPUS_APART * BUDGET_COUNT)
/* A wait also counts as long if it would stand for more than this many sampling periods. */
#define PERIODS_MAX 4

/* Each CPU has these, so that busy sites cannot use up what the others need. */
enum budget {
    BUDGET_QUIET,
    BUDGET_BUSY,
    BUDGET_LONG,
    BUDGET_COUNT,
};

struct wait {
    u64 sampled_at;
    u64 left_at; /* 0 while it runs */
    u64 woken_at;
    u64 cpu_time;
    u64 deadline; /* of the thread's latest timer */
    u32 site_scale;
    u32 scale; /* how many it stands for; 0 if no sample was sent */
    u32 tid;
    u8 state; /* enum wait_state */
};

struct rate {
    u32 epoch;
    u32 count;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, u64); /* the task's address */
    __type(value, struct wait);
} waits SEC(".maps");

/* The CPUs' budgets, then the sites'. Sharing one only changes a chance. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, u32);
    __type(value, struct rate);
} switch_rates SEC(".maps");

/* Counts an event, and yields how many there have been lately, in eighths of the frequency. */
ROUTINE u32 count_event(u32 slot, u64 now)
{
    struct rate *rate = bpf_map_lookup_elem(&switch_rates, &slot);
    if (!rate)
        return 0;
    u32 epochs = (u32)(now >> EPOCH_BITS) - rate->epoch;
    rate->epoch += epochs;
    rate->count = (epochs < 32 ? rate->count >> epochs : 0) + 1;
    return (u64)rate->count * 8 * period / 1000000000;
}

/* The scale if the draw is won, else 0. */
INLINE u32 draw(u32 scale)
{
    return scale == 1 || bpf_get_prandom_u32() % scale == 0 ? scale : 0;
}

INLINE u32 draw_for_cpu(enum budget budget, u64 now)
{
    return draw(
        1 + count_event(bpf_get_smp_processor_id() % CPUS_APART * BUDGET_COUNT + budget, now) / 16);
}

INLINE u64 task_state(struct task_struct *task)
{
    if (bpf_core_field_exists(task->__state))
        return BPF_CORE_READ(task, __state);
    return BPF_CORE_READ((struct task_struct___old *)task, state);
}

/* NULL unless the task is one to be sampled. */
INLINE struct capture *begin_wait_sample(struct task_struct *task, struct wait *wait)
{
    if (!wait->scale)
        return nullptr;
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);
    struct bpf_pidns_info ids = ids_of(task, leader);
    struct capture *capture =
        is_selected(task, ids.tgid) ? capture_begin(task, leader, ids, wait->sampled_at) : nullptr;
    if (!capture) {
        wait->scale = 0;
        return nullptr;
    }
    wait->tid = capture->sample.thread.tid;
    capture->sample.wait = wait->state;
    /* This counts only if the wait outlasts a window, and so is long. */
    capture->sample.weight = wait->site_scale > 1 ? 1 : wait->scale;
    return capture;
}

INLINE struct wait *wait_of_current(u64 address)
{
    struct wait *wait = bpf_map_lookup_elem(&waits, &address);
    struct task_struct *task = (void *)address;
    if (wait || !(u32)bpf_get_current_pid_tgid())
        return wait;
    u32 pid = visible_id((u64)BPF_CORE_READ(task, group_leader));
    if (!pid || !is_selected(task, pid) || is_kernel_thread(task))
        return nullptr;
    if (bpf_map_update_elem(&waits, &address, &(struct wait){}, BPF_ANY))
        __atomic_fetch_add(&samples_lost, 1, __ATOMIC_RELAXED);
    return bpf_map_lookup_elem(&waits, &address);
}

INLINE bool is_exempt(const struct wait *wait, u64 now)
{
    u64 length = now - wait->left_at;
    return wait->site_scale > 1 &&
           (length >= period || length * wait->site_scale >= PERIODS_MAX * period);
}

INLINE void send_wait_end(struct wait *wait, u64 now)
{
    u64 woken_at = wait->state == WAIT_RUNNABLE ? wait->left_at : wait->woken_at ?: now;
    bool timed_out = wait->state == WAIT_BLOCKED && wait->deadline > wait->sampled_at &&
                     wait->deadline <= woken_at;
    struct wait_end_record record = {
        .header = {RECORD_WAIT_END, bpf_get_smp_processor_id(), now},
        .sampled_at = wait->sampled_at,
        .left_at = wait->left_at,
        .woken_at = woken_at,
        .tid = wait->tid,
        .scale = wait->scale && is_exempt(wait, now) ? 1 : wait->scale,
        .state = timed_out ? WAIT_TIMED_OUT : wait->state,
    };
    wait->left_at = 0;
    if (wait->state == WAIT_BLOCKED)
        wait->deadline = 0;
    if (record.scale && bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP)) {
        __atomic_fetch_add(&samples_lost, 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(&store.wait_ends_lost, 1, __ATOMIC_RELAXED);
    }
}

/* The kernel may skip our program. The thread's CPU time then tells when it came back. */
INLINE void end_unseen_wait(struct task_struct *task, struct wait *wait, u64 now)
{
    u64 ran = BPF_CORE_READ(task, se.sum_exec_runtime) - wait->cpu_time;
    send_wait_end(wait, now - LESSER(ran, now - wait->left_at));
}

INLINE void leave_cpu(void *context, bool preempted)
{
    u64 address = bpf_get_current_task();
    struct task_struct *task = (void *)address;
    struct wait *wait = wait_of_current(address);
    if (!wait)
        return;
    u64 now = bpf_ktime_get_ns(), sp = 0;
    if (wait->left_at)
        end_unseen_wait(task, wait, now);
    u64 state = task_state(task);
    if (state & TASK_DEAD) {
        (void)bpf_map_delete_elem(&waits, &address);
        return;
    }
    *wait = (struct wait){.sampled_at = now,
                          .left_at = now,
                          .deadline = wait->deadline,
                          .state = preempted || !state ? WAIT_RUNNABLE : WAIT_BLOCKED};
    /* A thread can be preempted anywhere, so all of that is one site. */
    if (wait->state == WAIT_BLOCKED)
        (void)bpf_probe_read_kernel(&sp, sizeof(sp), &user_registers_of(task)->sp);
    u32 lately = count_event(
        FIRST_SITE_RATE + index_set(hash_mix(address, sp), SWITCH_RATES - FIRST_SITE_RATE), now);
    wait->site_scale = 1 + lately / 8;
    if (!draw(wait->site_scale))
        return;
    wait->scale = wait->site_scale * draw_for_cpu(lately ? BUDGET_BUSY : BUDGET_QUIET, now);

    struct capture *capture = begin_wait_sample(task, wait);
    if (!capture)
        return;
    wait->cpu_time = BPF_CORE_READ(task, se.sum_exec_runtime);
    count_kernel_frames(capture,
                        bpf_get_stack(context, capture->words, KERNEL_FRAMES_MAX * WORD_BYTES, 0));
    if (load_user_registers(capture, task))
        capture->sample.stack_status = walk_user_frames();
    send_sample(capture);
    wait->left_at = bpf_ktime_get_ns();
}

INLINE void sample_without_user_frames(struct task_struct *task, u64 address, struct wait *wait,
                                       u64 now)
{
    wait->site_scale = 1;
    wait->scale = draw_for_cpu(BUDGET_LONG, now);
    struct capture *capture = begin_wait_sample((void *)address, wait);
    if (!capture)
        return;
    count_kernel_frames(
        capture, bpf_get_task_stack(task, capture->words, KERNEL_FRAMES_MAX * WORD_BYTES, 0));
    capture->sample.stack_status = WALK_WAIT_NOT_SAMPLED;
    send_sample(capture);
}

INLINE void enter_cpu(struct task_struct *task, u64 address)
{
    struct wait *wait = bpf_map_lookup_elem(&waits, &address);
    if (!wait || !wait->left_at)
        return;
    u64 now = bpf_ktime_get_ns();
    if (!wait->scale && is_exempt(wait, now))
        sample_without_user_frames(task, address, wait, now);
    send_wait_end(wait, now);
}

SEC("tp_btf/sched_switch")
int weave_switch(u64 *arguments)
{
    leave_cpu(arguments, (bool)arguments[0]);
    /* To the verifier, the argument is a pointer; routines take only numbers. */
    u64 next = 0;
    (void)bpf_probe_read_kernel(&next, sizeof(next), &arguments[2]);
    enter_cpu((void *)arguments[2], next);
    return 0;
}

SEC("raw_tp/sched_wakeup")
int weave_wake(struct bpf_raw_tracepoint_args *context)
{
    u64 address = context->args[0];
    struct wait *wait = bpf_map_lookup_elem(&waits, &address);
    if (wait && !wait->woken_at)
        wait->woken_at = bpf_ktime_get_ns();
    return 0;
}

/*
 * The timer of a timed wait lies on the thread's own kernel stack. Its start is watched rather than
 * its expiry, since the kernel may skip our programs while it runs another task.
 */
SEC("raw_tp/hrtimer_start")
int weave_timer(struct bpf_raw_tracepoint_args *context)
{
    struct hrtimer *timer = (void *)context->args[0];
    u64 address = bpf_get_current_task();
    struct task_struct *task = (void *)address;
    if ((u64)timer - (u64)BPF_CORE_READ(task, stack) >= KERNEL_STACK_BYTES)
        return 0;
    struct wait *wait = wait_of_current(address);
    if (!wait)
        return 0;
    if (wait->left_at)
        end_unseen_wait(task, wait, bpf_ktime_get_ns());
    wait->deadline = (u64)(BPF_CORE_READ(timer, _softexpires) - BPF_CORE_READ(timer, base, offset));
    return 0;
}
