/* Unwind rules for code that has no tables, from its instructions. */
#pragma once

#include "native/unwind/source.h"

/* Adds the rules for `range`. Code without tables starts at `gap_start`, perhaps long before. */
void inferred_add_rules(struct module *module, struct extent range, u64 gap_start,
                        struct rule_list *list);
