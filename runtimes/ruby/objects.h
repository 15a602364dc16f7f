/* Reads Ruby's objects out of a process. Texts are the caller's to free, and NULL on any fault. */
#pragma once

#include "runtimes/runtime.h"

char *ruby_string(const struct target *target, u64 object);

/* 0 if there is no such array or item. */
u64 ruby_array_item(const struct target *target, u64 array, u64 index);

char *ruby_id_name(const struct target *target, u64 id);

/* What precedes the name of this class's methods: `Cart#` or `Cart.`. NULL if it has no name. */
char *ruby_owner_prefix(const struct target *target, u64 owner);
