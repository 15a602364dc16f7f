/*
 * Walks CRuby's control frames. Freestanding.
 *
 * The thread comes from its own slot, so one that is outside the GVL has its own callers. Its
 * context, which is the running fiber's, holds an array of frames. Each call of vm_exec runs the
 * frames out to one that is flagged "finish". Nothing on the C stack points to that frame, so
 * groups have no anchor and are placed in order.
 */
#pragma once

#include "native/walker.h"
#include "runtimes/ruby/epoch.h"
#include "runtimes/ruby/x86_64.h"

/* How far out a block's method is looked for. */
#define RUBY_NESTING_MAX 24
#define RUBY_ENV_WORDS 3
#define RUBY_FRAME_BYTES_MAX 64
#define RUBY_STACK_BYTES_USUAL MIB
/* A ractor's GVL and running context move even in patch releases, but stay within these bytes. */
#define RUBY_RACTOR_SEARCH_FROM 192

struct ruby_progress {
    u64 frame;
    u64 innermost;
    u64 end;
    u32 epoch;
    u16 placed; /* how many of the emitted frames are in groups that have ended */
    bool needs_ruby_caller;
};

/* The low bits of what ruby_find_method() yields. */
#define RUBY_FOUND_OUTSIDE 1UL /* in an enclosing environment */
#define RUBY_FOUND_KNOWN 2UL   /* along with the frame's own key */

INLINE u64 ruby_thread(u64 thread_pointer, const struct ruby_thread_slot *slot)
{
    if (slot->kind == RUBY_SLOT_KEY)
        return thread_key_value(thread_pointer, slot->index, LIBC_GLIBC);
    struct thread_local_place place = {slot->index, (s64)slot->offset};
    return thread_local_value(thread_pointer, &place, LIBC_GLIBC);
}

/*
 * The flag is the whole VM's, but only the thread that has its ractor's GVL can be the one at work
 * and, among several ractors, only in the one that has locked the VM.
 */
ROUTINE int ruby_is_collecting(u64 vm, u64 ractor, u64 thread, u64 context)
{
    struct walk *walk = walk_current();
    if (!walk)
        return false;
    const struct ruby_layout *layout = walk_layout(walk);
    if (!(walk_word(walk_word(vm + layout->gc.vm_heap) + layout->gc.heap_flags) & layout->gc.mask))
        return false;
    if (layout->offsets.vm_running_thread)
        return walk_word(vm + layout->offsets.vm_running_thread) == thread;
    if (!walk_read_scratch(walk, RUBY_VM_LOCK_OWNER + 2 * WORD_BYTES, vm) ||
        (scratch_u32(walk, RUBY_VM_RACTOR_COUNT) > 1 &&
         scratch_u64(walk, RUBY_VM_LOCK_OWNER) != ractor &&
         scratch_u64(walk, RUBY_VM_LOCK_OWNER + WORD_BYTES) != ractor))
        return false;
    if (!walk_read_scratch(walk, WALK_SCRATCH_BYTES, ractor + RUBY_RACTOR_SEARCH_FROM))
        return false;
    /* The GVL's holder comes first. From 3.3, a new thread can leave the context stale. */
    bool holds_gvl = false;
    for (u32 i = 0; i < LENGTH(walk->scratch); i++) {
        if (walk->scratch[i] == context)
            return holds_gvl;
        holds_gvl |= walk->scratch[i] == thread;
    }
    return false;
}

