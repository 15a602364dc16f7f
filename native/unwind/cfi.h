/* Unwind rules from DWARF call-frame information: .eh_frame, then .debug_frame. */
#pragma once

#include "native/unwind/source.h"

/* Whether an entry covers `address`. Sets *ret to its range, or else to that of the gap. */
bool cfi_find_function(struct module *module, u64 address, struct extent *ret);

/* Adds the rules for `range`, which one entry covers. */
void cfi_add_rules(struct module *module, struct extent range, struct rule_list *list);
