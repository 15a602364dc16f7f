/*
 * The instructions edit one row of a table, and now and then move on to the next address. libdw
 * would run them from their start for each row, and track all registers; a rule needs only four
 * columns. An instruction that is not understood ends the function's rules.
 */
#include "native/unwind/cfi_program.h"

#include <dwarf.h>

#define REMEMBERED_MAX 16
#define OPERAND_MASK 0x3f

enum column {
    COLUMN_RETURN,
    COLUMN_FP,
    COLUMN_BX,
    COLUMN_OTHER,
    COLUMN_COUNT
};

/* Where the caller's value of a register is. */
struct place {
    s64 slot;
    bool is_in_register;
    u64 holder;
};

struct row {
    enum rule_kind kind;
    u64 base;
    s64 offset;
    bool is_expression;
    struct place places[COLUMN_COUNT];
};

struct program {
    const struct fde *entry;
    struct span rest;
    bool failed;
    struct row row, initial, remembered[REMEMBERED_MAX];
    u32 remembered_count;
};

static u64 take_unsigned(struct program *program)
{
    u64 number = 0;
    program->failed |= !span_take_varint(&program->rest, &number);
    return number;
}

static s64 take_signed(struct program *program)
{
    s64 number = 0;
    program->failed |= !span_take_signed_varint(&program->rest, &number);
    return number;
}

static struct span take_bytes(struct program *program, u64 size)
{
    struct span bytes = span_part(program->rest, 0, size);
    program->failed |= bytes.size < size;
    program->rest = span_from(program->rest, size);
    return bytes;
}

static s64 in_bytes(const struct program *program, u64 units)
{
    return (s64)(units * (u64)program->entry->data_unit);
}

static enum column column_of(const struct program *program, u64 number)
{
    return number == program->entry->return_column ? COLUMN_RETURN
           : number == REGISTER_FP                 ? COLUMN_FP
           : number == REGISTER_BX                 ? COLUMN_BX
                                                   : COLUMN_OTHER;
}

static bool span_is(struct span span, const u8 *bytes, size_t size)
{
    return span.size == size && span_starts_with(span, bytes, size);
}

#define SPAN_IS(span, ...) \
    span_is(span, (const u8[]){__VA_ARGS__}, sizeof((const u8[]){__VA_ARGS__}))

static bool is_deref_plus_word(struct span operations)
{
    struct span rest = span_from(operations, 2);
    u64 added;
    return SPAN_IS(span_part(operations, 0, 2), DW_OP_deref, DW_OP_plus_uconst) &&
           span_take_varint(&rest, &added) && added == WORD_BYTES && rest.size == 0;
}

/* GCC's realigned frames keep the CFA in memory; OpenSSL keeps the entry's stack pointer. */
static void set_cfa_by_expression(struct row *row, struct span expression)
{
    struct span rest = span_from(expression, 1);
    row->is_expression = true;
    row->base = (u64)span_u8(expression, 0) - DW_OP_breg0;
    row->kind = RULE_NONE;
    if (!span_take_signed_varint(&rest, &row->offset))
        return;
    u8 plt_limit = span_u8(rest, 4);
    if (rest.size == 0) {
        row->kind = RULE_OFFSET;
    } else if (SPAN_IS(rest, DW_OP_deref)) {
        row->kind = RULE_INDIRECT;
    } else if (is_deref_plus_word(rest)) {
        row->kind = RULE_INDIRECT_RETURN;
    } else if (SPAN_IS(rest, DW_OP_breg0 + REGISTER_RETURN_ADDRESS, 0, DW_OP_lit15, DW_OP_and,
                       plt_limit, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus)) {
        row->kind = RULE_PLT;
        row->offset = plt_limit - DW_OP_lit0;
    }
}

static void define_cfa(struct program *program, u8 operation)
{
    struct row *row = &program->row;
    if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_sf) {
        row->kind = RULE_OFFSET;
        row->is_expression = false;
    }
    program->failed |= row->is_expression;
    if (operation != DW_CFA_def_cfa_offset && operation != DW_CFA_def_cfa_offset_sf)
        row->base = take_unsigned(program);
    if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
        row->offset = (s64)take_unsigned(program);
    else if (operation != DW_CFA_def_cfa_register)
        row->offset = in_bytes(program, (u64)take_signed(program));
}

