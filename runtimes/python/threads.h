/*
 * Finds the sampled thread's state, whether or not it holds the GIL. Freestanding.
 *
 * CPython keeps one state for each thread under a pthread key, or from 3.15 in a thread-local
 * variable. We search the lists in 2.7, for a thread that has a state in several interpreters, and
 * where the key has changed: a forked child makes a new one, and musl gives it another number.
 */
#pragma once

#include "runtimes/python/layout.h"

/* The search looks at this many thread states, squared. */
#define PYTHON_SEARCH_STEPS 32

/* The walk's `remembered` words. */
struct python_progress {
    union {
        struct {
            u64 frame;
            u64 cframe;
        };
        struct {
            u64 thread; /* while searching */
            u64 interpreter;
        };
    };
    /* The last frame's file, which is often the next one's too. */
    u64 file;
    u32 file_key;
    u16 group_start; /* the count of frames when this group began */
    bool started;
    bool in_later_group;
};
static_assert(sizeof(struct python_progress) <= sizeof((struct walk_cursor){}.remembered));

INLINE struct python_progress *python_progress(struct walk *walk)
{
    return (void *)walk->cursor.remembered;
}

/* The innermost frame of a thread state, or 0. Leaves its cframe in the walk's progress. */
ROUTINE u64 python_top_frame(u64 state)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    const struct python_offsets *at = &((const struct python_layout *)walk_layout(walk))->offsets;
    u64 top = walk_word(state + at->thread_frame);
    if (!at->cframe_previous)
        return top;
    /* Only the root cframe has none before it. */
    if (!walk_read_scratch(walk, at->cframe_previous + WORD_BYTES, top) ||
        !scratch_u64(walk, at->cframe_previous))
        return 0;
    python_progress(walk)->cframe = top;
    /* One that is not filled in yet yields a frame that cannot be read, and is passed over. */
    return scratch_u64(walk, at->cframe_frame) ?: 1;
}

/* Goes on with the search. Yields the thread's innermost frame, if it comes to one. */
ROUTINE u64 python_search_step(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    const struct python_offsets *at = &((const struct python_layout *)walk_layout(walk))->offsets;
    struct python_progress *search = python_progress(walk);
    u64 state = search->thread;
    if (!state) {
        search->interpreter = walk_word(search->interpreter + at->interpreter_next);
        search->thread = walk_word(search->interpreter + at->interpreter_threads);
        return 0;
    }
    if (walk_word(state + at->thread_id) != walk->cursor.thread_pointer) {
        search->thread = walk_word(state + at->thread_next);
        return 0;
    }
    /* An older state with this id is that of a thread which a fork left behind. */
    search->thread = 0;
    return python_top_frame(state);
}

ROUTINE u64 python_search_some(void)
{
    struct walk *walk = walk_current();
    u64 frame = 0;
    for (u32 i = 0; walk && i < PYTHON_SEARCH_STEPS && !frame; i++) {
        if (!python_progress(walk)->interpreter)
            break;
        frame = python_search_step();
    }
    return frame;
}

INLINE u64 python_own_state(u64 thread_pointer, const struct python_layout *layout)
{
    if (layout->lookup == PYTHON_BY_KEY)
        return thread_key_value(thread_pointer, layout->thread_key, layout->library);
    if (layout->lookup == PYTHON_BY_THREAD_LOCAL)
        return thread_local_value(thread_pointer, &layout->state_place, layout->library);
    return walk_word(layout->gil_holder);
}

INLINE bool python_lookup_finds(const struct python_layout *layout, u64 state)
{
    return python_own_state(walk_word(state + layout->offsets.thread_id), layout) == state;
}

/* The sampled thread's innermost frame, or 0. Inline, since BPF nests only eight calls. */
INLINE u64 python_first_frame(struct walk *walk)
{
    const struct python_layout *layout = walk_layout(walk);
    const struct python_offsets *at = &layout->offsets;
    u64 state = python_own_state(walk->cursor.thread_pointer, layout);
    bool is_own = state && walk_word(state + at->thread_id) == walk->cursor.thread_pointer;
    u64 frame = is_own ? python_top_frame(state) : 0;
    if (frame)
        return frame;

    struct python_progress *search = python_progress(walk);
    search->interpreter = walk_word(layout->interpreters);
    search->thread = walk_word(search->interpreter + at->interpreter_threads);
    if (layout->lookup != PYTHON_BY_GIL && !walk_word(search->interpreter + at->interpreter_next) &&
        (is_own || python_lookup_finds(layout, search->thread)))
        return 0;
    for (u32 i = 0; i < PYTHON_SEARCH_STEPS && !frame && search->interpreter; i++)
        frame = python_search_some();
    return frame;
}
