/* The stubs through which a module calls imported functions. They have no symbols. */
#pragma once

#include "native/module.h"

/* Whether `address` is in a stub. *ret is what it calls: all zeroes if that is not known. */
bool plt_find_stub(struct module *module, u64 address, struct module_import *ret);
