/*
 * Sweeps the code in address order. Wherever the rule may change, a look ahead to a return gives
 * the new one. In code that never returns, the rule is carried on from the function's prologue
 * instead. What neither tells is left to the frame pointer.
 */
#include "native/unwind/inferred.h"

#include "native/unwind/lookahead.h"

/* Decoding that starts in mid-instruction falls into step within a few instructions. */
#define SHORT_RUN_UP 96
/* How far back the prologue of a function that never returns may lie. */
#define LONG_RUN_UP (8 * KIB)
#define PADDING_MAX 64
#define FUNCTION_ALIGNMENT 16
#define CLONE_INSTRUCTIONS_MAX 6

static const union unwind_rule entry_rule = {
    .kind = RULE_OFFSET,
    .base = REGISTER_SP,
    .offset = WORD_BYTES,
};

struct sweep {
    struct lookahead *lookahead;
    u64 program_entry;
    union unwind_rule rule;      /* at the current instruction */
    union unwind_rule body_rule; /* at the latest jump within a function that has a frame */
    u64 body_end;                /* that function reaches at least this far */
    u64 thread_start;            /* up to here, a new thread runs the same code as its maker */
    bool after_padding;
};

static bool clears_fp(const struct instruction *instruction)
{
    return instruction->effect == EFFECT_ZERO && instruction->to == TRACKED_FP;
}

static s64 slot_after(s64 slot, enum tracked which, union unwind_rule rule,
                      const struct instruction *instruction)
{
    if (slot != SLOT_UNCHANGED)
        return slot;
    if (instruction->effect == EFFECT_PUSH && instruction->from == which &&
        rule.base == REGISTER_SP)
        return slot_at(-(s64)rule.offset - (s64)WORD_BYTES);
    return instruction_writes(instruction, which) ? SLOT_LOST : SLOT_UNCHANGED;
}

/* The rule after an instruction of a prologue or a body, given the rule before it. */
static union unwind_rule carry_over(union unwind_rule rule, const struct instruction *instruction)
{
    if (rule.kind != RULE_OFFSET)
        return rule;
    /* Only the code that starts a program or a thread may clear a frame pointer that is not saved.
     */
    if (clears_fp(instruction) && rule.bits == entry_rule.bits)
        return rule_of_kind(RULE_ROOT);

    u64 base = rule.base;
    s64 offset = rule.offset;
    bool from_sp = instruction->effect == EFFECT_SET && instruction->from == TRACKED_SP;
    if (base != REGISTER_SP) {
        if (instruction->effect == EFFECT_LEAVE ||
            instruction_writes(instruction, base == REGISTER_FP ? TRACKED_FP : TRACKED_BX))
            return rule_of_kind(RULE_NONE);
    } else if (instruction->effect == EFFECT_PUSH || instruction->effect == EFFECT_POP) {
        offset += instruction->effect == EFFECT_PUSH ? (s64)WORD_BYTES : -(s64)WORD_BYTES;
    } else if (from_sp && instruction->to == TRACKED_SP) {
        offset -= instruction->offset;
    } else if (from_sp && instruction->to == TRACKED_FP && offset == 2 * WORD_BYTES &&
               instruction->offset == 0) {
        base = REGISTER_FP;
    } else if (instruction->effect == EFFECT_LEAVE || instruction_writes(instruction, TRACKED_SP)) {
        return rule_of_kind(RULE_NONE);
    }
    if (offset <= (s64)WORD_BYTES)
        return offset == WORD_BYTES ? entry_rule : rule_of_kind(RULE_NONE);
    union unwind_rule next = rule_with_offset(RULE_OFFSET, base, offset);
    next.fp_slot = slot_after(rule.fp_slot, TRACKED_FP, rule, instruction);
    next.bx_slot = slot_after(rule.bx_slot, TRACKED_BX, rule, instruction);
    return next;
}

/* A jump from a function that has a frame is no tail call, so it stays in the function. */
static void note_jump(struct sweep *sweep, u64 address, const struct instruction *instruction)
{
    if (sweep->rule.kind != RULE_OFFSET || sweep->rule.bits == entry_rule.bits)
        return;
    u64 target = instruction->flow == FLOW_COMPUTED_JUMP ? address + instruction->length
                                                         : instruction->target;
    if (instruction->flow != FLOW_CALL && target > address && target - address < LONG_RUN_UP) {
        sweep->body_rule = sweep->rule;
        sweep->body_end = GREATER(sweep->body_end, target);
    }
}

