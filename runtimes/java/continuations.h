/*
 * Walks the outer frames of a virtual thread. Freestanding.
 *
 * A virtual thread that resumes gets only its innermost frames back on the carrier's stack, and the
 * outermost of those returns to a barrier. The rest stay frozen in a list of chunks in the heap,
 * laid out as on a stack but with links that count words. Beyond them lie the carrier's frames.
 * All this changes as the thread runs, so it is read as stack: a deferred walk finds it missing.
 */
#pragma once

#include "runtimes/java/frames.h"

#define JAVA_EMPTY_CHUNKS_MAX 4
/* A ContinuationEntry: where its Continuation is, and its least size. */
#define JAVA_ENTRY_CONTINUATION 16
#define JAVA_ENTRY_BYTES_MIN 48
/* Generational ZGC sets one of these bits, and shifts the address to start just above that one. */
#define JAVA_COLOUR_FIRST_BIT 12

INLINE u32 java_int_field(u64 object, u64 offset)
{
    return (u32)(walk_stack_word(object + (offset & ~7UL)) >> (offset & 4) * 8);
}

INLINE u64 java_object_field(const struct java_continuations *at, u64 object, u64 offset)
{
    if (at->oops_are_narrow) {
        u64 narrow = java_int_field(object, offset);
        return narrow ? at->oop_base + (narrow << at->oop_shift) : 0;
    }
    u64 oop = walk_stack_word(object + offset);
    if (!at->oops_are_shifted_by_colour)
        return oop;
    u64 colour = oop >> JAVA_COLOUR_FIRST_BIT & 15;
    return colour ? (oop >> (JAVA_COLOUR_FIRST_BIT + 1)) / (colour & -colour) : 0;
}

/* It lies in the carrier's innermost frame. */
ROUTINE u64 java_continuation_entry(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    return walk_word(java_thread(walk) + java_layout_of(walk)->continuations.thread_entry);
}

INLINE enum walk_status java_go_to_carrier(struct walk *walk, bool missed_frames)
{
    java_progress_of(walk)->chunk = 0;
    if (missed_frames)
        java_emit_gap(JAVA_FROZEN_MISSED);
    u64 entry = java_continuation_entry();
    return entry ? java_scan_for_caller(entry + JAVA_ENTRY_BYTES_MIN) : WALK_BAD_RUNTIME_FRAME;
}

/* `link` is the frozen frame pointer's slot, below the return address. */
INLINE void java_move_in_chunk(struct walk *walk, u64 link, u64 sp)
{
    walk_move_to(walk, walk_stack_word(link + WORD_BYTES), sp,
                 link + walk_stack_word(link) * WORD_BYTES);
}

/*
 * Moves to the first frame of the chunk that this field of this object leads to. Yields WALK_WHOLE
 * if there are no more frozen frames.
 */
ROUTINE int java_enter_chunk(u64 object, u32 field)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    const struct java_continuations *at = &java_layout_of(walk)->continuations;
    struct java_progress *progress = java_progress_of(walk);
    walk->faulted = false;
    u64 chunk = java_object_field(at, object, field);
    for (u32 i = 0; i < JAVA_EMPTY_CHUNKS_MAX && !walk->faulted; i++) {
        if (!chunk)
            return WALK_WHOLE;
        u64 end = at->chunk_bottom ? java_int_field(chunk, at->chunk_bottom)
                                   : java_int_field(chunk, at->chunk_size) -
                                         java_int_field(chunk, at->chunk_argument_words);
        u64 top = java_int_field(chunk, at->chunk_sp);
        if (top < end) {
            u64 sp = chunk + at->chunk_stack + top * WORD_BYTES;
            progress->chunk = chunk;
            progress->chunk_end = chunk + at->chunk_stack + end * WORD_BYTES;
            java_move_in_chunk(walk, sp - 2 * WORD_BYTES, sp);
            /* While it yields, the thread's frames are in the chunk and on the stack at once. */
            return (u32)walk->cursor.pc == progress->native_caller ? WALK_BAD_RUNTIME_FRAME
                                                                   : WALK_ON;
        }
        chunk = java_object_field(at, chunk, at->chunk_parent);
    }
    return WALK_UNREADABLE;
}

INLINE enum walk_status java_go_to_chunk(struct walk *walk, u64 object, u32 field)
{
    int status = java_enter_chunk(object, field);
    return status == WALK_ON ? WALK_ON : java_go_to_carrier(walk, status != WALK_WHOLE);
}

ROUTINE int java_barrier_step(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    const struct java_continuations *at = &java_layout_of(walk)->continuations;
    u64 sp = walk->cursor.registers[REGISTER_SP];
    u64 entry = java_continuation_entry();
    if (!at->tail || entry - sp > JAVA_ARGUMENT_BYTES_MAX) {
        /* A deferred walk may find the carrier elsewhere by now, but its entry was close above. */
        java_emit_gap(JAVA_FROZEN_MISSED);
        return java_scan_for_caller(sp + JAVA_ENTRY_BYTES_MIN);
    }
    return java_go_to_chunk(walk, walk_stack_word(entry + JAVA_ENTRY_CONTINUATION), at->tail);
}

ROUTINE int java_frozen_step(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    const struct java_layout *layout = java_layout_of(walk);
    const struct java_offsets *at = &layout->offsets;
    const struct java_progress *progress = java_progress_of(walk);
    u64 link, sp, frame_end;
    if (java_in_interpreter(layout, walk->cursor.pc)) {
        if (!java_emit_interpreted())
            return java_go_to_carrier(walk, true);
        link = walk->cursor.registers[REGISTER_FP];
        sp = link + walk_stack_word(link - JAVA_SLOT_SENDER_SP) * WORD_BYTES;
        frame_end = link + (walk_stack_word(link - JAVA_SLOT_LOCALS) + 1) * WORD_BYTES;
    } else {
        u64 blob = java_find_blob(walk->cursor.pc);
        if (!blob || !java_is_nmethod(walk, at))
            return java_go_to_carrier(walk, true);
        (void)java_emit(JAVA_COMPILED, blob, java_nmethod_key(walk, at, blob),
                        java_code_offset(walk, at, blob));
        sp = walk->cursor.registers[REGISTER_SP] + java_frame_bytes(walk, at);
        link = sp - 2 * WORD_BYTES;
        frame_end = sp + 2 * WORD_BYTES;
    }
    if (frame_end >= progress->chunk_end)
        return java_go_to_chunk(walk, progress->chunk, layout->continuations.chunk_parent);
    java_move_in_chunk(walk, link, sp);
    return WALK_ON;
}
