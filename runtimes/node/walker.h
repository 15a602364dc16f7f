/*
 * Walks V8's frames, which share the thread's stack with native ones. Freestanding.
 *
 * Generated code and builtins keep frame pointers. Below the frame pointer lies either a marker, or
 * a context and then the function. Only the innermost frame can be unfinished or absent.
 *
 * A closure may be gone a millisecond later, so a frame is sent as its shared function info, which
 * is long-lived. What code the pc is in, and what was inlined there, is left to the helper.
 */
#pragma once

#include "native/code_range.h"
#include "native/walker.h"
#include "runtimes/node/x86_64.h"

/* How deep a builtin with no frame may have buried its return address. */
#define NODE_PUSHED_WORDS_MAX 8
#define NODE_BYTECODE_OFFSET_MAX (1U << 26)
#define NODE_BUILTIN_KEY 1

/* What node_place_of() yields; for the binary's builtins, plus the offset in them. */
enum node_place {
    NODE_IN_NATIVE,
    NODE_IN_GENERATED,
    NODE_IN_BUILTINS,
};

INLINE u64 node_place_of(struct walk *walk, u64 pc)
{
    const struct node_layout *layout = walk_layout(walk);
    u64 offset = pc - layout->builtins.start;
    if (offset < layout->builtins.size)
        return NODE_IN_BUILTINS + offset;
    if (pc - layout->text_start < layout->text_size)
        return NODE_IN_NATIVE;
    const struct code_range *range = walk_find_range(walk, pc);
    if (range && range->module == MODULE_ANONYMOUS)
        return NODE_IN_GENERATED;
    if (!range || range->module != layout->module)
        return NODE_IN_NATIVE;
    /* An isolate whose code lies far from the binary maps the builtins again, next to that code. */
    offset = pc - range->start + range->file_offset - layout->builtins.file_offset;
    return offset < layout->builtins.size ? NODE_IN_BUILTINS + offset : NODE_IN_NATIVE;
}

/* Emits the code at `pc` for what it is itself, whatever function's frame it may be running on. */
ROUTINE int node_emit_code(u64 pc, u64 place)
{
    struct walk *walk = walk_current();
    if (!walk)
        return false;
    const struct node_layout *layout = walk_layout(walk);
    u64 start = place == NODE_IN_GENERATED ? node_code_start(pc) : 0;
    struct raw_frame frame = {
        .kind = RAW_NATIVE,
        .address = pc,
        .extra = walk->cursor.registers[REGISTER_SP],
    };
    if (start) {
        frame.kind = RAW_RUNTIME;
        frame.type = NODE_CODE;
        frame.address = start;
        frame.key = node_code_key(layout, start);
        frame.position = (u32)(pc - start);
        frame.extra = walk->cursor.registers[REGISTER_FP];
    } else if (place >= NODE_IN_BUILTINS && layout->builtins.table) {
        frame.kind = RAW_RUNTIME;
        frame.type = NODE_BUILTIN;
        frame.key = NODE_BUILTIN_KEY;
        frame.position = (u32)(place - NODE_IN_BUILTINS);
    }
    /* Only its caller's frame knows which regular expression some code was made for. */
    if (walk_emit(walk, &frame) && start)
        (void)walk_keep(frame.extra, WALK_KEEP_BYTES);
    return true;
}

INLINE u64 node_shared_of(const struct node_layout *layout, u64 function)
{
    /* Its map is not checked: a scavenge that is under way has overwritten that, but not this. */
    return node_field(function, layout->offsets.function_shared);
}

INLINE bool node_is_bytecode(struct walk *walk, u64 object)
{
    struct node_progress *progress = (void *)walk->cursor.remembered;
    u64 map = node_field(object, 0);
    if (map != progress->bytecode_map &&
        node_type_in(map) == ((const struct node_layout *)walk_layout(walk))->types.bytecode)
        progress->bytecode_map = map;
    return map && map == progress->bytecode_map;
}

