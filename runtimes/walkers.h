/*
 * The two loops of a walk, over every runtime's walker. Freestanding.
 *
 * A runtime's walker.h defines two steps, each returning an enum walk_status:
 * - FOLDER_heap_step() emits the next heap frame or group end. It starts with the cursor at the
 *   interrupted instruction, and changes only `remembered` there.
 * - FOLDER_stack_step() gets the first look at each stack frame. It emits the frame and moves the
 *   cursor, or answers WALK_DECLINED and leaves the frame to the native walker. It is inline, and
 *   declines most frames without a call.
 */
#pragma once

#include "native/walker.h"
#include "runtimes/java/walker.h"
#include "runtimes/list.h"
#include "runtimes/node/walker.h"
#include "runtimes/php/walker.h"
#include "runtimes/python/walker.h"
#include "runtimes/ruby/walker.h"

/* A frame and a group's end. */
#define HEAP_STEP_FRAMES_MAX 2

INLINE int heap_step(u32 runtime)
{
    const struct walk *walk = walk_current();
    if (!walk || walk->frame_count > WALK_HEAP_FRAMES_MAX - HEAP_STEP_FRAMES_MAX)
        return WALK_TOO_DEEP;
#define X(folder, title, kind)       \
    if (runtime == RUNTIME_##folder) \
        return folder##_heap_step();
    RUNTIMES(X)
#undef X
    return WALK_WHOLE;
}

INLINE int stack_step(u32 runtime)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    int status = WALK_DECLINED;
#define X(folder, title, kind)       \
    if (runtime == RUNTIME_##folder) \
        status = folder##_stack_step(walk);
    RUNTIMES(X)
#undef X
    return status == WALK_DECLINED ? native_step(walk) : status;
}

/* Returns are dear, so a routine takes several steps. The verifier checks each of those anew. */
#define HEAP_STEPS_A_CALL 32
#define STACK_STEPS_A_CALL 4
static_assert(WALK_DEPTH_MAX % STACK_STEPS_A_CALL == 0);

#define RETURN_FROM_STEPS(count, step)  \
    for (u32 i = 0; i < (count); i++) { \
        int status = (step);            \
        if (status != WALK_ON)          \
            return status;              \
    }

ROUTINE int heap_steps(u32 runtime)
{
    RETURN_FROM_STEPS(HEAP_STEPS_A_CALL, heap_step(runtime))
    return WALK_ON;
}

ROUTINE int stack_steps(u32 runtime)
{
    RETURN_FROM_STEPS(STACK_STEPS_A_CALL, stack_step(runtime))
    return WALK_ON;
}

ROUTINE int walk_heap(u32 runtime)
{
    RETURN_FROM_STEPS(WALK_HEAP_FRAMES_MAX / HEAP_STEPS_A_CALL, heap_steps(runtime))
    return WALK_TOO_DEEP;
}

ROUTINE int walk_stack(u32 runtime)
{
    RETURN_FROM_STEPS(WALK_DEPTH_MAX / STACK_STEPS_A_CALL, stack_steps(runtime))
    return WALK_TOO_DEEP;
}
