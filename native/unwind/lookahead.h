/* Finds a frame's rule with no tables, from what its code is still going to do. */
#pragma once

#include "native/unwind/instruction.h"
#include "native/unwind/source.h"

struct lookahead;

struct lookahead *lookahead_new(const struct module *module);
void lookahead_free(struct lookahead *lookahead);
DEFINE_AUTO(lookahead)

/* instruction_at(), remembered. */
struct instruction lookahead_decode(struct lookahead *lookahead, u64 address);

/* The rule at `address`, or RULE_NONE if no path from there to a return tells it. */
union unwind_rule lookahead_rule(struct lookahead *lookahead, u64 address);

/* Whether the code at `address` aligns the stack for its first call as only a prologue would. */
bool lookahead_is_prologue(struct lookahead *lookahead, u64 address);
