/* Runs at each tick of each CPU's clock, and captures all of the interrupted thread's frames. */
#include "bpf/capture.h"
#include "bpf/waits.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define MASTER_AGE_MIN 10000000 /* nanoseconds */

struct bpf_perf_event_data {
    struct saved_registers registers;
};

/* Interrupt work that lands on the idle task runs on another stack. */
INLINE bool is_truly_idle(struct task_struct *task, u64 sp)
{
    return sp - (u64)BPF_CORE_READ(task, stack) < 2 * KERNEL_STACK_BYTES;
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
    struct bpf_pidns_info visible = current_ids(ids, task, leader);
    if ((ids && !visible.tgid) || !is_selected(task, visible.tgid))
        return 0;

    struct capture *capture = capture_begin(task, leader, visible, bpf_ktime_get_ns());
    if (!capture)
        return 0;

    /* The verifier allows only whole words to be read from the context. */
    for (u32 i = 0; i < WORDS_IN(struct saved_registers); i++)
        ((u64 *)&capture->user)[i] = ((const volatile u64 *)context)[i];
    bool has_user_stack = in_user_mode(&capture->user);
    if (!has_user_stack) {
        count_kernel_frames(
            capture, bpf_get_stack(context, capture->words, KERNEL_FRAMES_MAX * WORD_BYTES, 0));
        has_user_stack = load_user_registers(capture, task);
    }
    if (has_user_stack)
        capture->sample.stack_status = walk_user_frames();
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

/* The supervisor runs this, to ask the kernel for a symbol rather than read its whole list. */
SEC("raw_tp")
int weave_name(struct bpf_raw_tracepoint_args *context)
{
    static const char format[] = "%ps";
    __u64 address = context->args[0];
    if (!bpf_core_enum_value_exists(enum bpf_func_id___probed, BPF_FUNC_snprintf___probed))
        return 0;
    return bpf_snprintf(kernel_symbol, sizeof(kernel_symbol), format, &address, sizeof(address)) >
           0;
}
