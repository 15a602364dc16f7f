/*
 * The state of one stack walk, and the primitives that walkers are written on. Walkers are
 * freestanding and compiled twice: bpf/primitives.h implements these in the kernel, and
 * native/user_walk.c in a helper.
 *
 * A walk yields two lists, innermost first. Stack frames are the native and JIT frames on the
 * thread's stack. Heap frames are an interpreter's own, in groups: one group for each native call
 * of its eval loop. The supervisor merges the two.
 *
 * The BPF verifier checks a ROUTINE once, however often it is called, but on Linux 5.10 it may take
 * and return only integers. So routines get the state from walk_current().
 */
#pragma once

#include "native/rule.h"

#ifdef __bpf__
/* Weak, or the compiler would drop arguments and results that it can do without. */
#define ROUTINE __attribute__((noinline, weak))
#define PRIMITIVE INLINE
#define WALK_HAS_MEMOS true
/* Hides a value from the optimiser, so that a bound on it survives for the verifier. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))
#else
#define ROUTINE static inline
#define PRIMITIVE
#define WALK_HAS_MEMOS false
#define OPAQUE(variable) ((void)0)
#endif

#define WALK_DEPTH_MAX 1024
/* Group ends take places in the list too. */
#define WALK_HEAP_FRAMES_MAX (WALK_DEPTH_MAX + 256)
#define WALK_FRAMES_MAX (WALK_DEPTH_MAX + WALK_HEAP_FRAMES_MAX)
#define WALK_LAYOUT_BYTES 1024
#define WALK_SCRATCH_BYTES 512
#define WALK_KEEP_BYTES 256

/* The outcome of a step, and so of a walk. */
enum walk_status {
    WALK_ON,
    WALK_WHOLE,
    WALK_DECLINED, /* a runtime's step: not my frame */
    WALK_DEFERRED, /* a rule or the process is unknown to the kernel; a helper goes on */
    WALK_TOO_DEEP,
    WALK_NO_RULE,
    WALK_UNREADABLE,
    WALK_NOT_CODE,
    WALK_BAD_RUNTIME_FRAME,
    WALK_CODE_REPLACED,
    WALK_PROCESS_GONE,
    WALK_HELPER_FAILED,
    WALK_OVERLOADED,
    WALK_32_BIT,
    WALK_WAIT_NOT_SAMPLED,
    WALK_STATUS_COUNT,
};

enum raw_kind {
    RAW_NATIVE,    /* address: in the instruction being run; extra: the stack pointer */
    RAW_RUNTIME,   /* named by the runtime's helper */
    RAW_GROUP_END, /* address: in the stack frame of the group's eval loop, or 0 if not known */
};

/* A frame before it has a name. A runtime frame is known by `key`, `type` and `position` alone. */
struct raw_frame {
    u64 address;  /* of what describes the function, for the helper to read */
    u64 key;      /* differs between functions, even when one reuses another's address */
    u64 extra;    /* the runtime's to use */
    u32 position; /* within the function */
    u16 type;     /* the runtime's to use */
    u16 kind;     /* enum raw_kind */
};

/* Where a walk stands on the stack: all that a helper needs to take it over. */
struct walk_cursor {
    u64 pc;
    u64 registers[REGISTER_COUNT];
    u64 thread_pointer;
    u64 process;       /* differs between a process and each of its forks */
    u32 known;         /* a bit for each register whose value is this frame's */
    u32 interrupted;   /* pc is the instruction to run next, not a return address */
    u64 remembered[4]; /* a runtime's, from step to step; zero at the start of each list */
};

/* Puts a cursor where a thread was interrupted. `saved` is as for LOAD_REGISTERS(). */
#define CURSOR_LOAD(cursor, saved)                  \
    do {                                            \
        LOAD_REGISTERS((cursor)->registers, saved); \
        (cursor)->pc = INSTRUCTION_OF(saved);       \
        (cursor)->known = ALL_REGISTERS;            \
        (cursor)->interrupted = true;               \
    } while (0)

struct walk {
    struct walk_cursor cursor;
    u32 frame_count;
    u32 faulted; /* a walk_stack_word() failed since this was cleared */
    /* For reads too large for BPF's 512-byte stack. Not kept from step to step. */
    u64 scratch[WALK_SCRATCH_BYTES / WORD_BYTES];
};

PRIMITIVE struct walk *walk_current(void);

/* The WALK_LAYOUT_BYTES that the runtime's helper worked out for this process. */
PRIMITIVE const void *walk_layout(const struct walk *walk);

/* Reads the process's memory. In BPF, `size` must be provably within `into`. */
PRIMITIVE bool walk_read(void *into, u32 size, u64 address);

