/*
 * What the BPF program sends through the ring buffer. A sample's memory copies and cursor come
 * just before it, from the same CPU and with the same time. Freestanding.
 */
#pragma once

#include "native/walk.h"

#define KERNEL_FRAMES_MAX 127
#define TASK_NAME_BYTES 16
#define RAW_FRAME_WORDS (sizeof(struct raw_frame) / WORD_BYTES)

enum record_type {
    RECORD_SAMPLE,
    RECORD_MEMORY,
    RECORD_CURSOR,
    RECORD_PROCESS,
    RECORD_WAIT_END,
};

struct record_header {
    u32 type;
    u32 cpu;
    u64 time;
};

/* No two programs that a host ever runs have the same. */
struct process_identity {
    u64 start_time;
    u32 pid; /* in the supervisor's namespace */
    u32 exec_generation;
};

struct sampled_thread {
    struct process_identity process;
    char process_name[TASK_NAME_BYTES];
    char thread_name[TASK_NAME_BYTES];
    u32 tid;
    u32 unused;
};

enum wait_state {
    WAIT_NONE,
    WAIT_RUNNABLE,
    WAIT_BLOCKED,
    WAIT_TIMED_OUT, /* blocked until its own timer woke it */
};

/* Followed by kernel addresses, then heap frames, then stack frames. */
struct sample_record {
    struct record_header header;
    struct sampled_thread thread;
    u64 weight; /* nanoseconds; for a wait, how many long ones it stands for */
    u64 cost;   /* the time that it took in the kernel, if that is known */
    u32 scope;  /* of the layout by which runtime frames were walked, or 0 for none */
    u16 kernel_count;
    u16 heap_count;
    u16 stack_count;
    u8 heap_status;  /* enum walk_status */
    u8 stack_status; /* enum walk_status */
    u8 is_kernel_thread;
    u8 wants_names; /* some runtime function was not marked as named */
    u8 wait;        /* enum wait_state, as the thread left its CPU */
    u8 unused;
};

struct memory_record {
    struct record_header header;
    u64 address;
    u64 size;
    u8 bytes[];
};

struct cursor_record {
    struct record_header header;
    struct walk_cursor cursor;
};

/* A thread whose wait was sampled is back on a CPU. */
struct wait_end_record {
    struct record_header header;
    u64 sampled_at;
    u64 left_at; /* after the walk, whose time would bias the waits that are sampled */
    u64 woken_at;
    u32 tid;
    u32 scale; /* how many waits it stands for */
    u32 state; /* enum wait_state, until it was woken */
    u32 unused;
};

/* A process that is worth knowing before its first sample. */
struct process_record {
    struct record_header header;
    struct process_identity process;
};

enum selection_kind {
    SELECT_ALL,
    SELECT_PIDS,
    SELECT_CGROUP,
};

/* Threads whose waits can be followed, and counters of how often they wait. */
#define WAITS_MAX 32768
#define SWITCH_RATES 16384

/* PID_MAX_LIMIT: no kernel gives out a higher one. */
#define PID_LIMIT (4U << 20)

/* Fixed when the program is loaded. */
struct sampler_settings {
    u64 namespace_device;
    u64 namespace_inode;
    u64 cgroup_id;
    u32 cgroup_hierarchy; /* 0 for v2 */
    u32 selection;        /* enum selection_kind */
    u32 in_first_namespace;
    u32 ring_bytes;
};
