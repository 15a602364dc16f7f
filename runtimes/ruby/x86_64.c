/* Implements accessors.h for x86-64. */
#include <Zydis/Zydis.h>

#include "native/unwind/cfi.h"
#include "native/unwind/instruction.h"
#include "runtimes/ruby/accessors.h"

#define ACCESSOR_INSTRUCTIONS_MAX 96
#define CALLER_BYTES_MAX (8 * KIB)
#define CALLEES_MAX 32
/* The dispatch loop has hundreds of handlers; no function near it is half as long. */
#define DISPATCH_BYTES_MIN (10 * KIB)

struct callees {
    struct address_range functions[CALLEES_MAX];
    size_t count;
};

/* Goes through a short function, along jumps but not branches. */
struct reader {
    struct module *module;
    u64 next;
    u32 count;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    const ZydisDecodedOperandMem *memory; /* the operand that is in memory, or NULL */
};

static u64 size_of(struct address_range range)
{
    return range.end - range.start;
}

/* Empty unless a function starts there, which leaves out the slots of a PLT. */
static struct address_range function_at(struct module *module, u64 address)
{
    struct extent found;
    if (!address || !cfi_find_function(module, address, &found) || found.start != address)
        return (struct address_range){};
    return (struct address_range){found.start, found.end};
}

static u64 exported(struct module *module, const char *name)
{
    struct module_symbol symbol;
    return module_find_export(module, name, &symbol) == 0 ? symbol.address : 0;
}

static struct callees callees_of(struct module *module, struct address_range caller)
{
    struct callees callees = {};
    u64 end = caller.start + LESSER(size_of(caller), CALLER_BYTES_MAX);
    for (u64 at = caller.start; at < end && callees.count < CALLEES_MAX;) {
        struct instruction instruction = instruction_at(module, at);
        at += instruction.length;
        if (instruction.flow != FLOW_CALL && instruction.flow != FLOW_JUMP)
            continue;
        struct address_range callee = function_at(module, instruction.target);
        bool is_new = callee.start != 0;
        for (size_t i = 0; i < callees.count; i++)
            is_new &= callees.functions[i].start != callee.start;
        if (is_new)
            callees.functions[callees.count++] = callee;
    }
    return callees;
}

/* rb_iseq_eval calls vm_exec, and that calls the longest function in sight. */
bool ruby_find_eval_code(struct module *module, struct ruby_eval_code *ret)
{
    struct callees loops = {{function_at(module, exported(module, "rb_vm_exec"))}, 1};
    if (!loops.functions[0].start)
        loops = callees_of(module, function_at(module, exported(module, "rb_iseq_eval")));
    *ret = (struct ruby_eval_code){};
    for (size_t i = 0; i < loops.count; i++) {
        struct callees inner = callees_of(module, loops.functions[i]);
        for (size_t j = 0; j < inner.count; j++)
            if (size_of(inner.functions[j]) > size_of(ret->dispatch))
                *ret = (struct ruby_eval_code){loops.functions[i], inner.functions[j]};
    }
    return size_of(ret->dispatch) >= DISPATCH_BYTES_MIN;
}

static bool read_next(struct reader *reader)
{
    ZydisDecoder decoder;
    struct span code = module_span(reader->module, reader->next);
    (void)ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!reader->next || !code.bytes || reader->count++ == ACCESSOR_INSTRUCTIONS_MAX ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.bytes, code.size, &reader->instruction,
                                             reader->operands)))
        return false;
    reader->next += reader->instruction.length;
    reader->memory = nullptr;
    for (u32 i = 0; i < reader->instruction.operand_count_visible; i++)
        if (reader->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            reader->instruction.mnemonic != ZYDIS_MNEMONIC_NOP)
            reader->memory = &reader->operands[i].mem;
    return true;
}

/* As read_next(), but ends at the return. */
static bool follow_next(struct reader *reader)
{
    if (reader->instruction.mnemonic == ZYDIS_MNEMONIC_JMP)
        reader->next = reader->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE
                           ? reader->next + reader->operands[0].imm.value.u
                           : 0;
    return read_next(reader) && reader->instruction.mnemonic != ZYDIS_MNEMONIC_RET;
}

static u64 global_operand(const struct reader *reader)
{
    return reader->memory && reader->memory->base == ZYDIS_REGISTER_RIP
               ? reader->next + (u64)reader->memory->disp.value
               : 0;
}

/* Whether the instruction reads a field through a pointer. */
static bool has_field_operand(const struct reader *reader)
{
    const ZydisDecodedOperandMem *memory = reader->memory;
    return memory && memory->type == ZYDIS_MEMOP_TYPE_MEM && memory->base != ZYDIS_REGISTER_RIP &&
           memory->base != ZYDIS_REGISTER_RSP && memory->base != ZYDIS_REGISTER_RBP;
}

