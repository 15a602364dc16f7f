/*
 * Finds the blob that holds an address of generated code, and the caller of a frame whose size is
 * in doubt. Freestanding.
 */
#pragma once

#include "runtimes/java/keys.h"
#include "runtimes/java/x86_64.h"

/* Each hop is of up to 254 segments. */
#define JAVA_SEGMENT_HOPS_MAX 64
#define JAVA_FREE_SEGMENT 0xff
#define JAVA_FRAME_BYTES_MAX (512 * KIB)
/* The rest of a memo is how far into its blob an address is. */
#define JAVA_MEMO_MARK 0xffffffff00000000
#define JAVA_SCAN_WORDS 160
/* How far the caller's stack pointer may be from ours, while arguments are moved between them. */
#define JAVA_ARGUMENT_BYTES_MAX (16 * KIB)

/* The first eight letters of a blob's name. */
#define JAVA_NAME(a, b, c, d, e, f, g, h)                                          \
    ((u64)(a) | (u64)(b) << 8 | (u64)(c) << 16 | (u64)(d) << 24 | (u64)(e) << 32 | \
     (u64)(f) << 40 | (u64)(g) << 48 | (u64)(h) << 56)
#define JAVA_NAME_ROUTINES JAVA_NAME('S', 't', 'u', 'b', 'R', 'o', 'u', 't')
#define JAVA_NAME_ADAPTERS JAVA_NAME('I', '2', 'C', '/', 'C', '2', 'I', ' ')
#define JAVA_NAME_CACHE_FLUSH JAVA_NAME('f', 'l', 'u', 's', 'h', '_', 'i', 'c')
#define JAVA_NAME_FIELD_GETTER JAVA_NAME('j', 'n', 'i', '_', 'f', 'a', 's', 't')
#define JAVA_NAME_DISPATCH JAVA_NAME('v', 't', 'a', 'b', 'l', 'e', ' ', 'c')
#define JAVA_NAME_UPCALL JAVA_NAME('u', 'p', 'c', 'a', 'l', 'l', '_', 's')

INLINE const struct java_layout *java_layout_of(const struct walk *walk)
{
    return walk_layout(walk);
}

INLINE bool java_in_interpreter(const struct java_layout *layout, u64 pc)
{
    return pc - layout->interpreter < layout->interpreter_size;
}

/* The heaps adjoin. */
INLINE bool java_is_code(const struct java_layout *layout, u64 pc)
{
    return pc - layout->code_start < layout->code_size;
}

/*
 * Yields the blob that holds `pc`, with its header in the scratch area, or 0. A heap's map has a
 * byte for each segment, which says how many segments to go back toward the start of its block.
 */
ROUTINE u64 java_find_blob(u64 pc)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    const struct java_layout *layout = java_layout_of(walk);
    const struct java_code_heap *heap = layout->heaps;
    if (pc - heap->start >= heap->size)
        heap += pc - heap[1].start < heap[1].size ? 1 : 2;
    if (pc - heap->start >= heap->size)
        return 0;

    u64 segment = (pc - heap->start) >> layout->segment_bits;
    u8 back = JAVA_FREE_SEGMENT;
    for (u32 i = 0; back && i < JAVA_SEGMENT_HOPS_MAX; i++, segment -= back)
        if (!walk_read(&back, 1, heap->segment_map + segment) || back == JAVA_FREE_SEGMENT)
            return 0;
    const struct java_offsets *at = &layout->offsets;
    u64 blob = heap->start + (segment << layout->segment_bits) + at->block_size;
    if (back || !walk_read_scratch(walk, at->nmethod_size, blob))
        return 0;
    return pc - blob < scratch_u32(walk, at->blob_size) ? blob : 0;
}

INLINE bool java_is_nmethod(const struct walk *walk, const struct java_offsets *at)
{
    return scratch_u16(walk, at->blob_header_size) == at->nmethod_size;
}

/*
 * Reads the header of a blob into the scratch area, and yields a hash of it and of its block. The
 * word before a blob says whether its block is in use.
 */
INLINE u64 java_blob_mark(struct walk *walk, const struct java_offsets *at, u64 blob)
{
    u64 use = walk_word(blob - WORD_BYTES);
    if (!walk_read_scratch(walk, at->nmethod_size, blob))
        return 0;
    return hash_mix(java_nmethod_key(walk, at, blob), use) & JAVA_MEMO_MARK;
}

/* As java_find_blob(). A return address comes again and again, so a memo spares it the map. */
ROUTINE u64 java_find_calling_blob(u64 pc)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    const struct java_offsets *at = &java_layout_of(walk)->offsets;
    u64 memo = walk_recall(walk, pc);
    u64 blob = pc - (memo & ~JAVA_MEMO_MARK);
    if (memo & JAVA_MEMO_MARK && java_blob_mark(walk, at, blob) == (memo & JAVA_MEMO_MARK))
        return blob;
    blob = java_find_blob(pc);
    if (blob && java_is_nmethod(walk, at))
        walk_memorise(walk, pc, java_blob_mark(walk, at, blob) | (pc - blob));
    return blob;
}

