/*
 * However the compiler and the linker have arranged it, an accessor adds up the same parts: at most
 * one slot of the GOT, which its relocation explains, and some constant displacements.
 */
#include <Zydis/Zydis.h>
#include <errno.h>

#include "native/accessor.h"

#define ACCESSOR_INSTRUCTIONS_MAX 24
#define STACK_GUARD_OFFSET 0x28

struct accessor {
    u64 first_address; /* the first that it names relative to itself, other than to call it */
    s64 displacement;
    bool uses_thread_pointer;
};

static void add_operand(struct accessor *accessor, const ZydisDecodedOperandMem *operand, u64 next)
{
    if (operand->base == ZYDIS_REGISTER_RIP) {
        if (!accessor->first_address)
            accessor->first_address = next + (u64)operand->disp.value;
    } else if (operand->segment == ZYDIS_REGISTER_FS) {
        bool is_guard = !operand->base && operand->disp.value == STACK_GUARD_OFFSET;
        accessor->uses_thread_pointer |= !is_guard;
        accessor->displacement += is_guard ? 0 : operand->disp.value;
    } else if (operand->segment != ZYDIS_REGISTER_SS) {
        accessor->displacement += operand->disp.value;
    }
}

static int decode(struct module *module, const char *function, struct accessor *ret)
{
    struct module_symbol symbol;
    if (module_find_export(module, function, &symbol) < 0)
        return -ENOENT;
    ZydisDecoder decoder;
    (void)ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    *ret = (struct accessor){};
    for (u64 at = symbol.address, i = 0; i < ACCESSOR_INSTRUCTIONS_MAX; i++) {
        struct span code = module_span(module, at);
        ZydisDecodedInstruction decoded;
        ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
        if (ZYAN_FAILED(
                ZydisDecoderDecodeFull(&decoder, code.bytes, code.size, &decoded, operands)))
            break;
        at += decoded.length;
        if (decoded.mnemonic == ZYDIS_MNEMONIC_RET)
            return 0;
        if (decoded.meta.category == ZYDIS_CATEGORY_UNCOND_BR)
            break;
        if (decoded.mnemonic == ZYDIS_MNEMONIC_CALL || decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
            decoded.operand_count_visible != 2)
            continue;
        if (operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY)
            add_operand(ret, &operands[1].mem, at);
        else if (operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                 operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                 operands[0].reg.value == ZYDIS_REGISTER_RAX)
            ret->displacement += operands[1].imm.value.s;
    }
    return -ENOEXEC;
}

int accessor_global(struct module *module, const char *function, u64 *ret)
{
    struct accessor accessor;
    int r = decode(module, function, &accessor);
    if (r < 0)
        return r;
    if (!accessor.first_address || accessor.displacement || accessor.uses_thread_pointer)
        return -ENOEXEC;
    *ret = accessor.first_address;
    return 0;
}

static u32 relocation_at(const struct module *module, u64 address)
{
    Elf64_Rela entry;
    struct span table = module_relocations(module);
    for (u64 at = 0; span_read(table, at, &entry, sizeof(entry)); at += sizeof(entry))
        if (entry.r_offset == address)
            return ELF64_R_TYPE(entry.r_info);
    return R_X86_64_NONE;
}

int accessor_thread_local(struct module *module, const char *function,
                          const struct process_memory *memory, u64 bias,
                          struct thread_local_place *ret)
{
    struct accessor accessor;
    int r = decode(module, function, &accessor);
    if (r < 0)
        return r;
    if (!accessor.first_address) {
        *ret = (struct thread_local_place){.offset = accessor.displacement};
        return accessor.uses_thread_pointer && ret->offset < 0 ? 0 : -ENOEXEC;
    }

    u64 first = memory_word(memory, accessor.first_address + bias);
    u64 second = memory_word(memory, accessor.first_address + bias + WORD_BYTES);
    switch (relocation_at(module, accessor.first_address)) {
    case R_X86_64_TPOFF64:
        *ret = (struct thread_local_place){.offset = (s64)first};
        break;
    case R_X86_64_DTPMOD64:
        *ret = (struct thread_local_place){.module = first, .offset = (s64)second};
        break;
    default:
        /* A descriptor, whose relocation is among the PLT's: an offset, or the address of a pair.
         */
        if (!accessor.uses_thread_pointer)
            return -ENOEXEC;
        *ret = (struct thread_local_place){.offset = (s64)second};
        if (ret->offset > 0)
            *ret = (struct thread_local_place){memory_word(memory, second),
                                               (s64)memory_word(memory, second + WORD_BYTES)};
    }
    if (!ret->module && ret->offset >= 0)
        return -EAGAIN;
    ret->offset += accessor.displacement;
    return 0;
}
