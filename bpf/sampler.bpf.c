/* Runs at each tick of each CPU's clock, and captures all of the interrupted thread's frames. */
#include "bpf/defer.h"
#include "bpf/selection.h"
#include "runtimes/walkers.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define MASTER_AGE_MIN 10000000 /* nanoseconds */

struct bpf_perf_event_data {
    struct saved_registers registers;
};

INLINE struct process_identity identity_of(struct task_struct *task, struct task_struct *leader,
                                           u32 pid)
{
    return (struct process_identity){
        .pid = pid,
        .start_time = BPF_CORE_READ(leader, start_time),
        .exec_generation = BPF_CORE_READ(task, self_exec_id),
    };
}

/* Interrupt work that lands on the idle task runs on another stack. */
INLINE bool is_truly_idle(struct task_struct *task, u64 sp)
{
    return sp - (u64)BPF_CORE_READ(task, stack) < 2 * KERNEL_STACK_BYTES;
}

/* Loads the registers with which the thread entered the kernel. False if it has no user stack. */
INLINE bool load_user_registers(struct capture *capture, struct task_struct *task)
{
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    capture->sample.is_kernel_thread =
        BPF_CORE_READ(task, flags) & PF_KTHREAD || !capture->sample.thread.tid;
    if (!mm || capture->sample.is_kernel_thread)
        return false;
    const void *saved;
    if (bpf_core_enum_value_exists(enum bpf_func_id___probed, BPF_FUNC_task_pt_regs___probed))
        saved = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    else
        saved = BPF_CORE_READ(task, stack) + KERNEL_STACK_BYTES - sizeof(capture->user);
    if (bpf_probe_read_kernel(&capture->user, sizeof(capture->user), saved) || !capture->user.ip)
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

    LOAD_REGISTERS(cursor->registers, &capture->user);
    cursor->pc = capture->user.ip;
    cursor->thread_pointer = BPF_CORE_READ(task, thread.fsbase);
    cursor->process = sample->thread.process.start_time + sample->thread.process.pid;
    cursor->known = ALL_REGISTERS;
    cursor->interrupted = true;
    __builtin_memset(cursor->remembered, 0, sizeof(cursor->remembered));
    capture->block_address = 1;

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
    OPAQUE(words);
    if (words > SAMPLE_WORDS_MAX ||
        bpf_ringbuf_output(&ring, &capture->sample, sizeof(capture->sample) + words * WORD_BYTES,
                           wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&samples_lost, 1);
}

SEC("perf_event")
int weave_sample(struct bpf_perf_event_data *context)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    u64 ids = bpf_get_current_pid_tgid();
    if (!ids && (!settings.in_first_namespace || settings.selection != SELECT_ALL ||
                 is_truly_idle(task, context->registers.sp)))
        return 0;
    bool is_leader = ids >> 32 == (u32)ids;
    struct task_struct *leader = is_leader ? task : BPF_CORE_READ(task, group_leader);
    u32 pid = settings.in_first_namespace ? ids >> 32 : visible_id((u64)leader);
    if ((ids && !pid) || !is_selected(task, pid))
        return 0;

    struct capture *capture = capture_current();
    if (!capture)
        return 0;
    struct sample_record *sample = &capture->sample;
    *sample = (struct sample_record){
        .header = {RECORD_SAMPLE, bpf_get_smp_processor_id(), bpf_ktime_get_ns()},
        .weight = period,
        .heap_status = WALK_WHOLE,
        .stack_status = WALK_WHOLE,
    };
    sample->thread.process = identity_of(task, leader, pid);
    capture->space = store_find_space(&store, &sample->thread.process);
    if (!sample->weight || (capture->space && store_space_at(&store, capture->space)->is_off))
        return 0;
    sample->thread.tid = is_leader ? pid : visible_id((u64)task);
    (void)bpf_core_read(sample->thread.process_name, TASK_NAME_BYTES, &leader->comm);
    (void)bpf_core_read(sample->thread.thread_name, TASK_NAME_BYTES, &task->comm);
    capture->walk.frame_count = 0;
    capture->urgent = false;

    /* The verifier allows only whole words to be read from the context. */
    for (u32 i = 0; i < WORDS_IN(struct saved_registers); i++)
        ((u64 *)&capture->user)[i] = ((const volatile u64 *)context)[i];
    bool has_user_stack = in_user_mode(&capture->user);
    if (!has_user_stack) {
        long size = bpf_get_stack(context, capture->words, KERNEL_FRAMES_MAX * WORD_BYTES, 0);
        sample->kernel_count = size > 0 ? (u64)size / WORD_BYTES : 0;
        has_user_stack = load_user_registers(capture, task);
    }
    if (has_user_stack)
        sample->stack_status = walk_user_frames();
    send_sample(capture);
    return 0;
}

/*
 * A server's master process may never be sampled, yet its workers need its layout from their start.
 * A parent that has only just started, or that lends its memory until an exec, is no such master.
 */
INLINE bool may_fork_workers(struct task_struct *parent, struct task_struct *child,
                             const struct process_identity *origin)
{
    return origin->pid && BPF_CORE_READ(child, mm) != BPF_CORE_READ(parent, mm) &&
           bpf_ktime_get_ns() - origin->start_time > MASTER_AGE_MIN &&
           is_selected(parent, origin->pid);
}

INLINE void announce(const struct process_identity *process)
{
    struct process_record record = {
        .header = {RECORD_PROCESS, bpf_get_smp_processor_id(), bpf_ktime_get_ns()},
        .process = *process,
    };
    if (!ring_is_fuller_than(2))
        (void)bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
}

/* A child is selected if its parent is, and starts with its parent's space. */
SEC("raw_tp/sched_process_fork")
int weave_fork(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *parent = (void *)context->args[0];
    struct task_struct *child = (void *)context->args[1];
    if (BPF_CORE_READ(child, group_leader) != child)
        return 0;
    struct task_struct *leader = BPF_CORE_READ(parent, group_leader);
    u32 parent_pid = visible_id((u64)leader);
    u32 child_pid = visible_id((u64)child);
    if (!child_pid)
        return 0;
    if (settings.selection == SELECT_PIDS)
        pid_set_selected(child_pid, pid_is_selected(parent_pid));

    struct process_identity origin = identity_of(parent, leader, parent_pid);
    struct process_identity process = identity_of(child, child, child_pid);
    u32 space = store_find_space(&store, &origin);
    if (!space) {
        if (may_fork_workers(parent, child, &origin)) {
            announce(&origin);
            announce(&process);
        }
        return 0;
    }
    u64 hash = process_hash(&process);
    u32 way = INDEX_FIRST_INHERITED_WAY + (u32)hash % (INDEX_WAYS - INDEX_FIRST_INHERITED_WAY);
    store.process_index[index_set(hash, PROCESS_INDEX_SETS)][way] = index_slot(hash, space);
    return 0;
}