ROUTINE int ruby_start(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    const struct ruby_layout *layout = walk_layout(walk);
    const struct ruby_offsets *at = &layout->offsets;
    struct ruby_progress *progress = (void *)walk->cursor.remembered;
    u64 thread = ruby_thread(walk->cursor.thread_pointer, &layout->thread);
    if (!thread || !walk_read_scratch(walk, 8 * WORD_BYTES, thread))
        return WALK_WHOLE;
    u64 vm = scratch_u64(walk, at->thread_vm);
    u64 ractor = scratch_u64(walk, RUBY_THREAD_RACTOR);
    u64 context = at->thread_context ? scratch_u64(walk, at->thread_context) : thread;

    /* In a switch of fibers, the context is for a moment that of another C stack. */
    if (!walk_read_scratch(walk, 3 * WORD_BYTES, context + at->context_machine_stack) ||
        walk->scratch[0] - walk->cursor.registers[REGISTER_SP] > walk->scratch[2] ||
        !walk_read_scratch(walk, 3 * WORD_BYTES, context + at->context_stack))
        return WALK_BAD_RUNTIME_FRAME;
    if (!walk->scratch[0])
        return WALK_WHOLE;
    /* The outermost frame is a placeholder. */
    progress->end = walk->scratch[0] + walk->scratch[1] * WORD_BYTES - at->frame_size;
    progress->frame = progress->innermost = walk->scratch[2];
    if (progress->frame < walk->scratch[0] || progress->frame > progress->end)
        return WALK_BAD_RUNTIME_FRAME;
    /* A thread that is its own context gets the next fiber's frames before that one's C stack. */
    if (!at->thread_context && ruby_is_about_to_write(context + at->context_machine_stack,
                                                      WORD_BYTES, RUBY_SWITCH_CODE_BYTES))
        return WALK_BAD_RUNTIME_FRAME;
    if (ruby_is_filling_in(walk, progress->frame))
        progress->frame += at->frame_size;

    progress->epoch = WALK_HAS_MEMOS ? ruby_epoch(vm) : 0;
    if (ruby_is_collecting(vm, ractor, thread, context))
        (void)walk_emit(walk, &(struct raw_frame){.kind = RAW_RUNTIME, .type = RUBY_GC, .key = 1});
    return WALK_ON;
}

/* An environment ends with its method, the enclosing environment and, from 2.4 on, its flags. */
INLINE bool ruby_read_env(struct walk *walk, u64 env)
{
    const struct ruby_progress *progress = (void *)walk->cursor.remembered;
    u64 start = env - (RUBY_ENV_WORDS - 1) * WORD_BYTES;
    /* Unless a Proc has moved it to the heap, it lies below the frames. */
    return progress->end - env < RUBY_STACK_BYTES_USUAL
               ? walk_hot_read_in_run(walk, WALK_RUN_STACK, RUBY_ENV_WORDS * WORD_BYTES, start)
               : walk_read_scratch(walk, RUBY_ENV_WORDS * WORD_BYTES, start);
}

INLINE u64 ruby_env_word(const struct walk *walk, u32 index)
{
    return ruby_offsets(walk)->frame_flags ? walk->scratch[index + 1] : walk->scratch[index];
}

/* `code` is from ruby_code_in_epoch(). */
ROUTINE u64 ruby_recall_frame(u64 code, u64 found)
{
    struct walk *walk = walk_current();
    return walk ? walk_recall(walk, hash_mix(code, found)) : 0;
}

/*
 * The method of the environment in the scratch area. Leaves ruby_method_key(iseq) at the start of
 * that area, or else the frame's key. A block's method is mostly on the stack too, so keys are
 * noted.
 */
ROUTINE u64 ruby_find_method(u64 iseq, u64 code)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    for (u32 depth = 0; depth < RUBY_NESTING_MAX; depth++) {
        bool is_outermost = walk->scratch[RUBY_ENV_WORDS - 1] & RUBY_ENV_LOCAL;
        u64 outer = ruby_env_word(walk, 1) & ~3UL;
        u64 method = ruby_env_word(walk, 0);
        if (method && code && (walk->scratch[0] = ruby_recall_frame(code, method | (depth > 0))))
            return method | (depth > 0) | RUBY_FOUND_KNOWN;
        u64 key = method ? walk_noted(walk, 0, method) : 0;
        if (!key && (method = ruby_read_method(method))) {
            key = ruby_method_key(iseq);
            walk_note(walk, 0, method, key);
        }
        if (method) {
            walk->scratch[0] = key;
            return method | (depth > 0);
        }
        if (is_outermost || !ruby_read_env(walk, outer))
            break;
    }
    return 0;
}

/* Compiled code stores no pc until it calls out, so it may be that of an earlier frame. */
ROUTINE u64 ruby_pc_if_within(u64 pc, u64 iseq)
{
    struct walk *walk = walk_current();
    if (!walk || !ruby_read_body(walk, iseq))
        return 0;
    const struct ruby_offsets *at = ruby_offsets(walk);
    u64 code = scratch_u64(walk, at->body_code);
    return pc - code <= scratch_u32(walk, at->body_size) * WORD_BYTES ? pc : code;
}

