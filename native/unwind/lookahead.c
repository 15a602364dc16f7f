/*
 * Runs the code on paper, with each tracked register as a value relative to the registers at the
 * start. At a return, the stack pointer tells the CFA, and where fp and bx were loaded from tells
 * their slots. Any one path will do, since compilers keep all of them consistent. The trap is a
 * call that never returns, behind which lies some other function.
 *
 * Most of a function leaves the stack alone. So a rule that is found is noted all along the stretch
 * of its path that did so, and a later search ends where it meets such a note.
 */
#include "native/unwind/lookahead.h"

#include "native/base/memory.h"

#define CACHED 4096
#define PATHS_MAX 64
#define SEARCH_STEPS_MAX 4096
/* For all the searches of one stretch of code, which may be hostile or not code at all. */
#define TOTAL_STEPS_MAX (512 * KIB)
#define CALLEES_MAX 2
#define STACK_ALIGNMENT 16

struct value {
    enum tracked base; /* as it was at the start; UNTRACKED if the value is not known */
    bool loaded;       /* the word at base + offset, not the sum */
    s64 offset;
};

static const struct value unknown = {.base = UNTRACKED};

struct path {
    u64 address;
    struct value registers[UNTRACKED + 1];
    struct {
        struct value where;
        struct value what;
    } saved[UNTRACKED];      /* the first store of each register */
    struct value sp_at_call; /* the shallowest call */
    u64 callee;
    bool just_pushed;
    bool has_moved; /* it has changed sp or stored a register, and so left the first stretch */
    u8 written;     /* a bit for each register that the first stretch wrote */
    u64 stretch_end;
};

struct cached {
    u64 address;
    u32 visited_by;
    s32 came_from; /* in that search, relative to `address` */
    union unwind_rule rule;
    struct instruction instruction;
};

struct lookahead {
    const struct module *module;
    u32 searches;
    u32 steps;
    struct cached cache[CACHED];
};

struct lookahead *lookahead_new(const struct module *module)
{
    struct lookahead *lookahead = NEW(struct lookahead);
    lookahead->module = module;
    return lookahead;
}

void lookahead_free(struct lookahead *lookahead)
{
    free(lookahead);
}

static struct cached *decode(struct lookahead *lookahead, u64 address)
{
    struct cached *cached = &lookahead->cache[address % CACHED];
    if (cached->address != address || cached->instruction.length == 0)
        *cached =
            (struct cached){address, .instruction = instruction_at(lookahead->module, address)};
    return cached;
}

struct instruction lookahead_decode(struct lookahead *lookahead, u64 address)
{
    return decode(lookahead, address)->instruction;
}

static struct value plus(struct value value, s64 offset)
{
    return value.loaded || value.base == UNTRACKED
               ? unknown
               : (struct value){value.base, false, value.offset + offset};
}

static struct value load(const struct path *path, struct value where)
{
    if (where.base == UNTRACKED)
        return unknown;
    for (size_t i = 0; i < UNTRACKED; i++)
        if (path->saved[i].where.base == where.base && path->saved[i].where.offset == where.offset)
            return path->saved[i].what;
    /* What lies below the stack pointer at the start has yet to be written. */
    where.loaded = true;
    return where.base == TRACKED_SP && where.offset < 0 ? unknown : where;
}

static void store(struct path *path, struct value where, enum tracked which)
{
    if (which != UNTRACKED && path->saved[which].where.base == UNTRACKED) {
        path->saved[which].where = where;
        path->saved[which].what = path->registers[which];
    }
}

static void pop(struct path *path, enum tracked to)
{
    struct value top = load(path, plus(path->registers[TRACKED_SP], 0));
    path->registers[TRACKED_SP] = plus(path->registers[TRACKED_SP], WORD_BYTES);
    path->registers[to] = top;
}