/* A word of the stack as it was at the sample. Yields 0 and sets `faulted` if it is not there. */
u64 walk_stack_word(u64 address);

/* The same with no call, but more code: for the few places that most frames pass. */
PRIMITIVE u64 walk_hot_stack_word(struct walk *walk, u64 address);

/*
 * As walk_read_scratch(), for frames that lie one after another. In BPF a read costs the same for
 * a block as for a word, so each run keeps the block that it is in.
 */
enum walk_run {
    WALK_RUN_STACK, /* the thread's own, or an interpreter's values */
    WALK_RUN_FRAMES,
    WALK_RUN_COUNT,
};
int walk_read_in_run(u32 run, u32 size, u64 address);

/* The same with no call if the block is there. `run` and `size` must be constants. */
PRIMITIVE bool walk_hot_read_in_run(struct walk *walk, u32 run, u32 size, u64 address);

/*
 * Keeps a value for the rest of this sample, in which nothing on the stack can change. It may be
 * forgotten, and walk_noted() then yields 0. `kind`, under 4, keeps a runtime's uses apart.
 */
PRIMITIVE void walk_note(struct walk *walk, u32 kind, u64 address, u64 value);
PRIMITIVE u64 walk_noted(const struct walk *walk, u32 kind, u64 address);

/*
 * Keeps a value for later samples of this program and its forks. It must follow from the key for
 * good, or be checked. It may be forgotten at any time, and walk_recall() then yields 0.
 */
PRIMITIVE void walk_memorise(struct walk *walk, u64 key, u64 value);
PRIMITIVE u64 walk_recall(struct walk *walk, u64 key);

/* Sets *ret and returns WALK_ON, or says why there is no rule for this address. */
PRIMITIVE enum walk_status walk_find_rule(struct walk *walk, u64 address, union unwind_rule *ret);

/* The executable range that holds `address`, or NULL. A search: dearer than a cached rule. */
PRIMITIVE const struct code_range *walk_find_range(struct walk *walk, u64 address);

/*
 * Appends a frame. Returns true if it is a runtime frame whose function has no name yet; the
 * supervisor is then woken at once.
 */
PRIMITIVE bool walk_emit(struct walk *walk, const struct raw_frame *frame);

/* For a frame that a memo knows to have a name. No memo outlasts the names of its time. */
PRIMITIVE void walk_emit_named(struct walk *walk, const struct raw_frame *frame);

/*
 * Sends up to WALK_KEEP_BYTES of memory along with the sample, for naming a function that may be
 * freed before a helper can read it. Call it only when walk_emit() returned true.
 */
int walk_keep(u64 address, u32 size);

/* The word at `address`, or 0 if it cannot be read. */
INLINE u64 walk_word(u64 address)
{
    u64 word = 0;
    return walk_read(&word, sizeof(word), address) ? word : 0;
}

/* Fields of a structure that was read into the scratch area, at aligned offsets from a layout. */
INLINE u64 scratch_u64(const struct walk *walk, u64 offset)
{
    return walk->scratch[(offset % WALK_SCRATCH_BYTES) / WORD_BYTES];
}

INLINE u32 scratch_u32(const struct walk *walk, u64 offset)
{
    return (u32)(scratch_u64(walk, offset) >> (offset & 4) * 8);
}

INLINE u16 scratch_u16(const struct walk *walk, u64 offset)
{
    return (u16)(scratch_u64(walk, offset) >> (offset & 6) * 8);
}

INLINE u8 scratch_u8(const struct walk *walk, u64 offset)
{
    return (u8)(scratch_u64(walk, offset) >> (offset & 7) * 8);
}

/* At any offset in the first half. */
INLINE u64 scratch_unaligned_u64(const struct walk *walk, u64 offset)
{
    typedef u64 unaligned __attribute__((aligned(1), may_alias));
    OPAQUE(offset);
    return *(const unaligned *)((const u8 *)walk->scratch + offset % (WALK_SCRATCH_BYTES / 2));
}

INLINE bool walk_read_scratch(struct walk *walk, u64 size, u64 address)
{
    OPAQUE(size);
    return size <= WALK_SCRATCH_BYTES && walk_read(walk->scratch, (u32)size, address);
}

/* Moves the cursor to a caller, of which only these three registers are known. */
INLINE void walk_move_to(struct walk *walk, u64 return_address, u64 sp, u64 fp)
{
    walk->cursor.pc = return_address;
    walk->cursor.registers[REGISTER_SP] = sp;
    walk->cursor.registers[REGISTER_FP] = fp;
    walk->cursor.known = 1U << REGISTER_SP | 1U << REGISTER_FP;
    walk->cursor.interrupted = false;
}