static bool starts_function(const struct sweep *sweep, u64 address)
{
    /* Functions are aligned, and a body seldom starts with a push where a jump lands. */
    return (address % FUNCTION_ALIGNMENT == 0 && sweep->after_padding &&
            lookahead_decode(sweep->lookahead, address).effect == EFFECT_PUSH) ||
           lookahead_is_prologue(sweep->lookahead, address);
}

/* The rule at `address`, which follows `previous`. */
static union unwind_rule next_rule(const struct sweep *sweep, const struct instruction *previous,
                                   u64 address)
{
    if (address == sweep->program_entry)
        return rule_of_kind(RULE_ROOT);
    bool may_start_function = previous->flow == FLOW_CALL || !falls_through(previous);
    bool worth_retrying = previous->flow == FLOW_BRANCH && sweep->rule.kind == RULE_NONE;
    union unwind_rule carried = carry_over(sweep->rule, previous);
    if (!may_start_function && !worth_retrying &&
        (previous->effect == EFFECT_NONE || carried.kind == RULE_ROOT))
        return carried;

    union unwind_rule found = lookahead_rule(sweep->lookahead, address);
    if (found.kind != RULE_NONE)
        return found;
    if (may_start_function && starts_function(sweep, address))
        return entry_rule;
    if (falls_through(previous))
        return carried;
    return address <= sweep->body_end ? sweep->body_rule : rule_of_kind(RULE_NONE);
}

/* If the system call at `address` makes a thread: where that one branches off to. Else 0. */
static u64 find_thread_start(const struct sweep *sweep, u64 address)
{
    u64 not_taken = 0, taken = 0; /* of the latest branch */
    for (int i = 0; i < CLONE_INSTRUCTIONS_MAX; i++) {
        struct instruction instruction = lookahead_decode(sweep->lookahead, address);
        if (instruction.effect != EFFECT_NONE)
            return clears_fp(&instruction) && (address == not_taken || address == taken) ? address
                                                                                         : 0;
        address += instruction.length;
        if (instruction.flow == FLOW_BRANCH) {
            not_taken = address;
            taken = instruction.target;
        }
    }
    return 0;
}

static union unwind_rule rule_to_store(const struct sweep *sweep, u64 address)
{
    union unwind_rule rule = sweep->rule;
    if (rule.bits == entry_rule.bits && address <= sweep->thread_start)
        rule.kind = RULE_CLONE;
    return rule.kind == RULE_NONE ? rule_of_kind(RULE_FRAME_POINTER) : rule;
}

/* Says whether every instruction got an exact rule. */
static bool run_sweep(struct sweep sweep, u64 address, struct extent range, struct rule_list *list)
{
    bool exact = true;
    struct instruction previous = {.flow = FLOW_STOP};
    while (address < range.end) {
        struct instruction instruction = lookahead_decode(sweep.lookahead, address);
        struct extent code = {address, address + instruction.length};
        bool idle = instruction.flow == FLOW_PADDING || instruction.flow == FLOW_STOP;
        if (!idle || (previous.flow != FLOW_CALL && falls_through(&previous))) {
            sweep.rule = next_rule(&sweep, &previous, address);
            note_jump(&sweep, address, &instruction);
            exact = exact && (sweep.rule.kind != RULE_NONE || address < range.start);
            previous = instruction;
        } else if (instruction.flow == FLOW_STOP) {
            previous = instruction;
        }
        rule_list_add_within(list, range, code, rule_to_store(&sweep, address));
        if (instruction.is_system_call)
            sweep.thread_start = find_thread_start(&sweep, address);
        sweep.after_padding = idle;
        address = code.end;
    }
    return exact;
}

/* Most gaps between tables are the padding between two functions, which nothing runs. */
static bool is_padding(const struct module *module, u64 start, u64 end)
{
    if (end - start > PADDING_MAX)
        return false;
    while (start < end) {
        struct instruction instruction = instruction_at(module, start);
        if (instruction.flow != FLOW_PADDING && instruction.flow != FLOW_STOP)
            return false;
        start += instruction.length;
    }
    return true;
}

void inferred_add_rules(struct module *module, struct extent range, u64 gap_start,
                        struct rule_list *list)
{
    if (is_padding(module, gap_start, range.end))
        return;
    AUTO(lookahead) *lookahead = lookahead_new(module);
    struct sweep sweep = {
        .lookahead = lookahead,
        .program_entry = span_u64(module_image(module), offsetof(Elf64_Ehdr, e_entry)),
    };
    u64 room = range.start - LESSER(gap_start, range.start);
    if (!run_sweep(sweep, range.start - LESSER(room, SHORT_RUN_UP), range, list) &&
        room > SHORT_RUN_UP)
        (void)run_sweep(sweep, range.start - LESSER(room, LONG_RUN_UP), range, list);
}
