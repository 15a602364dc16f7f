/* The kernel's types, as far as we use them. libbpf fits the offsets to the running kernel. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/x86_64.h"

#define PF_KTHREAD 0x00200000
#define TASK_DEAD 0x80

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
    struct list_head *next;
};

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_code;
    unsigned long start_stack;
};

struct kernfs_node {
    u64 id;
};

struct cgroup_subsys_state {
    struct cgroup_subsys_state *parent;
};

struct cgroup_root {
    int hierarchy_id;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_root *root;
};

struct cgrp_cset_link {
    struct cgroup *cgrp;
    struct list_head cgrp_link;
};

struct css_set {
    struct cgroup *dfl_cgrp;
    struct list_head cgrp_links;
};

struct thread_struct {
    unsigned long fsbase;
};

struct sched_entity {
    u64 sum_exec_runtime;
};

struct task_struct {
    unsigned int __state;
    void *stack;
    unsigned int flags;
    struct sched_entity se;
    int pid;
    int tgid;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    u64 start_time;
    u64 self_exec_id;
    char comm[16];
    struct css_set *cgroups;
    struct thread_struct thread;
};

/* Before Linux 5.14. */
struct task_struct___old {
    long state;
};

struct hrtimer_clock_base {
    s64 offset; /* from the monotonic clock */
};

struct hrtimer {
    struct hrtimer_clock_base *base;
    s64 _softexpires;
};

#pragma clang attribute pop

/* To ask the running kernel whether it has a helper. */
enum bpf_func_id___probed {
    BPF_FUNC_snprintf___probed = 165,
    BPF_FUNC_task_pt_regs___probed = 175,
};
