#pragma once

#include "native/go/table.h"

/* Adds the rules for the part of `function` that is `wanted`. */
void go_add_rules(const struct go_function *function, struct extent wanted, struct rule_list *list);
