/* Hands a walk over to a helper: sends its cursor, and a bounded copy of the stack from there. */
#pragma once

#include "bpf/primitives.h"

#define STACK_PAGES_MAX 64
/* For a stack whose top is not known: a goroutine's, a fiber's, a signal handler's. */
#define STACK_PAGES_GUESSED 12
#define STACK_PAGES_AT_ROOT 4
#define STACK_BYTES_LIKELY_MAX (8 * MIB)
#define FRAME_CHAIN_MAX 64

ROUTINE int send_page(u64 address)
{
    struct capture *capture = capture_current();
    return capture && send_memory(capture, address, PAGE_BYTES, PAGE_BYTES);
}

/* A page that was never touched cannot be read, and is left out. */
ROUTINE int send_pages(u64 start, u64 end)
{
    for (u64 i = 0; i < STACK_PAGES_MAX && start + i * PAGE_BYTES < end; i++)
        if (!send_page(start + i * PAGE_BYTES))
            return false;
    return true;
}

/* The first frame record on the chain from `fp` that lies outside the copy, or 0. */
ROUTINE u64 find_other_stack(u64 fp, u64 start, u64 end)
{
    for (u32 i = 0; i < FRAME_CHAIN_MAX; i++) {
        u64 next = walk_word(fp);
        if (fp - start >= end - start)
            return next - fp - 1 < MIB ? fp : 0;
        fp = next;
    }
    return 0;
}

INLINE u64 stack_end(u64 start, u64 thread_pointer)
{
    /* C libraries put a thread's own block just above its stack. */
    struct task_struct *task = (void *)bpf_get_current_task();
    u64 size = LESSER(BPF_CORE_READ(task, mm, start_stack) - start, thread_pointer - start);
    if (size > STACK_BYTES_LIKELY_MAX)
        size = STACK_PAGES_GUESSED * PAGE_BYTES;
    return start + size + WORD_BYTES;
}

ROUTINE int defer_walk(void)
{
    struct capture *capture = capture_current();
    if (!capture)
        return WALK_OVERLOADED;
    const struct walk_cursor *cursor = &capture->walk.cursor;
    capture->urgent = true;

    u64 start = (cursor->registers[REGISTER_SP] - RED_ZONE_BYTES) & ~(PAGE_BYTES - 1);
    u64 top = stack_end(start, cursor->thread_pointer);
    u64 end = LESSER(top, start + STACK_PAGES_MAX * PAGE_BYTES);
    if (!send_pages(start, end))
        return WALK_OVERLOADED;
    /* One huge frame may be all that lies between: a Ruby thread keeps its VM's stack in one. */
    if (end < top)
        (void)send_pages((top - STACK_PAGES_AT_ROOT * PAGE_BYTES) & ~(PAGE_BYTES - 1), top);
    /* Go runs C and its own runtime on a second stack, which only frame pointers lead out of. */
    u64 other = find_other_stack(cursor->registers[REGISTER_FP], start, end) & ~(PAGE_BYTES - 1);
    if (other)
        (void)send_pages(other, other + STACK_PAGES_GUESSED * PAGE_BYTES);

    struct cursor_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (!record)
        return WALK_OVERLOADED;
    record->header = capture->sample.header;
    record->header.type = RECORD_CURSOR;
    record->cursor = *cursor;
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return WALK_DEFERRED;
}
