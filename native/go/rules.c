/*
 * Go's table gives the size of the frame at each instruction, and a frame keeps the caller's frame
 * pointer just below the return address. The exceptions are in the runtime's assembly, which moves
 * between a goroutine's stack and its thread's.
 */
#include "native/go/rules.h"

#include "native/unwind/instruction.h"

#define SAVED_FP_SLOT (-2)
#define SWITCHER_BYTES_MAX (64 * KIB)

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names != nullptr;
}

#define IS_ONE_OF(name, ...) is_one_of(name, (const char *const[]){__VA_ARGS__, nullptr})

/* Past mcall and morestack, the goroutine may already be running on another thread. */
static bool is_root(const char *name)
{
    return IS_ONE_OF(name, "runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall",
                     "runtime.morestack", "runtime.gogo", "gogo", "_rt0_amd64", "_rt0_amd64_linux");
}

static bool switches_stacks(const struct go_function *function)
{
    /* Go 1.16 has no flag for it. */
    return function->writes_sp ||
           IS_ONE_OF(function->name, "runtime.systemstack", "runtime.asmcgocall",
                     "runtime.cgocallback", "runtime.nanotime1", "runtime.walltime1",
                     "runtime.clone");
}

static union unwind_rule frame_rule(enum rule_kind kind, s64 offset, bool fp_is_saved)
{
    union unwind_rule rule = rule_with_offset(kind, REGISTER_SP, offset);
    rule.fp_slot = fp_is_saved ? SAVED_FP_SLOT : SLOT_UNCHANGED;
    rule.bx_slot = SLOT_LOST;
    return rule;
}

static union unwind_rule rule_for_size(s32 frame_size, bool fp_is_saved)
{
    if (frame_size < 0)
        return rule_of_kind(RULE_NONE);
    return frame_rule(RULE_OFFSET, (s64)frame_size + (s64)WORD_BYTES,
                      fp_is_saved && frame_size > 0);
}

/* Up to Go 1.20, a prologue makes the frame first, and then saves the frame pointer in it. */
static u64 length_of_fp_save(const struct go_function *function, u64 address)
{
    struct span code = module_span(function->table->module, address);
    if (span_starts_with(code, "\x48\x89\x6c\x24", 4))
        return 5;
    return span_starts_with(code, "\x48\x89\xac\x24", 4) ? 8 : 0;
}

static void add_plain_rules(const struct go_function *function, struct extent wanted,
                            struct rule_list *list)
{
    bool injected = strcmp(function->name, "runtime.asyncPreempt") == 0;
    struct go_values sizes = go_values_begin(function, function->frame_sizes);
    for (s32 before = 0; go_values_next(&sizes) && sizes.code.start < wanted.end;
         before = sizes.value) {
        struct extent code = sizes.code;
        u64 saved_from = code.start + (before == 0 ? length_of_fp_save(function, code.start) : 0);
        union unwind_rule rule = rule_for_size(sizes.value, true);
        if (injected && rule.kind == RULE_OFFSET)
            rule.kind = RULE_INJECTED;
        rule_list_add_within(list, wanted, (struct extent){code.start, saved_from},
                             rule_for_size(sizes.value, false));
        rule_list_add_within(list, wanted, (struct extent){saved_from, code.end}, rule);
    }
}

/* The `size`-byte operand that lies `distance` bytes from the start of `pattern`, or -1. */
static s64 operand_near(struct span code, const char *pattern, s64 distance, size_t size)
{
    const u8 *found = code.size ? memmem(code.bytes, code.size, pattern, strlen(pattern)) : nullptr;
    return found ? (s64)span_number(code, (u64)(found - code.bytes + distance), size) : -1;
}

/* How to leave a function while it is on another stack, and at its call from there. */
struct switched_rules {
    union unwind_rule usual;
    union unwind_rule from_call;
};