INLINE u64 java_frame_bytes(const struct walk *walk, const struct java_offsets *at)
{
    u64 bytes = scratch_u32(walk, at->blob_frame_words) * WORD_BYTES;
    return bytes < JAVA_FRAME_BYTES_MAX ? bytes : 0;
}

/* Whether a frame with these registers leads on to another. */
INLINE bool java_frame_fits(struct walk *walk, u64 pc, u64 sp, u64 fp)
{
    const struct java_layout *layout = java_layout_of(walk);
    if (pc == layout->call_stub_return)
        return fp - sp < JAVA_FRAME_BYTES_MAX;
    if (pc == layout->continuations.return_barrier)
        return true;
    if (java_in_interpreter(layout, pc))
        return fp - sp < JAVA_FRAME_BYTES_MAX &&
               walk_stack_word(fp - JAVA_SLOT_SENDER_SP) - fp < JAVA_FRAME_BYTES_MAX &&
               java_is_code(layout, walk_stack_word(fp + WORD_BYTES));
    if (!java_find_blob(pc))
        return false;
    if (!java_is_nmethod(walk, &layout->offsets) &&
        walk_word(scratch_u64(walk, layout->offsets.blob_name)) == JAVA_NAME_UPCALL)
        return fp - sp < JAVA_FRAME_BYTES_MAX;
    u64 size = java_frame_bytes(walk, &layout->offsets);
    return size && java_is_code(layout, walk_stack_word(sp + size - WORD_BYTES));
}

/* Moves the cursor to the frame with these registers, if there seems to be one. */
ROUTINE int java_try_caller(u64 pc, u64 sp, u64 fp)
{
    struct walk *walk = walk_current();
    if (!walk || !java_is_code(java_layout_of(walk), pc) || !java_frame_fits(walk, pc, sp, fp))
        return false;
    walk_move_to(walk, pc, sp, fp);
    return true;
}

/* Tries the return address in `slot`, with the frame pointer saved below it or still in place. */
INLINE bool java_try_slot(const struct walk *walk, u64 slot)
{
    u64 pc = walk_stack_word(slot);
    if (!java_is_code(java_layout_of(walk), pc))
        return false;
    u64 fp = walk->cursor.registers[REGISTER_FP];
    return (slot > walk->cursor.registers[REGISTER_SP] &&
            java_try_caller(pc, slot + WORD_BYTES, walk_stack_word(slot - WORD_BYTES))) ||
           java_try_caller(pc, slot + WORD_BYTES, fp);
}

/* For code that may have pushed anything: moves to the first caller at or above `slot`. */
ROUTINE int java_scan_for_caller(u64 slot)
{
    struct walk *walk = walk_current();
    for (u32 i = 0; walk && i < JAVA_SCAN_WORDS; i++)
        if (java_try_slot(walk, slot + i * WORD_BYTES))
            return WALK_ON;
    return WALK_BAD_RUNTIME_FRAME;
}

INLINE enum walk_status java_leave_frameless(struct walk *walk)
{
    u64 sp = walk->cursor.registers[REGISTER_SP];
    walk_move_to(walk, walk_stack_word(sp), sp + WORD_BYTES, walk->cursor.registers[REGISTER_FP]);
    return walk->faulted ? WALK_UNREADABLE : WALK_ON;
}

/* The caller's stack pointer is `sp`, and its frame pointer is saved just below that. */
INLINE enum walk_status java_leave_frame(struct walk *walk, u64 sp)
{
    walk_move_to(walk, walk_stack_word(sp - WORD_BYTES), sp, walk_stack_word(sp - 2 * WORD_BYTES));
    return walk->faulted ? WALK_UNREADABLE : WALK_ON;
}

/*
 * For the moments between two frames, in an adapter or in the interpreter's entry to a method: the
 * caller's stack pointer is in a register, and the return address is on top or in another register.
 */
ROUTINE int java_leave_entry(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return false;
    const u64 *registers = walk->cursor.registers;
    u64 sp = registers[REGISTER_SP], fp = registers[REGISTER_FP];
    u64 sender_sp = registers[JAVA_REGISTER_SENDER_SP];
    if (sender_sp - sp > JAVA_ARGUMENT_BYTES_MAX)
        return false;
    if (fp - sp <= 2 * WORD_BYTES &&
        java_try_caller(walk_stack_word(fp + WORD_BYTES), sender_sp, walk_stack_word(fp)))
        return true;
    return java_try_caller(walk_stack_word(sp), sender_sp, fp) ||
           java_try_caller(registers[JAVA_REGISTER_ENTRY_RETURN], sender_sp, fp);
}

/* Leaves a frame of this size, which is in this state, and may have had more pushed on it. */
INLINE enum walk_status java_leave_doubtful_frame(const struct walk *walk, u64 size, u32 state)
{
    u64 sp = walk->cursor.registers[REGISTER_SP];
    if (state == JAVA_FRAME_FP_ONLY)
        sp += WORD_BYTES;
    else if (state != JAVA_FRAME_NONE && size)
        sp += size - WORD_BYTES;
    if (state == JAVA_FRAME_ROOM_ONLY &&
        java_try_caller(walk_stack_word(sp), sp + WORD_BYTES, walk->cursor.registers[REGISTER_FP]))
        return WALK_ON;
    return java_scan_for_caller(sp);
}
