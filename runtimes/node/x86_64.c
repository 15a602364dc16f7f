#include <Zydis/Zydis.h>

#include "runtimes/node/accessors.h"

#define ACCESSOR_INSTRUCTIONS_MAX 16

static u64 *register_in(u64 *registers, ZydisRegister which)
{
    return &registers[ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, which)];
}

struct accessor_result node_run_accessor(const struct target *target,
                                         const struct loaded_module *binary, const char *name)
{
    struct module_symbol symbol;
    struct accessor_result result = {};
    if (module_find_export(binary->module, name, &symbol) < 0)
        return result;
    ZydisDecoder decoder;
    (void)ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    u64 registers[ZYDIS_REGISTER_MAX_VALUE + 1] = {};

    for (u32 i = 0; i < ACCESSOR_INSTRUCTIONS_MAX; i++) {
        ZydisDecodedInstruction decoded;
        ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
        struct span code = module_span(binary->module, symbol.address);
        if (ZYAN_FAILED(
                ZydisDecoderDecodeFull(&decoder, code.bytes, code.size, &decoded, operands)))
            break;
        symbol.address += decoded.length;
        if (decoded.mnemonic == ZYDIS_MNEMONIC_RET) {
            result.value = registers[ZYDIS_REGISTER_RAX];
            return result;
        }
        if ((decoded.mnemonic != ZYDIS_MNEMONIC_MOV && decoded.mnemonic != ZYDIS_MNEMONIC_LEA) ||
            operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;

        const ZydisDecodedOperand *from = &operands[1];
        u64 value = from->imm.value.u;
        if (from->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            value = *register_in(registers, from->reg.value);
        } else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            value =
                (u64)from->mem.disp.value +
                *register_in(registers, from->mem.index) * from->mem.scale +
                (from->mem.base == ZYDIS_REGISTER_RIP ? symbol.address + binary->bias
                                                      : *register_in(registers, from->mem.base));
            if (decoded.mnemonic == ZYDIS_MNEMONIC_MOV) {
                result.last_loaded = value;
                value = memory_word(&target->memory, value);
            }
        }
        *register_in(registers, operands[0].reg.value) = operands[0].size < 64 ? (u32)value : value;
    }
    return (struct accessor_result){};
}
