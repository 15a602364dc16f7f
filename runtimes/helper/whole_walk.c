/*
 * Walks both lists for a sampler that only copies.
 *
 * An interpreter's frames are on the heap, and change all the time. So each walk reports which
 * blocks of memory it read, and the sampler copies those with the thread's next stack, while the
 * thread stands still. If the innermost frames are not in those copies, they are read from the
 * running process, which counts only if the sample is fresh and several reads agree. Frames that
 * were read later than the stack count only if its return addresses were still in place.
 */
#include "runtimes/helper/whole_walk.h"

#include "native/base/clock.h"
#include "runtimes/helper/deferred_walk.h"
#include "runtimes/walkers.h"

/* Frames further out have lived for long enough to be read a moment later. */
#define INNER_STEPS 16
#define FRESH_FOR (20 * MILLISECOND)
#define AGREEING_READS 3
#define RETURNS_CHECKED 64

/*
 * The first step finds the thread's state. Each other reads a frame first, then perhaps its locals
 * (Ruby), then what describes its function, which keeps and is copied only if there is room.
 */
#define WORTH_OF_STATE 4096
#define WORTH_OF_FRAME 1024
#define WORTH_OF_LOCALS 256
#define WORTH_OF_FUNCTION 32
/* The next sample may be some calls deeper. */
#define WORTH_OF_NEIGHBOUR 128

struct whole_walk {
    struct read_observer observer;
    struct user_walk *user;
    u32 runtime;
    struct walk_cursor start;
    struct whole_walk_result result;
    u64 stack_start, stack_end; /* of the copy */
    bool in_heap;
    u32 step;
    u32 reads_in_step;
    bool missed_inner_frame;
};

static void need(struct whole_walk *whole, u64 address, u64 worth)
{
    walk_needs_add(&whole->result.needs,
                   (struct needed_block){address - address % BLOCK_BYTES, worth});
}

static void on_read(struct read_observer *observer, u64 address, u32 size, bool was_copied)
{
    static const u64 worths[] = {WORTH_OF_FRAME, WORTH_OF_LOCALS, WORTH_OF_FUNCTION};
    struct whole_walk *whole = CONTAINER_OF(observer, struct whole_walk, observer);
    u32 order = whole->reads_in_step++;
    whole->result.needs.read_live_memory |= !was_copied;
    if (!whole->in_heap || (address >= whole->stack_start && address + size <= whole->stack_end))
        return;
    bool is_frame = whole->step > 0 && order == 0;
    whole->missed_inner_frame |=
        !was_copied && (whole->step == 0 || (is_frame && whole->step < INNER_STEPS));

    u64 worth = whole->step == 0 ? WORTH_OF_STATE : worths[LESSER(order, LENGTH(worths) - 1)];
    if (whole->step >= INNER_STEPS)
        worth /= 4;
    need(whole, address, worth);
    if (address % BLOCK_BYTES + size > BLOCK_BYTES)
        need(whole, address + size - 1, worth);
    if (whole->step != 1 || order > 1)
        return;
    /* The next page may not be there. */
    if (address % PAGE_BYTES >= BLOCK_BYTES)
        need(whole, address - BLOCK_BYTES, WORTH_OF_NEIGHBOUR);
    if (address % PAGE_BYTES < PAGE_BYTES - BLOCK_BYTES)
        need(whole, address + BLOCK_BYTES, WORTH_OF_NEIGHBOUR);
}

static void restart(struct whole_walk *whole, const struct process_memory *memory, u32 frame_count)
{
    whole->user->memory = memory;
    whole->user->walk.cursor = whole->start;
    whole->user->walk.frame_count = frame_count;
    whole->user->walk.faulted = false;
}

