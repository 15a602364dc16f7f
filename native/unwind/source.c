#include "native/unwind/source.h"

static bool same_effect(union unwind_rule a, union unwind_rule b)
{
    a.start = b.start = 0;
    return a.bits == b.bits;
}

void rule_list_add(struct rule_list *list, u64 address, union unwind_rule rule)
{
    u64 start = address - list->origin;
    if (start >= CHUNK_BYTES)
        return;
    rule.start = start;
    while (list->count && list->rules[list->count - 1].start >= start)
        list->count--;
    if (list->count == 0 || !same_effect(list->rules[list->count - 1], rule))
        list->rules[list->count++] = rule;
}

void rule_list_add_within(struct rule_list *list, struct extent wanted, struct extent code,
                          union unwind_rule rule)
{
    code = overlap(code, wanted);
    if (code.start < code.end)
        rule_list_add(list, code.start, rule);
}
