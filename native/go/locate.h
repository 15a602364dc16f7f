/* Finds the table in a Go module, whether it has section headers and symbols or not. */
#pragma once

#include "native/go/table.h"

bool go_locate_table(const struct module *module, struct go_table *ret);
