/* Which tasks are sampled, and their PIDs as the supervisor sees them. */
#pragma once

#include "bpf/state.h"

#define PID_LEVELS_MAX 32
#define HIERARCHIES_MAX 32
#define CGROUP_DEPTH_MAX 64

/* The number that a struct pid has at `level`, if that is our namespace; else 0. */
ROUTINE u32 pid_at_level(u64 address, u32 level)
{
    struct pid *pid = (void *)address;
    if (!pid || level > BPF_CORE_READ(pid, level))
        return 0;
    struct upid *number = (void *)pid->numbers + (u64)level * bpf_core_type_size(struct upid);
    return BPF_CORE_READ(number, ns, ns.inum) == settings.namespace_inode
               ? BPF_CORE_READ(number, nr)
               : 0;
}

/* The thread's id in our namespace, or 0 if it is outside. */
ROUTINE u32 visible_id(u64 address)
{
    struct task_struct *task = (void *)address;
    if (settings.in_first_namespace)
        return BPF_CORE_READ(task, pid);
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (namespace_level)
        return pid_at_level((u64)pid, namespace_level);
    u32 deepest = BPF_CORE_READ(pid, level);
    for (u32 level = 1; level <= PID_LEVELS_MAX && level <= deepest; level++) {
        u32 id = pid_at_level((u64)pid, level);
        if (id) {
            namespace_level = level;
            return id;
        }
    }
    return 0;
}

/* `tgid` is the process's, and `pid` the thread's. */
INLINE struct bpf_pidns_info ids_of(struct task_struct *task, struct task_struct *leader)
{
    u32 pid = visible_id((u64)leader);
    return (struct bpf_pidns_info){.tgid = pid,
                                   .pid = task == leader || !pid ? pid : visible_id((u64)task)};
}

/* The current task's ids in our namespace. The kernel's helper knows those that are not nested. */
INLINE struct bpf_pidns_info current_ids(u64 host_ids, struct task_struct *task,
                                         struct task_struct *leader)
{
    struct bpf_pidns_info ids = {.pid = (u32)host_ids, .tgid = host_ids >> 32};
    if (!settings.in_first_namespace &&
        bpf_get_ns_current_pid_tgid(settings.namespace_device, settings.namespace_inode, &ids,
                                    sizeof(ids)))
        return ids_of(task, leader);
    return ids;
}

INLINE u64 *selection_word(u32 pid)
{
    u32 index = pid / 64;
    return bpf_map_lookup_elem(&selected_pids, &index);
}

INLINE bool pid_is_selected(u32 pid)
{
    const u64 *word = selection_word(pid);
    return word && *word >> pid % 64 & 1;
}

/* Adding is the only atomic operation on Linux 5.10. Only its own fork changes a PID's bit. */
INLINE void pid_set_selected(u32 pid, bool selected)
{
    u64 *word = selection_word(pid);
    u64 bit = 1UL << pid % 64;
    if (word && !!(*word & bit) != selected)
        __atomic_fetch_add(word, selected ? bit : -bit, __ATOMIC_RELAXED);
}

/* The task's cgroup in the selected hierarchy. */
INLINE struct cgroup *cgroup_of(struct task_struct *task)
{
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    if (!settings.cgroup_hierarchy)
        return BPF_CORE_READ(set, dfl_cgrp);
    struct list_head *head = __builtin_preserve_access_index(&set->cgrp_links);
    struct list_head *node = head;
    for (u32 i = 0; i < HIERARCHIES_MAX; i++) {
        node = BPF_CORE_READ(node, next);
        if (node == head)
            break;
        struct cgrp_cset_link *link =
            (void *)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
        struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);
        if ((u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == settings.cgroup_hierarchy)
            return cgroup;
    }
    return nullptr;
}

ROUTINE int is_under_selected_cgroup(u64 address)
{
    struct cgroup *cgroup = (void *)address;
    for (u32 i = 0; cgroup && i < CGROUP_DEPTH_MAX; i++) {
        if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id)
            return true;
        /* A cgroup starts with its `self`. */
        cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
    }
    return false;
}

INLINE bool is_selected(struct task_struct *task, u32 pid)
{
    if (settings.selection == SELECT_PIDS)
        return pid_is_selected(pid);
    if (settings.selection == SELECT_CGROUP)
        return is_under_selected_cgroup((u64)cgroup_of(task));
    return true;
}
