/* What the sources of unwind rules share. */
#pragma once

#include "native/module.h"
#include "native/rule.h"

/* The rules of a chunk as they are made, in rising order of address. */
struct rule_list {
    union unwind_rule *rules;
    size_t count;
    u64 origin; /* the address that the chunk's first byte would have in the current segment */
};

struct extent {
    u64 start;
    u64 end;
};

/* Makes `rule` hold from `address` on, in place of any rules from there. */
void rule_list_add(struct rule_list *list, u64 address, union unwind_rule rule);

/* Adds a rule for `code`, if any of that is `wanted`. */
void rule_list_add_within(struct rule_list *list, struct extent wanted, struct extent code,
                          union unwind_rule rule);

static inline struct extent overlap(struct extent a, struct extent b)
{
    return (struct extent){GREATER(a.start, b.start), LESSER(a.end, b.end)};
}

static inline union unwind_rule rule_of_kind(enum rule_kind kind)
{
    return (union unwind_rule){.kind = kind};
}

/* A rule with CFA = base + offset, or RULE_NONE if the offset does not fit in one. */
static inline union unwind_rule rule_with_offset(enum rule_kind kind, u64 base, s64 offset)
{
    union unwind_rule rule = {.kind = kind, .base = base, .offset = offset};
    return base < REGISTER_COUNT && rule.offset == offset ? rule : rule_of_kind(RULE_NONE);
}

/* The slot of a register that is saved this many bytes from the CFA. */
static inline s64 slot_at(s64 bytes)
{
    s64 slot = bytes / (s64)WORD_BYTES;
    bool fits = bytes % (s64)WORD_BYTES == 0 && slot > SLOT_LOST && slot < SLOT_AT_FP && slot != 0;
    return fits ? slot : SLOT_LOST;
}