/* The interpreter's offset in the frame at `fp`, from the tagged bytecode array; else 0. */
INLINE u64 node_bytecode_offset(struct walk *walk, u64 fp)
{
    const struct node_layout *layout = walk_layout(walk);
    const struct node_progress *progress = (void *)walk->cursor.remembered;
    u64 slot = fp - layout->offsets.frame_bytecode;
    if (slot <= walk->cursor.registers[REGISTER_SP])
        return 0;
    u64 bytecode = walk_hot_stack_word(walk, slot);
    u64 saved = walk_hot_stack_word(walk, slot - WORD_BYTES);
    u64 first = layout->offsets.bytecode_body - 1UL;
    /* The check on entry to a function stands one before its first bytecode. */
    if (!node_is_integer(saved) || (saved >> 32) + 1 - first >= NODE_BYTECODE_OFFSET_MAX - first ||
        !node_is_bytecode(walk, bytecode))
        return 0;
    /* The slot is brought up to date only for calls. */
    u64 live = walk->cursor.registers[NODE_OFFSET_REGISTER];
    bool is_live =
        progress->live_frame == fp && live - first < NODE_BYTECODE_OFFSET_MAX - first &&
        walk->cursor.registers[layout->offsets.bytecode_register % REGISTER_COUNT] == bytecode;
    return is_live ? live : saved >> 32;
}

/* False if `function` is none from a script. `fp` is 0 before its frame is made; `pc` may be 0. */
ROUTINE int node_emit_function(u64 function, u64 fp, u64 pc)
{
    struct walk *walk = walk_current();
    if (!walk)
        return false;
    const struct node_layout *layout = walk_layout(walk);
    struct raw_frame frame = {.kind = RAW_RUNTIME, .type = NODE_FUNCTION, .extra = pc};
    frame.address = node_shared_of(layout, function);
    frame.key = node_hot_function_key(walk, frame.address);
    u64 offset = fp ? node_bytecode_offset(walk, fp) : 0;
    if (frame.key) {
        u64 bytecode = offset ? walk_hot_stack_word(walk, fp - layout->offsets.frame_bytecode) : 0;
        frame.key = node_frame_key(frame.key, bytecode, pc);
        frame.position = node_position(offset, pc);
    } else if (offset && !pc) {
        frame.type = NODE_LOST;
    } else {
        return false;
    }
    (void)walk_emit(walk, &frame);
    return true;
}

/* The function whose frame is at `fp`, or 0 if that frame has a marker. */
INLINE u64 node_function_at(u64 fp)
{
    return node_is_object(walk_stack_word(fp - NODE_FRAME_CONTEXT))
               ? walk_stack_word(fp - NODE_FRAME_FUNCTION)
               : 0;
}

/* Emits the finished frame at `fp`. */
INLINE void node_emit_frame(struct walk *walk, u64 fp, u64 pc, u64 place)
{
    const struct node_layout *layout = walk_layout(walk);
    const struct node_markers *markers = &layout->markers;
    u64 marker = walk_hot_stack_word(walk, fp - NODE_FRAME_CONTEXT);
    if (node_is_object(marker)) {
        if (node_emit_function(walk_hot_stack_word(walk, fp - NODE_FRAME_FUNCTION), fp,
                               place == NODE_IN_GENERATED ? pc : 0))
            return;
    } else if (!walk->cursor.interrupted &&
               (marker == markers->construct || marker == markers->fast_construct ||
                marker == markers->adaptor)) {
        /* These come and go with the caller's tier, and would split its callee in two. */
        return;
    } else if (place == NODE_IN_GENERATED && marker != markers->regexp &&
               !layout->offsets.builtins_on_heap) {
        place = NODE_IN_NATIVE; /* WebAssembly, which is not on the heap */
    }
    (void)node_emit_code(pc, place);
}

ROUTINE int node_is_return_address(u64 word)
{
    struct walk *walk = walk_current();
    return walk && node_follows_call(word) && node_place_of(walk, word) != NODE_IN_NATIVE;
}

/* Moves to the caller of a builtin that has no frame and runs on a function's. */
INLINE bool node_leave_frameless(struct walk *walk, u64 fp)
{
    u64 sp = walk->cursor.registers[REGISTER_SP];
    u64 found = 0;
#pragma GCC unroll 8
    for (u64 i = 0; i < NODE_PUSHED_WORDS_MAX; i++) {
        u64 slot = sp + i * WORD_BYTES;
        if (found || slot >= fp - NODE_FRAME_FUNCTION)
            break;
        u64 word = walk_stack_word(slot);
        found = node_is_return_address(word) ? word : 0;
    }
    if (!found && node_is_return_address(walk->cursor.registers[NODE_RETURN_REGISTER]))
        found = walk->cursor.registers[NODE_RETURN_REGISTER];
    if (found)
        walk_move_to(walk, found, sp, fp);
    return found;
}