static void apply_effect(struct path *path, const struct instruction *instruction)
{
    struct value *registers = path->registers;
    struct value source = plus(registers[instruction->from], instruction->offset);
    switch (instruction->effect) {
    case EFFECT_NONE:
        break;
    case EFFECT_PUSH:
        registers[TRACKED_SP] = plus(registers[TRACKED_SP], -(s64)WORD_BYTES);
        store(path, registers[TRACKED_SP], instruction->from);
        break;
    case EFFECT_POP:
        pop(path, instruction->to);
        break;
    case EFFECT_SET:
    case EFFECT_ZERO:
        registers[instruction->to] = source;
        break;
    case EFFECT_LOAD:
        registers[instruction->to] = load(path, source);
        break;
    case EFFECT_STORE:
        store(path, plus(registers[instruction->to], instruction->offset), instruction->from);
        break;
    case EFFECT_LEAVE:
        registers[TRACKED_SP] = registers[TRACKED_FP];
        pop(path, TRACKED_FP);
        break;
    }
    registers[UNTRACKED] = unknown;
    bool only_writes = instruction->effect == EFFECT_SET || instruction->effect == EFFECT_ZERO ||
                       instruction->effect == EFFECT_LOAD;
    path->has_moved |= !only_writes || instruction->to == TRACKED_SP;
    path->written |= path->has_moved ? 0 : 1U << instruction->to;
}

static void run(struct path *path, const struct instruction *instruction)
{
    if (!path->has_moved)
        path->stretch_end = path->address;
    if (instruction->effect != EFFECT_NONE)
        apply_effect(path, instruction);
    path->just_pushed = instruction->effect == EFFECT_PUSH;
    path->address += instruction->length;

    struct value sp = path->registers[TRACKED_SP];
    if (instruction->flow == FLOW_CALL &&
        (path->sp_at_call.base != sp.base || path->sp_at_call.offset <= sp.offset)) {
        path->sp_at_call = sp;
        path->callee = instruction->target;
    }
}

struct search {
    u32 id;
    u32 steps;
    bool takes_notes;
    size_t count;
    struct path paths[PATHS_MAX];
};

static void search_begin(struct lookahead *lookahead, struct search *search, u64 address)
{
    search->id = ++lookahead->searches;
    search->steps = 0;
    search->takes_notes = false;
    search->count = 1;
    search->paths[0] = (struct path){
        .address = address,
        .stretch_end = address,
        .registers = {{.base = TRACKED_SP}, {.base = TRACKED_FP}, {.base = TRACKED_BX}, unknown},
        .saved = {{.where = unknown}, {.where = unknown}, {.where = unknown}},
        .sp_at_call = unknown,
    };
}

/* Whether one end of the path's first stretch has this rule if the other has. */
static bool holds_along(const struct path *path, union unwind_rule rule)
{
    bool needs_fp = rule.base == REGISTER_FP || rule.fp_slot == SLOT_UNCHANGED;
    bool needs_bx = rule.base == REGISTER_BX || rule.bx_slot == SLOT_UNCHANGED;
    return rule.kind != RULE_NONE &&
           !(path->written & (needs_fp << TRACKED_FP | needs_bx << TRACKED_BX));
}

static bool meets_note(const struct path *path, const struct cached *cached)
{
    union unwind_rule rule = cached->rule;
    bool may_call = rule.base != REGISTER_SP || rule.offset % STACK_ALIGNMENT == 0;
    return !path->has_moved && holds_along(path, rule) &&
           (may_call || path->sp_at_call.base == UNTRACKED);
}

static void leave_notes(struct lookahead *lookahead, const struct search *search,
                        const struct path *path, union unwind_rule rule)
{
    u64 address = path->stretch_end;
    for (u32 i = 0; i < search->steps && holds_along(path, rule); i++) {
        struct cached *cached = &lookahead->cache[address % CACHED];
        if (cached->address != address || cached->visited_by != search->id)
            return;
        cached->rule = rule;
        if (!cached->came_from)
            return;
        address += (u64)cached->came_from;
    }
}

/* Follows paths, depth first, until one stands at an instruction of the `wanted` flow, or a note.
 */
