/*
 * Each group of heap frames takes the place of the native frame that was running it. A group with
 * an anchor belongs to the frame whose stretch of stack holds that address; others are dealt out
 * to the eval loops in order. Where the two lists do not fit, the result says so with a marker
 * rather than join frames that may never have called each other.
 */
#include "orchestrator/profile/merge.h"

struct group {
    const struct raw_frame *frames;
    size_t count;
    u64 anchor;
    bool ended; /* else the walk stopped within it */
};

struct merging {
    const struct merge_input *input;
    struct merged *output;
    size_t stack_at;
    size_t heap_at;
};

static bool is_eval_loop(const struct merge_input *input, size_t index)
{
    const struct raw_frame *frame = &input->stack.frames[index];
    const struct attachment *attachment = input->attachment;
    for (u32 i = 0; attachment && frame->kind == RAW_NATIVE && i < attachment->eval_loop_count; i++)
        if (frame->address >= attachment->eval_loops[i].start &&
            frame->address < attachment->eval_loops[i].end)
            return true;
    return false;
}

static bool holds_anchor(const struct merge_input *input, size_t index, u64 anchor)
{
    const struct frame_list *stack = &input->stack;
    if (stack->frames[index].kind != RAW_NATIVE || anchor < stack->frames[index].extra)
        return false;
    for (size_t caller = index + 1; caller < stack->count; caller++)
        if (stack->frames[caller].kind == RAW_NATIVE)
            return anchor < stack->frames[caller].extra;
    return false;
}

static struct group group_at(const struct frame_list *heap, size_t at)
{
    struct group group = {.frames = heap->frames + at};
    while (at + group.count < heap->count && group.frames[group.count].kind != RAW_GROUP_END)
        group.count++;
    group.ended = at + group.count < heap->count;
    group.anchor = group.ended ? group.frames[group.count].address : 0;
    return group;
}

/* The index of the stack frame that ran the group, or the stack's length. */
static size_t find_owner(const struct merging *merging, const struct group *group)
{
    const struct merge_input *input = merging->input;
    size_t at = merging->stack_at;
    while (at < input->stack.count &&
           !(group->anchor ? holds_anchor(input, at, group->anchor) : is_eval_loop(input, at)))
        at++;
    return at;
}

static void put(struct merged *output, const struct raw_frame *frame, enum marker marker)
{
    output->frames[output->count++] = (struct merged_frame){.frame = frame, .marker = marker};
}

static void put_stack_frames(struct merging *merging, size_t end, bool mark_eval_loops)
{
    for (; merging->stack_at < end; merging->stack_at++) {
        if (mark_eval_loops && is_eval_loop(merging->input, merging->stack_at))
            put(merging->output, nullptr, MARKER_RUNTIME_MISSED);
        put(merging->output, &merging->input->stack.frames[merging->stack_at], MARKER_NONE);
    }
}

static void put_group(struct merging *merging, const struct group *group)
{
    for (size_t i = 0; i < group->count; i++)
        put(merging->output, &group->frames[i], MARKER_NONE);
    merging->heap_at += group->count + group->ended;
}

/*
 * Without anchors, whole lists are matched from the root: the innermost eval loop may have been
 * entered and not have its first frame yet. False if there are groups that no eval loop is left
 * for.
 */
static bool align_from_root(struct merging *merging)
{
    const struct merge_input *input = merging->input;
    if (input->stack.status != WALK_WHOLE || input->heap.status != WALK_WHOLE)
        return true;
    size_t groups = 0;
    for (size_t at = 0; at < input->heap.count; groups++) {
        struct group group = group_at(&input->heap, at);
        if (group.anchor)
            return true;
        at += group.count + group.ended;
    }
    size_t first = input->stack.count;
    while (groups > 0 && first > 0)
        groups -= is_eval_loop(input, --first);
    if (groups == 1 && input->attachment && input->attachment->groups_start_early) {
        struct group not_running = group_at(&input->heap, 0);
        merging->heap_at = not_running.count + not_running.ended;
        return true;
    }
    if (groups == 0)
        put_stack_frames(merging, first, false);
    return groups == 0;
}

bool merge_lists_match(const struct merge_input *input)
{
    size_t groups = 0, eval_loops = 0;
    for (size_t i = 0; i < input->heap.count; i++)
        groups += input->heap.frames[i].kind == RAW_GROUP_END;
    for (size_t i = 0; i < input->stack.count; i++)
        eval_loops += is_eval_loop(input, i);
    return input->stack.status == WALK_WHOLE ? groups == eval_loops : groups >= eval_loops;
}

void merge(const struct merge_input *input, struct merged *ret)
{
    struct merging merging = {.input = input, .output = ret};
    ret->count = 0;
    ret->status = input->stack.status;

    /* A walker that cannot read a thread's state takes it for a thread that has none. */
    bool fits = input->heap_was_walked && input->heap.count > 0 && align_from_root(&merging);
    while (fits && merging.heap_at < input->heap.count) {
        struct group group = group_at(&input->heap, merging.heap_at);
        size_t owner = find_owner(&merging, &group);
        fits = owner < input->stack.count;
        if (!fits)
            break;
        put_stack_frames(&merging, owner, false);
        put_group(&merging, &group);
        merging.stack_at++;
        if (!group.ended && input->heap.status != WALK_WHOLE) {
            ret->status = input->heap.status;
            return;
        }
    }

    /* If the native walk was cut short, the runtime's outer frames are still worth having. */
    bool keep_rest = input->stack.status != WALK_WHOLE && merging.heap_at < input->heap.count;
    put_stack_frames(&merging, input->stack.count,
                     !keep_rest && (!fits || input->heap.status != WALK_WHOLE));
    while (keep_rest && merging.heap_at < input->heap.count) {
        struct group group = group_at(&input->heap, merging.heap_at);
        put(ret, nullptr, MARKER_NATIVE_MISSED);
        put_group(&merging, &group);
    }
}
