/* The BPF program's maps and globals, and sending to the supervisor. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/store.h"

#define BLOCK_WORDS 128
#define STACK_BLOCK_BYTES (BLOCK_WORDS * WORD_BYTES)
/* No address of a process is near this. */
#define NO_STACK_BLOCK (1UL << 63)
#define SAMPLE_WORDS_MAX (KERNEL_FRAMES_MAX + WALK_FRAMES_MAX * RAW_FRAME_WORDS)
#define NOTES_MAX 32

struct block {
    u64 address;
    u64 words[BLOCK_WORDS];
};

struct note {
    u64 hash;
    u64 value;
};

/* Keeps apart the keys of different callers. See memos.h. */
enum memo_kind {
    MEMO_RULE,
    MEMO_NAMED,
    MEMO_RUNTIME,
    MEMO_KIND_COUNT,
};

/* One sample in the making. */
struct capture {
    struct walk walk;
    struct saved_registers user;
    u32 space;
    u32 urgent;
    u32 last_range;
    u32 next_memos[MEMO_KIND_COUNT];
    u64 number; /* of walks on this CPU */
    struct block blocks[WALK_RUN_COUNT];
    struct note notes[NOTES_MAX];
    struct sample_record sample;
    u64 words[SAMPLE_WORDS_MAX];
};

const volatile struct sampler_settings settings = {};

struct store store __attribute__((aligned(64)));
u64 period; /* 0 while sampling is paused */
u64 samples_lost;
char kernel_symbol[256];
/* How deep the supervisor's PID namespace is nested; found with the first task seen in it. */
u32 namespace_level;

/* Indexed by CPU, since a per-CPU map's values stop at 32 KiB. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, u32);
    __type(value, struct capture);
} captures SEC(".maps");

/* A bit for each PID, under SELECT_PIDS. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, u32);
    __type(value, u64);
} selected_pids SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

INLINE struct capture *capture_current(void)
{
    u32 cpu = bpf_get_smp_processor_id();
    return bpf_map_lookup_elem(&captures, &cpu);
}

INLINE bool ring_is_fuller_than(u32 quarters)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > (u64)settings.ring_bytes / 4 * quarters;
}

/* `room` must be a constant. Returns false if the ring is short of it: samples come first. */
INLINE bool send_memory(const struct capture *capture, u64 address, u64 size, u64 room)
{
    if (ring_is_fuller_than(3))
        return false;
    struct memory_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record) + room, 0);
    if (!record)
        return false;
    record->header = capture->sample.header;
    record->header.type = RECORD_MEMORY;
    record->address = address;
    record->size = size;
    OPAQUE(size);
    if (size <= room && bpf_probe_read_user(record->bytes, size, (const void *)address) == 0)
        bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    else
        bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
    return true;
}