static bool search_next(struct lookahead *lookahead, struct search *search, enum flow wanted,
                        struct path *ret)
{
    while (search->count && search->steps++ < SEARCH_STEPS_MAX &&
           lookahead->steps < TOTAL_STEPS_MAX) {
        lookahead->steps++;
        struct path *path = &search->paths[search->count - 1];
        struct cached *cached = decode(lookahead, path->address);
        const struct instruction *instruction = &cached->instruction;
        if (instruction->flow == wanted || (search->takes_notes && meets_note(path, cached))) {
            *ret = search->paths[--search->count];
            return true;
        }
        if (cached->visited_by == search->id || instruction->flow > FLOW_JUMP) {
            search->count--;
            continue;
        }
        cached->visited_by = search->id;
        cached->came_from = (s32)(path->stretch_end - path->address);
        run(path, instruction);
        if (instruction->flow == FLOW_BRANCH && search->count < PATHS_MAX) {
            /* Falling through goes first: it is the likely way, so it seldom leads to an abort. */
            search->paths[search->count++] = *path;
            path->address = instruction->target;
        } else if (instruction->flow == FLOW_JUMP) {
            path->address = instruction->target;
        }
    }
    return false;
}

static s64 slot_of(const struct path *path, enum tracked which, struct value cfa)
{
    struct value value = path->registers[which];
    if (!value.loaded)
        return value.base == which && value.offset == 0 ? SLOT_UNCHANGED : SLOT_LOST;
    return value.base == cfa.base ? slot_at(value.offset - cfa.offset) : SLOT_LOST;
}

static union unwind_rule rule_at_return(const struct path *path)
{
    static const u8 numbers[] = {REGISTER_SP, REGISTER_FP, REGISTER_BX, REGISTER_COUNT};
    struct value cfa = plus(path->registers[TRACKED_SP], WORD_BYTES);
    if (path->just_pushed || cfa.offset < (s64)WORD_BYTES)
        return rule_of_kind(RULE_NONE);
    union unwind_rule rule = rule_with_offset(RULE_OFFSET, numbers[cfa.base], cfa.offset);
    rule.fp_slot = slot_of(path, TRACKED_FP, cfa);
    rule.bx_slot = slot_of(path, TRACKED_BX, cfa);
    return rule;
}

/*
 * A caller aligns the stack first. A path that did not has run through a call that never returns,
 * unless the compiler knew that the callee needs no alignment.
 */
static bool calls_unaligned(const struct path *path)
{
    struct value sp = path->registers[TRACKED_SP];
    s64 depth = sp.offset + (s64)WORD_BYTES - path->sp_at_call.offset;
    return path->sp_at_call.base == sp.base && (depth <= 0 || depth % STACK_ALIGNMENT);
}

/* Whether a path through a whole function shows that it returns and needs no alignment. */
static bool is_leaf_like(struct lookahead *lookahead, const struct path *path,
                         union unwind_rule rule)
{
    return rule.offset == WORD_BYTES && !lookahead_decode(lookahead, path->address).imported &&
           (path->sp_at_call.base == UNTRACKED || calls_unaligned(path));
}

/* NOLINTNEXTLINE(misc-no-recursion): at most CALLEES_MAX deep */
static union unwind_rule find_rule(struct lookahead *lookahead, u64 address, int callees)
{
    struct search search;
    search_begin(lookahead, &search, address);
    search.takes_notes = callees == 0;
    for (struct path path; search_next(lookahead, &search, FLOW_RETURN, &path);) {
        const struct cached *last = decode(lookahead, path.address);
        bool is_noted = last->instruction.flow != FLOW_RETURN;
        union unwind_rule rule = is_noted ? last->rule : rule_at_return(&path);
        if (rule.kind == RULE_NONE || (callees && !is_leaf_like(lookahead, &path, rule)))
            continue;
        if (is_noted || !calls_unaligned(&path)) {
            if (search.takes_notes)
                leave_notes(lookahead, &search, &path, rule);
            return rule;
        }
        if (path.callee && callees < CALLEES_MAX &&
            find_rule(lookahead, path.callee, callees + 1).kind != RULE_NONE)
            return rule;
    }
    return rule_of_kind(RULE_NONE);
}

union unwind_rule lookahead_rule(struct lookahead *lookahead, u64 address)
{
    return find_rule(lookahead, address, 0);
}

bool lookahead_is_prologue(struct lookahead *lookahead, u64 address)
{
    struct search search;
    struct path path;
    search_begin(lookahead, &search, address);
    if (!search_next(lookahead, &search, FLOW_CALL, &path))
        return false;
    struct value sp = plus(path.registers[TRACKED_SP], -(s64)WORD_BYTES);
    return sp.base == TRACKED_SP && sp.offset < 0 && sp.offset % STACK_ALIGNMENT == 0;
}
