/* Runs an entry's call-frame instructions. */
#pragma once

#include "native/unwind/fde_index.h"

/* Adds the rules for `range`, which the entry covers. */
void cfi_program_add_rules(const struct fde *entry, struct extent range, struct rule_list *list);
