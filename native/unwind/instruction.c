#include "native/unwind/instruction.h"

#include <Zydis/Zydis.h>

#include "native/x86_64.h"

#define FORM_BITS 12
#define FORM_BYTES_MAX 7

/*
 * Decoding is dear, and most instructions differ only in numbers that rules have no use for. So
 * each is remembered by its bytes up to those. No such bytes begin another instruction's.
 */
struct form {
    u64 key;
    struct instruction instruction; /* less its target */
    u8 distance_size;               /* of the number that ends it and leads to its target */
};

static enum tracked tracked_register(ZydisRegister whole)
{
    switch (whole) {
    case ZYDIS_REGISTER_RSP:
        return TRACKED_SP;
    case ZYDIS_REGISTER_RBP:
        return TRACKED_FP;
    case ZYDIS_REGISTER_RBX:
        return TRACKED_BX;
    default:
        return UNTRACKED;
    }
}

static enum tracked whole_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? tracked_register(operand->reg.value)
                                                        : UNTRACKED;
}

static enum tracked memory_base(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.index == ZYDIS_REGISTER_NONE
               ? tracked_register(operand->mem.base)
               : UNTRACKED;
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *first)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return FLOW_PADDING;
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_JMP:
        if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return FLOW_JUMP;
        return first->type == ZYDIS_OPERAND_TYPE_MEMORY && first->mem.base == ZYDIS_REGISTER_RIP
                   ? FLOW_RETURN
                   : FLOW_COMPUTED_JUMP;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_STOP;
    default:
        return decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? FLOW_BRANCH : FLOW_NEXT;
    }
}

static struct instruction with_effect(enum effect effect, enum tracked to, enum tracked from,
                                      s64 offset)
{
    return (struct instruction){.effect = effect, .to = to, .from = from, .offset = (s32)offset};
}

/* An instruction that we do not model makes the tracked register that it writes unknown. */
static struct instruction other_effect(const ZydisDecodedInstruction *decoded,
                                       const ZydisDecodedOperand *operands)
{
    enum tracked to = UNTRACKED;
    for (size_t i = 0; i < decoded->operand_count; i++) {
        if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        enum tracked written = tracked_register(
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operands[i].reg.value));
        to = LESSER(to, written);
    }
    bool zeroes = decoded->mnemonic == ZYDIS_MNEMONIC_XOR &&
                  operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                  operands[0].reg.value == operands[1].reg.value;
    enum effect effect = zeroes ? EFFECT_ZERO : EFFECT_SET;
    return with_effect(to == UNTRACKED ? EFFECT_NONE : effect, to, UNTRACKED, 0);
}

static struct instruction effect_of(const ZydisDecodedInstruction *decoded,
                                    const ZydisDecodedOperand *operands)
{
    enum tracked first = whole_register(&operands[0]);
    const ZydisDecodedOperand *second = &operands[1];
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_RET:
        return with_effect(EFFECT_NONE, UNTRACKED, UNTRACKED, 0);
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        return with_effect(EFFECT_PUSH, UNTRACKED,
                           decoded->operand_count_visible ? first : UNTRACKED, 0);
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        return with_effect(EFFECT_POP, decoded->operand_count_visible ? first : UNTRACKED,
                           UNTRACKED, 0);
    case ZYDIS_MNEMONIC_LEAVE:
        return with_effect(EFFECT_LEAVE, UNTRACKED, UNTRACKED, 0);
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (first == UNTRACKED || second->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            break;
        return with_effect(EFFECT_SET, first, first,
                           decoded->mnemonic == ZYDIS_MNEMONIC_ADD ? second->imm.value.s
                                                                   : -second->imm.value.s);
    case ZYDIS_MNEMONIC_LEA:
        if (first == UNTRACKED)
            break;
        return with_effect(EFFECT_SET, first, memory_base(second), second->mem.disp.value);
    case ZYDIS_MNEMONIC_MOV:
        if (memory_base(&operands[0]) != UNTRACKED && whole_register(second) != UNTRACKED)
            return with_effect(EFFECT_STORE, memory_base(&operands[0]), whole_register(second),
                               operands[0].mem.disp.value);
        if (first == UNTRACKED)
            break;
        if (memory_base(second) != UNTRACKED)
            return with_effect(EFFECT_LOAD, first, memory_base(second), second->mem.disp.value);
        return with_effect(EFFECT_SET, first, whole_register(second), 0);
    default:
        break;
    }
    return other_effect(decoded, operands);
}

/* The slot for the first `size` of these bytes, and their key. */
static struct form *form_slot(u64 bytes, u64 size, u64 *ret_key)
{
    static struct form forms[1 << FORM_BITS];
    *ret_key = bytes << (WORD_BYTES - size) * 8 | size;
    return &forms[hash_mix(0, *ret_key) >> (64 - FORM_BITS)];
}

static struct form decode_form(struct span code)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    (void)ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.bytes, code.size, &decoded, operands)))
        return (struct form){
            .instruction = {.length = 1, .flow = FLOW_STOP, .to = UNTRACKED, .from = UNTRACKED}};

    struct form form = {.instruction = effect_of(&decoded, operands)};
    struct instruction *instruction = &form.instruction;
    instruction->length = decoded.length;
    instruction->flow = flow_of(&decoded, &operands[0]);
    instruction->imported =
        instruction->flow == FLOW_RETURN && decoded.mnemonic == ZYDIS_MNEMONIC_JMP;
    instruction->is_system_call = decoded.mnemonic == ZYDIS_MNEMONIC_SYSCALL;
    form.distance_size = decoded.raw.imm[0].is_relative ? decoded.raw.imm[0].size / 8 : 0;

    bool uses_numbers = instruction->effect == EFFECT_LOAD || instruction->effect == EFFECT_STORE ||
                        (instruction->effect == EFFECT_SET && instruction->from != UNTRACKED);
    u64 size = uses_numbers ? decoded.length
                            : decoded.raw.disp.offset ?: decoded.raw.imm[0].offset ?: decoded.length;
    if (size <= FORM_BYTES_MAX && code.size >= WORD_BYTES) {
        struct form *slot = form_slot(span_u64(code, 0), size, &form.key);
        *slot = form;
    }
    return form;
}

static struct form form_of(struct span code)
{
    u64 bytes = span_u64(code, 0), key;
    for (u64 size = 1; size <= FORM_BYTES_MAX && code.size >= ZYDIS_MAX_INSTRUCTION_LENGTH;
         size++) {
        const struct form *form = form_slot(bytes, size, &key);
        if (form->key == key)
            return *form;
    }
    return decode_form(code);
}

struct instruction instruction_at(const struct module *module, u64 address)
{
    struct span code = module_span(module, address);
    struct form form = form_of(code);
    u64 length = form.instruction.length;
    if (form.distance_size)
        form.instruction.target =
            address + length +
            (u64)(form.distance_size == 1 ? (s8)span_u8(code, length - 1)
                                          : span_s32(code, length - sizeof(s32)));
    return form.instruction;
}
