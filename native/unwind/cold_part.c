#include "native/unwind/cold_part.h"

#include "native/unwind/cfi.h"
#include "native/unwind/instruction.h"

#define FUNCTION_CODE_MAX MIB

bool cold_part_find(struct module *module, struct module_symbol function, struct module_symbol *ret)
{
    /* A plain jump out of the function may be a tail call, but GCC makes no conditional ones. */
    for (u64 at = 0; at < LESSER(function.size, FUNCTION_CODE_MAX);) {
        struct instruction instruction = instruction_at(module, function.address + at);
        struct extent part;
        if (instruction.flow == FLOW_BRANCH &&
            instruction.target - function.address >= function.size &&
            cfi_find_function(module, instruction.target, &part)) {
            *ret = (struct module_symbol){.address = part.start, .size = part.end - part.start};
            return true;
        }
        at += instruction.length;
    }
    return false;
}
