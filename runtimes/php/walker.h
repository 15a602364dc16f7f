/*
 * Walks PHP's calls. Freestanding.
 *
 * The executor's globals point at the innermost call, and each call at the one before. One call of
 * execute_ex() runs them out to a user function that is marked as a top call. None of this is on
 * the C stack, so groups have no anchors.
 */
#pragma once

#include "native/thread_keys.h"
#include "runtimes/php/keys.h"
#include "runtimes/php/x86_64.h"

#define PHP_DELEGATORS_MAX 64
#define PHP_TOO_MANY_DELEGATORS 1

struct php_progress {
    u64 call;
    u64 callee;
    /* Neighbours mostly share their class and file, whose names are then read once. */
    u64 owner_key;
    u32 owner_tag;
    u16 grouped; /* the length of the list up to the last group's end */
    u8 stage;
};

enum php_stage {
    PHP_AT_START,
    PHP_BETWEEN_GROUPS, /* perhaps past internal functions, which need no eval loop */
    PHP_IN_GROUP,
    PHP_AT_GROUP_END,
};

static_assert(sizeof(struct php_progress) <= sizeof(((struct walk_cursor *)0)->remembered));

INLINE u64 php_thread_globals(const struct walk *walk, const struct php_layout *layout)
{
    if (!layout->thread_key)
        return layout->globals;
    u64 thread = walk->cursor.thread_pointer;
    u32 key = (u32)walk_word(layout->thread_key);
    u64 entry = thread_key_value(thread, key, LIBC_GLIBC);
    if (!entry || walk_word(entry + PHP_THREAD_ID) != thread)
        entry = thread_key_value(thread, key, LIBC_MUSL);
    u64 offset = walk_word(layout->globals);
    return entry && offset && walk_word(entry + PHP_THREAD_ID) == thread ? entry + offset : 0;
}

ROUTINE int php_start(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    const struct php_layout *layout = walk_layout(walk);
    struct php_progress *progress = (void *)walk->cursor.remembered;
    /* There the stack may be one fiber's, and the calls still another's. */
    if (php_within(&layout->fiber_switch, walk->cursor.pc))
        return WALK_BAD_RUNTIME_FRAME;
    u64 globals = php_thread_globals(walk, layout);
    if (!globals)
        return WALK_WHOLE;
    progress->call = walk_word(globals + layout->offsets.globals_current_execute_data);
    progress->stage = PHP_BETWEEN_GROUPS;
    return WALK_ON;
}

ROUTINE int php_keep_text(u64 address)
{
    u64 length = address ? walk_word(address + PHP_STRING_LENGTH) : 0;
    u64 size = GREATER(PHP_STRING_TEXT + LESSER(length, PHP_TEXT_MAX), php_text_head_size(address));
    return length && walk_keep(address, (u32)size);
}

INLINE u64 php_key_or_address(struct walk *walk, u64 address, enum php_text text,
                              struct raw_frame *frame)
{
    u64 key = walk_noted(walk, text, address)
                  ?: php_text_key(text == PHP_CLASS ? php_class_name(address) : address);
    walk_note(walk, text, address, key);
    if (!key)
        frame->type |= PHP_BY_ADDRESS(text);
    return key ? key : address;
}

/*
 * The VM keeps the innermost call's opline in a register, and stores it only when it must. JIT code
 * may leave both as they were in another function.
 */
INLINE u32 php_line(const struct walk *walk, const struct php_function *function, u64 stored)
{
    u64 live = walk->cursor.registers[PHP_OPLINE_REGISTER];
    u64 opline =
        !walk->frame_count && live - function->opcodes < function->opcodes_size ? live : stored;
    u64 offset = opline - function->opcodes;
    return offset < function->opcodes_size && offset % PHP_OP_BYTES == 0
               ? (u32)walk_word(opline + PHP_OP_LINENO)
               : 0;
}

enum php_emitted {
    PHP_NO_FUNCTION,
    PHP_FIBER_BOTTOM,
    PHP_INTERNAL_FRAME,
    PHP_USER_FRAME,
};

ROUTINE int php_emit_frame(u64 address, u64 opline)
{
    struct walk *walk = walk_current();
    if (!walk)
        return PHP_NO_FUNCTION;
    const struct php_offsets *at = &((const struct php_layout *)walk_layout(walk))->offsets;
    struct php_progress *progress = (void *)walk->cursor.remembered;
    struct php_function function;
    if (!php_read_function(walk, at, address, &function))
        return PHP_NO_FUNCTION;
    if (function.is_internal && !function.name)
        return PHP_FIBER_BOTTOM;

    struct raw_frame frame = {
        .kind = RAW_RUNTIME,
        .address = address,
        .position = php_line(walk, &function, opline),
    };
    u32 tag = (u32)php_owner_key(function.scope, function.file) | 1;
    if (tag != progress->owner_tag) {
        u64 class_key = php_key_or_address(walk, function.scope, PHP_CLASS, &frame);
        progress->owner_key =
            php_owner_key(class_key, php_key_or_address(walk, function.file, PHP_FILE, &frame));
        progress->owner_tag = frame.type ? 0 : tag;
    }
    u64 name_key = php_key_or_address(walk, function.name, PHP_NAME, &frame);
    frame.key = php_frame_key(progress->owner_key, name_key, function.first_line, frame.position);

    if (walk_emit(walk, &frame)) {
        (void)walk_keep(address, php_function_size(at, function.is_internal));
        if (function.scope)
            (void)walk_keep(function.scope + PHP_CLASS_NAME, WORD_BYTES);
        (void)php_keep_text(function.name);
        (void)php_keep_text(php_class_name(function.scope));
        (void)php_keep_text(function.file);
    }
    return function.is_internal ? PHP_INTERNAL_FRAME : PHP_USER_FRAME;
}