/* Yields a hash of the functions that it found. */
static u64 read_heap(struct whole_walk *whole, const struct process_memory *memory)
{
    restart(whole, memory, 0);
    int status = WALK_ON;
    for (whole->step = 0; status == WALK_ON && whole->step < WALK_HEAP_FRAMES_MAX; whole->step++) {
        whole->reads_in_step = 0;
        status = heap_step(whole->runtime);
    }
    whole->result.heap_status = status == WALK_ON ? WALK_TOO_DEEP : (u32)status;
    whole->result.heap_count = whole->user->walk.frame_count;
    u64 hash = (u64)status;
    for (u32 i = 0; i < whole->result.heap_count; i++)
        hash = hash_mix(hash, whole->user->frames[i].key);
    return hash;
}

static bool reads_agree(struct whole_walk *whole, const struct process_memory *live)
{
    u64 first = read_heap(whole, live);
    for (u32 i = 1; i < AGREEING_READS; i++)
        if (read_heap(whole, live) != first)
            return false;
    return whole->result.heap_status == WALK_WHOLE;
}

/* Discards the heap frames unless `later`, if given, has the same return addresses. */
static int read_stack(struct whole_walk *whole, const struct process_memory *then,
                      const struct process_memory *later)
{
    restart(whole, then, whole->result.heap_count);
    for (u32 i = 0; i < WALK_DEPTH_MAX; i++) {
        int status = stack_step(whole->runtime);
        if (status != WALK_ON)
            return status;
        u64 slot = whole->user->walk.cursor.registers[REGISTER_SP] - WORD_BYTES;
        if (later && i < RETURNS_CHECKED && whole->result.heap_trust == HEAP_READ_LATER &&
            memory_word(later, slot) != memory_word(then, slot))
            whole->result.heap_trust = HEAP_DISCARDED;
    }
    return WALK_TOO_DEEP;
}

static void walk_both(struct whole_walk *whole, const struct process_memory *all,
                      const struct snapshot_facts *facts, struct deferred_walk *rules)
{
    struct process_memory live = {.fd = all->fd};
    struct process_memory then = {all->fd, all->copies + facts->later_bytes,
                                  all->copies_size - facts->later_bytes};
    const struct process_memory *later = facts->later_bytes ? all : nullptr;
    struct whole_walk_result *result = &whole->result;

    whole->in_heap = true;
    (void)read_heap(whole, all);
    whole->in_heap = false;
    bool is_exact = !later && whole->start.thread_pointer;
    result->heap_trust = is_exact ? HEAP_OF_THE_SAMPLE : HEAP_READ_LATER;
    if (whole->missed_inner_frame ||
        (result->needs.read_live_memory && result->heap_status == WALK_BAD_RUNTIME_FRAME)) {
        bool is_fresh = clock_now() < facts->time + FRESH_FOR;
        result->heap_trust =
            is_fresh && reads_agree(whole, &live) ? HEAP_READ_LATER : HEAP_DISCARDED;
        later = &live;
    }
    result->stack_status =
        deferred_walk_status(rules, read_stack(whole, &then, result->heap_count ? later : nullptr));
}

int handle_whole_walk(struct request_context *context)
{
    const struct process_memory *memory = &context->target.memory;
    struct whole_walk whole = {
        .observer = {on_read},
        .user = context->walk,
        .runtime = context->runtime_id,
    };
    struct snapshot_facts facts;
    PART_TAKE(context->request, whole.start);
    PART_TAKE(context->request, facts);
    if (context->request->malformed || facts.later_bytes > memory->copies_size ||
        facts.later_bytes % WORD_BYTES)
        return -EBADMSG;
    if (memory->copies_size >= sizeof(struct memory_copy)) {
        const struct memory_copy *stack = (const void *)memory->copies;
        whole.stack_start = stack->address;
        whole.stack_end = stack->address + stack->size;
    }

    struct deferred_walk rules = deferred_walk_begin(&context->target);
    whole.user->rules = &rules.source;
    whole.user->observer = &whole.observer;
    walk_both(&whole, memory, &facts, &rules);
    buffer_done(&rules.chunks);
    PART_PUT(context->reply, whole.result);
    PART_PUT_ARRAY(context->reply, whole.user->frames, whole.user->walk.frame_count);
    return 0;
}