static struct switched_rules switched_rules(const struct go_function *function, bool has_frame)
{
    struct span code = span_part(module_span(function->table->module, function->code.start), 0,
                                 function->code.end - function->code.start);
    union unwind_rule usual = rule_of_kind(RULE_FRAME_POINTER);
    if (strcmp(function->name, "runtime.clone") == 0)
        usual = rule_of_kind(RULE_ROOT);
    if (strcmp(function->name, "runtime.systemstack") == 0 && !has_frame) {
        /* cmp %rax, curg(%rbx) */
        s64 current = operand_near(code, "\x48\x3b\x83", 3, sizeof(u32));
        if (current > 0)
            usual = frame_rule(RULE_GO_SYSTEM_STACK, current, false);
    }
    struct switched_rules rules = {usual, usual};
    if (strcmp(function->name, "runtime.asmcgocall") == 0) {
        /* mov %rdi, goroutine(%rsp); mov 8(%rdi), %rdi */
        s64 goroutine = operand_near(code, "\x48\x8b\x7f\x08", -1, sizeof(u8));
        if (goroutine > 0)
            rules.from_call = frame_rule(RULE_GO_C_CALL, goroutine - (s64)WORD_BYTES, has_frame);
        /* Until the call, the old stack pointer is in rdx. */
        if (!has_frame)
            rules.usual = rule_with_offset(RULE_OFFSET, REGISTER_DX, WORD_BYTES);
    }
    return rules;
}

enum stack_state {
    ON_OWN_STACK,
    SWITCHED,
    CALLING, /* from the other stack, until the stack pointer is next written */
    LEAVING,
};

static enum stack_state state_after(enum stack_state state, const struct instruction *instruction,
                                    bool has_frame)
{
    if (!falls_through(instruction) && (state == LEAVING || !has_frame))
        return has_frame ? SWITCHED : ON_OWN_STACK;
    /* Once the frame pointer is restored, the stack pointer has been too. */
    if (has_frame && state != ON_OWN_STACK && instruction_writes(instruction, TRACKED_FP) &&
        (instruction->effect == EFFECT_POP || instruction->from == TRACKED_SP))
        return LEAVING;
    if (!instruction_writes(instruction, TRACKED_SP) || state == LEAVING)
        return state;
    bool counted = instruction->effect == EFFECT_SET && instruction->from == TRACKED_SP;
    if (counted && has_frame)
        return state;
    return state == CALLING ? LEAVING : SWITCHED;
}

static void add_switcher_rules(const struct go_function *function, struct extent wanted,
                               struct rule_list *list)
{
    const struct module *module = function->table->module;
    bool has_frame = false;
    struct go_values sizes = go_values_begin(function, function->frame_sizes);
    while (!has_frame && go_values_next(&sizes) && sizes.code.start < function->code.end)
        has_frame = sizes.value > 0;
    struct switched_rules rules = switched_rules(function, has_frame);

    enum stack_state state = ON_OWN_STACK;
    bool has_cloned = false;
    sizes = go_values_begin(function, function->frame_sizes);
    for (u64 address = function->code.start; address < wanted.end;) {
        while (address >= sizes.code.end)
            if (!go_values_next(&sizes))
                return;
        struct instruction instruction = instruction_at(module, address);
        if (state == SWITCHED && instruction.flow == FLOW_CALL &&
            rules.from_call.kind == RULE_GO_C_CALL)
            state = CALLING;
        union unwind_rule rule = state == CALLING ? rules.from_call : rules.usual;
        if (state == ON_OWN_STACK || state == LEAVING || instruction.flow == FLOW_RETURN ||
            (has_frame && sizes.value == 0))
            rule = rule_for_size(sizes.value, length_of_fp_save(function, address) == 0);
        if (has_cloned && rule.kind == RULE_OFFSET)
            rule.kind = RULE_CLONE;
        has_cloned |= instruction.is_system_call && strcmp(function->name, "runtime.clone") == 0;
        struct extent code = {address, address + instruction.length};
        rule_list_add_within(list, wanted, code, rule);
        state = state_after(state, &instruction, has_frame);
        address = code.end;
    }
}

void go_add_rules(const struct go_function *function, struct extent wanted, struct rule_list *list)
{
    wanted = overlap(wanted, function->code);
    rule_list_add(list, wanted.start,
                  rule_of_kind(is_root(function->name) ? RULE_ROOT : RULE_NONE));
    if (is_root(function->name))
        return;
    if (switches_stacks(function) && wanted.end - function->code.start < SWITCHER_BYTES_MAX)
        add_switcher_rules(function, wanted, list);
    else
        add_plain_rules(function, wanted, list);
}
