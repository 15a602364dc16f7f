#include "orchestrator/processes/process.h"

#include "native/base/cleanup.h"
#include "orchestrator/processes/proc.h"

struct process *process_hold(struct process *process)
{
    process->references++;
    return process;
}

void process_release(struct process *process)
{
    if (!process || --process->references > 0)
        return;
    if (process->layout && --process->layout->references == 0)
        free(process->layout);
    mappings_done(&process->mappings);
    workload_release(process->workload);
    buffer_done(&process->verdict.labels);
    close_fd(&process->memory);
    free(process->refusal);
    free(process);
}

const struct binary *process_runtime_binary(const struct process *process)
{
    ARRAY_FOREACH(mapping, process->mappings.list) {
        const struct binary *binary = mapping_binary(mapping);
        if (binary && binary->runtime > RUNTIME_native)
            return binary;
    }
    return nullptr;
}

static struct process *process_new(u32 pid, u64 time)
{
    struct process *process = NEW(struct process);
    process->references = 1;
    process->identity.pid = pid;
    process->born_at = time;
    process->memory = -1;
    return process;
}

static void retire(struct process_table *table, struct process *process)
{
    if (!process)
        return;
    HASH_DEL(table->by_pid, process);
    if (process->exited_at)
        DL_DELETE(table->exited, process);
    if (table->on_retire)
        table->on_retire(table, process);
    process->retired = true;
    process_release(process);
}

struct process *processes_find(const struct process_table *table, u32 pid)
{
    struct process *process;
    HASH_FIND(hh, table->by_pid, &pid, sizeof(pid), process);
    return process;
}

struct process *processes_add(struct process_table *table, u32 pid, u64 time)
{
    retire(table, processes_find(table, pid));
    struct process *process = process_new(pid, time);
    HASH_ADD(hh, table->by_pid, identity.pid, sizeof(pid), process);
    return process;
}

static struct process *add_if_room(struct process_table *table, u32 pid, u64 time)
{
    retire(table, processes_find(table, pid));
    return HASH_COUNT(table->by_pid) < PROCESSES_MAX ? processes_add(table, pid, time) : nullptr;
}

void processes_on_fork(struct process_table *table, u32 parent_pid, u32 child_pid, u64 time)
{
    struct process *child = add_if_room(table, child_pid, time);
    const struct process *parent = processes_find(table, parent_pid);
    if (child)
        child->parent_pid = parent_pid;
    if (!child || !parent)
        return;
    child->workload = workload_hold(parent->workload);
    child->workload_is_of_other_program = parent->workload_is_of_other_program;
    mappings_copy(&child->mappings, &parent->mappings);
    child->has_all_mappings = parent->has_all_mappings;
    child->runtime_refused = parent->runtime_refused;
    child->verdict.is_off = parent->verdict.is_off;
    child->space = parent->space;
    child->space_good_for = parent->space_good_for;
    child->layout = parent->layout;
    if (child->layout)
        child->layout->references++;
}

void processes_on_exec(struct process_table *table, u32 pid, u64 time)
{
    const struct process *former = processes_find(table, pid);
    struct workload *workload = former ? workload_hold(former->workload) : nullptr;
    u32 parent_pid = former ? former->parent_pid : 0;
    struct process *process = add_if_room(table, pid, time);
    if (!process) {
        workload_release(workload);
        return;
    }
    process->has_all_mappings = true;
    process->parent_pid = parent_pid;
    process->workload = workload;
    process->workload_is_of_other_program = true;
}

void processes_on_map(struct process_table *table, u32 pid, const struct mapping *mapping, u64 time)
{
    struct process *process = processes_find(table, pid);
    if (!process || !mappings_add(&process->mappings, mapping, time))
        return;
    process->space_good_for = 0;
    if (mapping->file)
        process->prepared = false;
}

void processes_on_exit(struct process_table *table, u32 pid, u64 time)
{
    struct process *process = processes_find(table, pid);
    if (!process || process->exited_at)
        return;
    process->exited_at = time;
    DL_APPEND(table->exited, process);
}

struct process *processes_match(struct process_table *table,
                                const struct process_identity *identity, u64 time)
{
    struct process *process = processes_find(table, identity->pid);
    if (process && time < process->born_at) {
        /* A straggler from the PID's former program, of which nothing is left. */
        process = process_new(identity->pid, 0);
        process->retired = true;
    } else {
        if (!process ||
            (process->identified && memcmp(&process->identity, identity, sizeof(*identity)) != 0))
            process = processes_add(table, identity->pid, 0);
        (void)process_hold(process);
    }
    process->identity = *identity;
    process->identified = true;
    return process;
}

void processes_sweep(struct process_table *table, u64 time)
{
    struct process *process, *next;
    DL_FOREACH_SAFE(table->exited, process, next)
        if (process->exited_at < time && proc_has_ended(process->identity.pid))
            retire(table, process);
}

void processes_retire_all(struct process_table *table)
{
    while (table->by_pid)
        retire(table, table->by_pid);
}