/*
 * One placeholder stands for all generators that wait in `yield from`. It holds the outermost, and
 * each leads to the next. Yields the call of the one that waits for `callee`, or 0 if none does.
 */
ROUTINE u64 php_find_delegator(u64 generator, u64 callee)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    const struct php_offsets *at = &((const struct php_layout *)walk_layout(walk))->offsets;
    u64 waiting = 0;
    for (u32 i = 0; i < PHP_DELEGATORS_MAX; i++) {
        if (!walk_read_scratch(walk, at->generator_parent + WORD_BYTES, generator))
            return 0;
        u64 call = scratch_u64(walk, at->generator_execute_data);
        /* Before 8.1, one that is ending lets go of its call while that is still current. */
        if (call == callee || !call)
            return waiting;
        waiting = call;
        generator = scratch_u64(walk, at->generator_parent);
    }
    return PHP_TOO_MANY_DELEGATORS;
}

/* A call without a function is that placeholder, or one that PHP before 8.1 puts under a callback.
 */
INLINE int php_pass_placeholder(struct php_progress *progress, u64 generator, u64 previous)
{
    u64 call = generator ? php_find_delegator(generator, progress->callee) : 0;
    if (call == PHP_TOO_MANY_DELEGATORS)
        return WALK_BAD_RUNTIME_FRAME;
    if (!call) {
        progress->call = previous;
        return WALK_ON;
    }
    progress->callee = call;
    int emitted =
        php_emit_frame(walk_word(call + PHP_CALL_FUNC), walk_word(call + PHP_CALL_OPLINE));
    return emitted == PHP_USER_FRAME ? WALK_ON : WALK_BAD_RUNTIME_FRAME;
}

/* A generator that yields from an iterator is the current call with no eval loop of its own. */
INLINE bool php_yields_from_iterator(struct walk *walk, u64 call, u64 generator)
{
    const struct php_offsets *at = &((const struct php_layout *)walk_layout(walk))->offsets;
    return generator && walk_read_scratch(walk, at->generator_parent, generator) &&
           scratch_u64(walk, at->generator_execute_data) == call &&
           scratch_u8(walk, at->generator_values + PHP_VALUE_TYPE) == PHP_IS_OBJECT;
}

/* Drops the frames past the last group. A call becomes current a moment before it is linked. */
INLINE int php_finish(struct walk *walk, const struct php_progress *progress)
{
    walk->frame_count = progress->grouped;
    return progress->stage == PHP_IN_GROUP ? WALK_BAD_RUNTIME_FRAME : WALK_WHOLE;
}

ROUTINE int php_heap_step(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    struct php_progress *progress = (void *)walk->cursor.remembered;
    if (progress->stage == PHP_AT_START)
        return php_start();

    u64 call = progress->call;
    if (call && !walk_read_in_run(WALK_RUN_FRAMES, PHP_CALL_PREVIOUS + WORD_BYTES, call))
        return WALK_BAD_RUNTIME_FRAME;
    u64 function = scratch_u64(walk, PHP_CALL_FUNC);
    u64 previous = scratch_u64(walk, PHP_CALL_PREVIOUS);
    u64 result = scratch_u64(walk, PHP_CALL_RETURN_VALUE);
    u64 opline = scratch_u64(walk, PHP_CALL_OPLINE);
    u32 info = scratch_u32(walk, PHP_CALL_INFO);
    u64 object = (u8)info == PHP_IS_OBJECT ? scratch_u64(walk, PHP_CALL_THIS) : 0;
    if (call && !function)
        return php_pass_placeholder(progress, object, previous);
    if (progress->stage == PHP_AT_GROUP_END) {
        (void)walk_emit(walk, &(struct raw_frame){.kind = RAW_GROUP_END});
        progress->grouped = (u16)walk->frame_count;
        progress->stage = PHP_BETWEEN_GROUPS;
    }

    int emitted = call ? php_emit_frame(function, opline) : PHP_FIBER_BOTTOM;
    if (emitted == PHP_FIBER_BOTTOM)
        return php_finish(walk, progress);
    /* Included code is freed while it is still the current call. */
    if (emitted == PHP_NO_FUNCTION && progress->callee)
        return WALK_BAD_RUNTIME_FRAME;
    if (emitted == PHP_USER_FRAME)
        progress->stage = info & PHP_CALL_TOP && !php_yields_from_iterator(walk, call, result)
                              ? PHP_AT_GROUP_END
                              : PHP_IN_GROUP;
    progress->callee = call;
    progress->call = previous;
    return WALK_ON;
}

ROUTINE int php_outside_step(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    union unwind_rule rule;
    if (walk_find_rule(walk, walk->cursor.pc - !walk->cursor.interrupted, &rule) != WALK_ON ||
        rule.kind != RULE_FRAME_POINTER)
        return WALK_DECLINED;
    int status = php_leave_pattern();
    return status == WALK_DECLINED ? php_leave_jit_code() : status;
}

/* Only code that was made at run time, and the bottom of a fiber's stack, need PHP's help. */
INLINE int php_stack_step(struct walk *walk)
{
    const struct php_layout *layout = walk_layout(walk);
    if (!php_within(&layout->code, walk->cursor.pc))
        return php_outside_step();
    return php_at_fiber_root(&walk->cursor) ? WALK_WHOLE : WALK_DECLINED;
}