/* Whether the code is written in this method; for 0, in no method. */
ROUTINE int ruby_is_written_in(u64 iseq, u64 method)
{
    struct walk *walk = walk_current();
    if (!walk)
        return false;
    const struct ruby_offsets *at = ruby_offsets(walk);
    u64 outermost = walk_word(walk_word(iseq + RUBY_ISEQ_BODY) + at->body_local_iseq);
    if (method)
        return outermost ==
               walk_word(walk_word(method + RUBY_ENTRY_DEFINITION) + at->definition_iseq);
    return ruby_read_body(walk, outermost) && scratch_u8(walk, RUBY_BODY_TYPE) != RUBY_METHOD_CODE;
}

/* Within one process, the key of a method or its block holds a number that no other ever gets. */
INLINE u64 ruby_origin_of(struct walk *walk, const struct raw_frame *frame)
{
    if (frame->type == RUBY_C_METHOD)
        return 0;
    if (frame->type == RUBY_OUTSIDE_METHOD)
        return ruby_origin(frame->address);
    u64 key = hash_mix(frame->key, walk->cursor.process);
    u64 origin = walk_recall(walk, key);
    if (!origin) {
        origin = ruby_origin(frame->address);
        walk_memorise(walk, key, origin);
    }
    return origin;
}

/* Stands for this code in this epoch. 0 if there is none. */
INLINE u64 ruby_code_in_epoch(const struct walk *walk, u32 type, u64 iseq)
{
    u64 epoch = ((const struct ruby_progress *)walk->cursor.remembered)->epoch;
    return epoch ? hash_mix(hash_mix(walk->cursor.process, epoch << 8 | type), iseq) | 1 : 0;
}

/* Takes its method's key at the start of the scratch area. */
INLINE bool ruby_work_out_key(struct walk *walk, struct raw_frame *frame, bool is_block,
                              bool may_be_half_made)
{
    u64 method_key = frame->extra ? walk->scratch[0] : 0;
    bool is_made = is_block && method_key & RUBY_KEY_MADE;
    if (is_block && may_be_half_made && !is_made &&
        !ruby_is_written_in(frame->address, frame->extra))
        return false;
    frame->key = ruby_function_key(frame->type, frame->address, method_key);
    if (!frame->key)
        return false;
    u64 origin = is_made ? walk->cursor.process : ruby_origin_of(walk, frame);
    frame->key |= hash_mix(0, origin) & RUBY_KEY_ORIGIN;
    return true;
}

/* Takes its environment in the scratch area. False if the frame makes no sense. */
ROUTINE int ruby_emit_frame(u32 type, u64 iseq, u64 pc, u32 may_be_half_made)
{
    struct walk *walk = walk_current();
    if (!walk)
        return false;
    u64 code = ruby_code_in_epoch(walk, type, iseq);
    bool is_block = type == RUBY_OUTSIDE_METHOD;
    /* Most frames are known methods, which this spares two calls. */
    u64 found = ruby_env_word(walk, 0);
    u64 known = code && !is_block ? walk_recall(walk, hash_mix(code, found)) : 0;
    if (!known) {
        found = ruby_find_method(type == RUBY_METHOD ? iseq : 0, code);
        known = found & RUBY_FOUND_KNOWN ? walk->scratch[0] : 0;
    }
    if (!is_block && (!found || found & RUBY_FOUND_OUTSIDE))
        return false;
    if (is_block && found)
        type = found & RUBY_FOUND_OUTSIDE ? RUBY_WITHIN_METHOD : RUBY_BLOCK_AS_METHOD;
    struct raw_frame frame = {
        .kind = RAW_RUNTIME,
        .type = (u16)type,
        .address = iseq,
        .extra = found & ~(RUBY_FOUND_OUTSIDE | RUBY_FOUND_KNOWN),
        .position = (u32)pc,
        .key = known,
    };
    if (!known && code && found) /* something else may have stood in for the method */
        frame.key = ruby_recall_frame(code, found);
    if (frame.key) {
        walk_emit_named(walk, &frame);
        return true;
    }
    if (!ruby_work_out_key(walk, &frame, is_block, may_be_half_made))
        return false;
    bool is_named = !walk_emit(walk, &frame);
    if (is_named && code && found && ruby_is_old(walk, frame.extra) &&
        (!iseq || ruby_is_old(walk, iseq)))
        walk_memorise(walk, hash_mix(code, found), frame.key);
    return true;
}

