/* Unwind rules from DWARF call-frame information: .eh_frame, then .debug_frame. */
#pragma once

#include "native/unwind/source.h"

/* Whether an entry covers `address`. Sets *ret to its range, or else to that of the gap. */
bool cfi_find_function(struct module *module, u64 address, struct extent *ret);

/* The same for the start of `range`, and adds the rules for as much of it as the entry covers. */
bool cfi_add_rules(struct module *module, struct extent range, struct rule_list *list,
                   struct extent *ret);