INLINE bool node_is_builtin(const struct node_layout *layout, u64 pc, u64 place)
{
    if (!layout->offsets.builtins_on_heap)
        return place >= NODE_IN_BUILTINS;
    u64 start = node_code_start(pc);
    return start &&
           walk_word(start - layout->offsets.code_header + NODE_CODE_FLAGS) & NODE_CODE_KIND_MASK;
}

/* Emits a builtin that was interrupted in its body. True if that has also moved the cursor. */
INLINE bool node_in_builtin(struct walk *walk, u64 fp, u64 place)
{
    struct node_progress *progress = (void *)walk->cursor.remembered;
    (void)node_emit_code(walk->cursor.pc, place);
    if (walk->cursor.registers[REGISTER_SP] > fp - NODE_FRAME_FUNCTION)
        return false;
    u64 function = node_function_at(fp);
    if (!node_function_key(node_shared_of(walk_layout(walk), function)))
        return false;
    progress->live_frame = fp;
    if (node_leave_frameless(walk, fp))
        return true;
    (void)node_emit_function(function, fp, 0);
    return false;
}

/* The innermost frame. Yields WALK_DECLINED to have it left by its frame pointer. */
INLINE int node_interrupted_step(struct walk *walk, u64 place)
{
    u64 pc = walk->cursor.pc;
    u64 sp = walk->cursor.registers[REGISTER_SP];
    u64 fp = walk->cursor.registers[REGISTER_FP];
    bool is_builtin = node_is_builtin(walk_layout(walk), pc, place);
    int stage = node_stage_at(pc, is_builtin);
    bool has_frame = stage == NODE_IN_BODY || stage == NODE_FP_POPPING;

    if (is_builtin) {
        if (stage != NODE_IN_BODY)
            (void)node_emit_code(pc, place);
        else if (node_in_builtin(walk, fp, place))
            return WALK_ON;
    } else if (stage == NODE_FP_POPPING || stage == NODE_AFTER_FRAME) {
        u64 own_fp = has_frame ? fp : sp - WORD_BYTES;
        bool is_intact = has_frame || walk_stack_word(own_fp) == fp;
        if (!is_intact || !node_emit_function(node_function_at(own_fp), 0, pc))
            (void)node_emit_code(pc, place);
    } else if (has_frame && sp <= fp - NODE_FRAME_FUNCTION) {
        node_emit_frame(walk, fp, pc, place);
    } else if (!node_emit_function(walk->cursor.registers[NODE_FUNCTION_REGISTER], 0, pc)) {
        (void)node_emit_code(pc, place);
    }
    if (has_frame)
        return WALK_DECLINED;
    sp += stage == NODE_FP_PUSHED ? WORD_BYTES : 0;
    walk->faulted = false;
    walk_move_to(walk, walk_stack_word(sp), sp + WORD_BYTES, fp);
    return walk->faulted ? WALK_UNREADABLE : WALK_ON;
}

ROUTINE int node_frame_step(u64 pc, u64 place)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    if (!cursor_knows(&walk->cursor, REGISTER_FP))
        return WALK_NO_RULE;

    if (walk->cursor.interrupted) {
        int status = node_interrupted_step(walk, place);
        if (status != WALK_DECLINED)
            return status;
    } else {
        node_emit_frame(walk, walk->cursor.registers[REGISTER_FP], pc, place);
    }
    walk->faulted = false;
    return leave_by_frame_pointer(walk);
}

INLINE int node_stack_step(struct walk *walk)
{
    u64 pc = walk->cursor.pc - (walk->cursor.interrupted ? 0 : 1);
    u64 place = node_place_of(walk, pc);
    return place == NODE_IN_NATIVE ? WALK_DECLINED : node_frame_step(pc, place);
}

INLINE int node_heap_step(void)
{
    return WALK_WHOLE;
}