/* Takes the operands that follow the register's number. */
static struct place take_place(struct program *program, u8 operation, enum column column)
{
    switch (operation) {
    case DW_CFA_offset_extended:
        return (struct place){.slot = slot_at(in_bytes(program, take_unsigned(program)))};
    case DW_CFA_offset_extended_sf:
        return (struct place){.slot = slot_at(in_bytes(program, (u64)take_signed(program)))};
    case DW_CFA_restore_extended:
        return program->initial.places[column];
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        return (struct place){.slot = SLOT_UNCHANGED};
    case DW_CFA_register:
        return (struct place){SLOT_LOST, true, take_unsigned(program)};
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        (void)take_unsigned(program);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression: {
        struct span expression = take_bytes(program, take_unsigned(program));
        if (operation == DW_CFA_expression && SPAN_IS(expression, DW_OP_breg0 + REGISTER_FP, 0))
            return (struct place){.slot = SLOT_AT_FP};
        break;
    }
    default:
        program->failed = true;
    }
    return (struct place){.slot = SLOT_LOST};
}

static void place_register(struct program *program, u8 operation, u64 number)
{
    enum column column = column_of(program, number);
    program->row.places[column] = take_place(program, operation, column);
}

/* Runs one instruction, and returns by how many units it moves the address on. */
static u64 step(struct program *program)
{
    u8 operation = span_u8(take_bytes(program, 1), 0);
    switch (operation & ~OPERAND_MASK ?: operation) {
    case DW_CFA_advance_loc:
        return operation & OPERAND_MASK;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4: {
        size_t size = 1UL << (operation - DW_CFA_advance_loc1);
        return span_number(take_bytes(program, size), 0, size);
    }
    case DW_CFA_offset:
        place_register(program, DW_CFA_offset_extended, operation & OPERAND_MASK);
        break;
    case DW_CFA_restore:
        place_register(program, DW_CFA_restore_extended, operation & OPERAND_MASK);
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        define_cfa(program, operation);
        break;
    case DW_CFA_def_cfa_expression:
        set_cfa_by_expression(&program->row, take_bytes(program, take_unsigned(program)));
        break;
    case DW_CFA_remember_state:
        program->failed |= program->remembered_count == REMEMBERED_MAX;
        if (!program->failed)
            program->remembered[program->remembered_count++] = program->row;
        break;
    case DW_CFA_restore_state:
        program->failed |= program->remembered_count == 0;
        if (!program->failed)
            program->row = program->remembered[--program->remembered_count];
        break;
    case DW_CFA_GNU_args_size:
        (void)take_unsigned(program);
        break;
    case DW_CFA_nop:
        break;
    default:
        place_register(program, operation, take_unsigned(program));
    }
    return 0;
}

static union unwind_rule rule_for_row(const struct row *row)
{
    const struct place *returns = &row->places[COLUMN_RETURN];
    if (returns->slot == SLOT_UNCHANGED)
        return rule_of_kind(RULE_ROOT);

    union unwind_rule rule = rule_with_offset(row->kind, row->base, row->offset);
    if (returns->is_in_register && rule.kind == RULE_OFFSET && rule.base == REGISTER_SP)
        rule = rule_with_offset(RULE_IN_REGISTER, returns->holder, rule.offset);
    else if (returns->slot != -1)
        return rule_of_kind(RULE_NONE);
    if (rule.kind == RULE_NONE)
        return rule_of_kind(RULE_NONE);
    rule.fp_slot = row->places[COLUMN_FP].slot;
    rule.bx_slot = row->places[COLUMN_BX].slot;
    return rule;
}

void cfi_program_add_rules(const struct fde *entry, struct extent range, struct rule_list *list)
{
    if (entry->is_signal_frame) {
        rule_list_add_within(list, range, entry->code, rule_of_kind(RULE_SIGNAL));
        return;
    }
    struct program program = {.entry = entry, .rest = entry->shared_instructions};
    while (program.rest.size > 0 && !program.failed)
        (void)step(&program);
    program.initial = program.row;
    program.rest = entry->instructions;

    u64 address = entry->code.start;
    while (program.rest.size > 0 && !program.failed && address < range.end) {
        u64 length = step(&program) * entry->code_unit;
        u64 next = address + LESSER(length, range.end - address);
        if (next > GREATER(address, range.start))
            rule_list_add(list, GREATER(address, range.start), rule_for_row(&program.row));
        address = next;
    }
    rule_list_add_within(list, range, (struct extent){address, range.end},
                         program.failed ? rule_of_kind(RULE_NONE) : rule_for_row(&program.row));
}
