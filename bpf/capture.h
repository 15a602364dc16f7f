/* Captures all frames of the current thread, and sends them as a sample. */
#pragma once

#include "bpf/defer.h"
#include "bpf/selection.h"
#include "runtimes/walkers.h"

INLINE struct process_identity identity_of(struct task_struct *task, struct task_struct *leader,
                                           u32 pid)
{
    return (struct process_identity){
        .pid = pid,
        .start_time = BPF_CORE_READ(leader, start_time),
        .exec_generation = BPF_CORE_READ(task, self_exec_id),
    };
}

INLINE bool is_kernel_thread(struct task_struct *task)
{
    return BPF_CORE_READ(task, flags) & PF_KTHREAD;
}

/* `task` must be the current one. */
INLINE const struct saved_registers *user_registers_of(struct task_struct *task)
{
    if (bpf_core_enum_value_exists(enum bpf_func_id___probed, BPF_FUNC_task_pt_regs___probed))
        return (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    return BPF_CORE_READ(task, stack) + KERNEL_STACK_BYTES - sizeof(struct saved_registers);
}

/* Starts a sample with no frames. NULL if the process is switched off. */
INLINE struct capture *capture_begin(struct task_struct *task, struct task_struct *leader,
                                     struct bpf_pidns_info ids, u64 time)
{
    struct capture *capture = capture_current();
    if (!capture)
        return nullptr;
    struct sample_record *sample = &capture->sample;
    *sample = (struct sample_record){
        .header = {RECORD_SAMPLE, bpf_get_smp_processor_id(), time},
        .weight = period,
        .heap_status = WALK_WHOLE,
        .stack_status = WALK_WHOLE,
    };
    sample->thread.process = identity_of(task, leader, ids.tgid);
    capture->space = store_find_space(&store, &sample->thread.process);
    if (!sample->weight || (capture->space && store_space_at(&store, capture->space)->is_off))
        return nullptr;
    sample->thread.tid = ids.pid;
    (void)bpf_core_read(sample->thread.process_name, TASK_NAME_BYTES, &leader->comm);
    if (task == leader)
        __builtin_memcpy(sample->thread.thread_name, sample->thread.process_name, TASK_NAME_BYTES);
    else
        (void)bpf_core_read(sample->thread.thread_name, TASK_NAME_BYTES, &task->comm);
    capture->walk.frame_count = 0;
    capture->urgent = false;
    return capture;
}

INLINE void count_kernel_frames(struct capture *capture, long size)
{
    capture->sample.kernel_count = size > 0 ? (u64)size / WORD_BYTES : 0;
}

/* Loads the registers with which the thread entered the kernel. False if it has no user stack. */
INLINE bool load_user_registers(struct capture *capture, struct task_struct *task)
{
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    capture->sample.is_kernel_thread = is_kernel_thread(task) || !capture->sample.thread.tid;
    if (!mm || capture->sample.is_kernel_thread)
        return false;
    if (bpf_probe_read_kernel(&capture->user, sizeof(capture->user), user_registers_of(task)) ||
        !capture->user.ip)
        return false;
    /* In an exec, the registers are of a program that is no more, or will be before it is known. */
    return !in_exec_call(&capture->user) || (capture->space && BPF_CORE_READ(mm, start_code));
}

ROUTINE int walk_user_frames(void)
{
    struct capture *capture = capture_current();
    if (!capture)
        return WALK_OVERLOADED;
    struct sample_record *sample = &capture->sample;
    struct walk_cursor *cursor = &capture->walk.cursor;
    struct task_struct *task = (void *)bpf_get_current_task();
    if (in_32_bit_code(&capture->user))
        return WALK_32_BIT;

    CURSOR_LOAD(cursor, &capture->user);
    cursor->thread_pointer = BPF_CORE_READ(task, thread.fsbase);
    cursor->process = sample->thread.process.start_time + sample->thread.process.pid;
    __builtin_memset(cursor->remembered, 0, sizeof(cursor->remembered));
    capture->number++;
    for (u32 run = 0; run < WALK_RUN_COUNT; run++)
        capture->blocks[run].address = NO_STACK_BLOCK;

    if (!capture->space)
        return defer_walk();
    const struct stored_space *space = store_space_at(&store, capture->space);
    u32 runtime = space->runtime;
    sample->scope = space->scope;
    capture->urgent = space->impatient;

    sample->heap_status = walk_heap(runtime);
    sample->heap_count = capture->walk.frame_count;
    __builtin_memset(cursor->remembered, 0, sizeof(cursor->remembered));
    int status = walk_stack(runtime);
    sample->stack_count = capture->walk.frame_count - sample->heap_count;
    return status == WALK_DEFERRED ? defer_walk() : status;
}

INLINE void send_sample(struct capture *capture)
{
    u64 words = capture->sample.kernel_count + (u64)capture->walk.frame_count * RAW_FRAME_WORDS;
    bool wake = capture->urgent || capture->sample.wants_names || ring_is_fuller_than(1);
    u64 time = bpf_ktime_get_ns() - capture->sample.header.time;
    capture->sample.cost = capture->sample.stack_status == WALK_WAIT_NOT_SAMPLED ? 0 : time;
    OPAQUE(words);
    if (words > SAMPLE_WORDS_MAX ||
        bpf_ringbuf_output(&ring, &capture->sample, sizeof(capture->sample) + words * WORD_BYTES,
                           wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        __atomic_fetch_add(&samples_lost, 1, __ATOMIC_RELAXED);
}
