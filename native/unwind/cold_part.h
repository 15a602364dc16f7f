/* GCC moves a function's unlikely code to a part of its own, which has no name once stripped. */
#pragma once

#include "native/module.h"

bool cold_part_find(struct module *module, struct module_symbol function,
                    struct module_symbol *ret);
