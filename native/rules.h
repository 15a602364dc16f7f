/* Makes unwind rules from whatever a module offers. */
#pragma once

#include "native/module.h"
#include "native/rule.h"

/*
 * Fills `rules` for the `chunk`th CHUNK_BYTES of the file, and returns how many there are: at
 * least one, in rising order of `start`, the first starting at 0.
 */
size_t rules_for_chunk(struct module *module, u64 chunk, union unwind_rule rules[CHUNK_BYTES]);