ROUTINE int ruby_heap_step(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    const struct ruby_offsets *at = ruby_offsets(walk);
    struct ruby_progress *progress = (void *)walk->cursor.remembered;
    if (!progress->frame)
        return ruby_start();
    if (progress->frame >= progress->end) {
        /* C methods that no Ruby code called have no eval loop to stand in for. */
        walk->frame_count = progress->placed;
        return WALK_WHOLE;
    }

    /* The innermost frame may be half made, and is then left out. */
    bool is_innermost = progress->frame == progress->innermost;
    int if_unsound = is_innermost ? WALK_ON : WALK_BAD_RUNTIME_FRAME;
    if (!walk_hot_read_in_run(walk, WALK_RUN_FRAMES, RUBY_FRAME_BYTES_MAX, progress->frame))
        return WALK_BAD_RUNTIME_FRAME;
    progress->frame += at->frame_size;
    u64 pc = scratch_u64(walk, RUBY_FRAME_PC);
    u64 iseq = scratch_u64(walk, RUBY_FRAME_ISEQ);
    u64 env = scratch_u64(walk, at->frame_env);
    u64 flags = scratch_u64(walk, at->frame_flags);
    if (iseq && at->frame_jit_return && scratch_u64(walk, at->frame_jit_return))
        pc = (is_innermost ? ruby_pc_if_within(pc, iseq) : pc) | RUBY_COMPILED;
    if (!ruby_read_env(walk, env))
        return if_unsound;
    if (!at->frame_flags)
        flags = walk->scratch[RUBY_ENV_WORDS - 1];

    u8 kind = (u8)(flags >> at->kinds.shift);
    /* Code that C calls is flagged "finish". Without that, it is left from an earlier call. */
    if (progress->needs_ruby_caller && (!iseq || kind == at->kinds.c_block))
        walk->frame_count--;
    progress->needs_ruby_caller = false;
    /* A top-level frame without code is there for the start of a C extension. */
    if (kind == at->kinds.c_block || kind == at->kinds.dummy ||
        (kind == at->kinds.top && pc <= RUBY_COMPILED))
        return WALK_ON;
    if ((kind == at->kinds.c_method) != (iseq == 0))
        return if_unsound;
    u32 type = !iseq ? RUBY_C_METHOD : kind == at->kinds.method ? RUBY_METHOD : RUBY_OUTSIDE_METHOD;
    if (!ruby_emit_frame(type, iseq, iseq ? pc : 0, is_innermost))
        return if_unsound;
    progress->needs_ruby_caller = is_innermost && iseq && !(flags & at->kinds.finish);
    if (flags & at->kinds.finish) {
        (void)walk_emit(walk, &(struct raw_frame){.kind = RAW_GROUP_END});
        progress->placed = (u16)walk->frame_count;
    }
    return WALK_ON;
}

ROUTINE int ruby_pass_frame(u64 address, u32 dispatches)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    union unwind_rule rule;
    enum walk_status status = walk_find_rule(walk, address, &rule);
    if (status != WALK_ON)
        return status;
    if (dispatches)
        return native_follow_rule(rule.bits);
    return rule.kind == RULE_FRAME_POINTER ? ruby_leave_compiled_code() : WALK_DECLINED;
}

/* The dispatch loop and compiled code get no frames: the Ruby frames say what they were running. */
INLINE int ruby_stack_step(struct walk *walk)
{
    const struct ruby_layout *layout = walk_layout(walk);
    /* What a fiber's first function would return to. */
    if (!walk->cursor.pc && !walk->cursor.interrupted)
        return WALK_WHOLE;
    u64 address = walk->cursor.pc - (walk->cursor.interrupted ? 0 : 1);
    bool dispatches = ruby_is_within(&layout->dispatch, address);
    if (!dispatches &&
        (!layout->offsets.frame_jit_return || ruby_is_within(&layout->text, address)))
        return WALK_DECLINED;
    return ruby_pass_frame(address, dispatches);
}