/* The stack protector's word. */
static bool reads_canary(const struct reader *reader)
{
    return reader->memory->base == ZYDIS_REGISTER_NONE && reader->memory->disp.value == 0x28;
}

/* ruby_native_thread_p tests the slot: by pthread_getspecific, or by any of the TLS models. */
bool ruby_find_thread_slot(struct module *module, struct ruby_slot_access *ret)
{
    struct reader reader = {.module = module, .next = exported(module, "ruby_native_thread_p")};
    *ret = (struct ruby_slot_access){.kind = RUBY_SLOT_STATIC};
    bool found = false;
    while (follow_next(&reader)) {
        u64 global = global_operand(&reader);
        ZydisRegister into = reader.operands[0].reg.value;
        if (reader.instruction.mnemonic == ZYDIS_MNEMONIC_CALL)
            continue;
        if (global && into == ZYDIS_REGISTER_EDI) {
            *ret = (struct ruby_slot_access){.kind = RUBY_SLOT_KEY, .index_at = global};
            return true;
        }
        if (global && reader.instruction.mnemonic != ZYDIS_MNEMONIC_LEA) {
            ret->offset_at = global;
        } else if (global) {
            /* Two words: a module and an offset in its block; or a TLS descriptor. */
            ret->offset_at = global + WORD_BYTES;
            ret->index_at = into == ZYDIS_REGISTER_RDI ? global : 0;
            ret->kind = ret->index_at ? RUBY_SLOT_DYNAMIC : RUBY_SLOT_STATIC;
        } else if (has_field_operand(&reader) && !reads_canary(&reader)) {
            ret->offset += (u64)reader.memory->disp.value;
            found = true;
        }
    }
    return found;
}

/* The last field that rb_gc_count loads. */
static u32 find_gc_counts(struct module *module)
{
    struct reader reader = {.module = module, .next = exported(module, "rb_gc_count")};
    const u32 lead = offsetof(struct ruby_gc_counts, all);
    u32 field = 0;
    while (follow_next(&reader))
        if (has_field_operand(&reader))
            field = (u32)reader.memory->disp.value;
    return field > lead ? field - lead : 0;
}

/* rb_during_gc loads the VM, its heap and a byte of flags, and shifts one of those down. */
struct ruby_collector ruby_find_collector(struct module *module)
{
    struct reader reader = {.module = module, .next = exported(module, "rb_during_gc")};
    struct ruby_collector found = {};
    while (follow_next(&reader)) {
        if (reader.instruction.mnemonic == ZYDIS_MNEMONIC_CALL)
            break;
        if (has_field_operand(&reader)) {
            found.vm_heap = found.heap_flags;
            found.heap_flags = (u32)reader.memory->disp.value;
        } else if (reader.instruction.mnemonic == ZYDIS_MNEMONIC_SHR && found.vm_heap &&
                   reader.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            found.mask = 1U << reader.operands[1].imm.value.u % 32;
            found.heap_counts = find_gc_counts(module);
            break;
        }
    }
    return found;
}

u32 ruby_find_shapes(struct module *module)
{
    struct reader reader = {.module = module, .next = exported(module, "rb_shape_get_shape_by_id")};
    while (follow_next(&reader))
        if (has_field_operand(&reader) && reader.memory->disp.value > 0)
            return (u32)reader.memory->disp.value;
    return 0;
}

static void add_globals(struct module *module, struct address_range function,
                        struct ruby_data_references *to)
{
    struct reader reader = {.module = module, .next = function.start};
    while (reader.next < function.end && to->count < RUBY_DATA_REFERENCES_MAX && read_next(&reader))
        if (global_operand(&reader) && reader.instruction.mnemonic != ZYDIS_MNEMONIC_CALL)
            to->addresses[to->count++] = global_operand(&reader);
}

/* The lookup is up to two calls away, by how much the compiler has inlined. */
struct ruby_data_references ruby_find_symbol_data(struct module *module)
{
    struct ruby_data_references found = {};
    struct address_range lookup = function_at(module, exported(module, "rb_id2str"));
    struct callees callees = callees_of(module, lookup);
    add_globals(module, lookup, &found);
    for (size_t i = 0; i < callees.count; i++)
        add_globals(module, callees.functions[i], &found);
    for (size_t i = 0; i < callees.count && found.count < RUBY_DATA_REFERENCES_MAX; i++) {
        struct callees inner = callees_of(module, callees.functions[i]);
        for (size_t j = 0; j < inner.count; j++)
            add_globals(module, inner.functions[j], &found);
    }
    return found;
}
