#include "native/unwind/cfi.h"

#include <dwarf.h>
#include <sys/mman.h>

#include "native/dwarf_file.h"
#include "native/go/table.h"
#include "native/unwind/fde_index.h"

struct eh_frame {
    struct fde_index index;
    Dwarf_CFI *cfi;
    void *view;
    size_t view_size;
    Elf *view_elf;
};

struct debug_frame {
    struct fde_index index;
    Dwarf *dwarf;
    Elf *elf;
};

/*
 * Given section headers, libdw ignores the sorted table of a file that clang built, and reads every
 * entry into memory. So it gets a view of the file that has none.
 */
static Elf *view_without_sections(struct module *module, struct eh_frame *table)
{
    size_t size = module_image(module).size;
    Elf64_Ehdr *header =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, module_fd(module), 0);
    if (header == MAP_FAILED)
        return NULL;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    table->view = header;
    table->view_size = size;
    table->view_elf = elf_memory(table->view, size);
    return table->view_elf;
}

static void *open_eh_frame(struct module *module)
{
    struct eh_frame *table = NEW(struct eh_frame);
    Elf *elf = module_elf(module);
    if (fde_index_from_header(&table->index, module))
        elf = view_without_sections(module, table);
    else
        fde_index_from_section(&table->index, section_named(elf, ".eh_frame"), true);
    table->cfi = dwarf_getcfi_elf(elf);
    return table;
}

static void close_eh_frame(void *made)
{
    struct eh_frame *table = made;
    (void)dwarf_cfi_end(table->cfi);
    (void)elf_end(table->view_elf);
    if (table->view)
        (void)munmap(table->view, table->view_size);
    fde_index_done(&table->index);
    free(table);
}

static void *open_debug_frame(struct module *module)
{
    /* Go's .debug_frame only repeats its own table. */
    if (!has_dwarf_section(module_elf(module), "frame") || is_go_module(module))
        return NULL;
    static const char *const needed[] = {"frame", NULL};
    struct debug_frame *table = NEW(struct debug_frame);
    table->elf = elf_begin(module_fd(module), ELF_C_READ_MMAP, NULL);
    table->dwarf = open_dwarf(table->elf, needed);
    if (table->dwarf) {
        struct section section = {.data = inflated_dwarf_section(table->elf, "frame")};
        fde_index_from_section(&table->index, section, false);
    }
    return table;
}

static void close_debug_frame(void *made)
{
    struct debug_frame *table = made;
    (void)dwarf_end(table->dwarf);
    (void)elf_end(table->elf);
    fde_index_done(&table->index);
    free(table);
}

static const struct module_part eh_frame_part = {open_eh_frame, close_eh_frame};
static const struct module_part debug_frame_part = {open_debug_frame, close_debug_frame};

/* The table that covers `address`, or NULL. Sets *ret as cfi_find_function() does. */
static Dwarf_CFI *find_table(struct module *module, u64 address, struct extent *ret)
{
    const struct eh_frame *eh = module_part(module, &eh_frame_part);
    if (fde_index_find(&eh->index, address, ret))
        return eh->cfi;
    const struct debug_frame *debug = module_part(module, &debug_frame_part);
    if (!debug)
        return NULL;
    struct extent gap = *ret;
    if (fde_index_find(&debug->index, address, ret))
        return dwarf_getcfi(debug->dwarf);
    *ret = overlap(gap, *ret);
    return NULL;
}

bool cfi_find_function(struct module *module, u64 address, struct extent *ret)
{
    return find_table(module, address, ret) != NULL;
}

struct expression {
    Dwarf_Op *ops;
    size_t count;
    Dwarf_Op room[3];
};

/* Whether the expression has these operations after its first, and no others. */
static bool continues_with(const struct expression *expression, const u8 *atoms, size_t count)
{
    if (expression->count != count + 1)
        return false;
    for (size_t i = 0; i < count; i++)
        if (expression->ops[i + 1].atom != atoms[i])
            return false;
    return true;
}

#define CONTINUES_WITH(expression, ...) \
    continues_with(expression, (const u8[]){__VA_ARGS__}, sizeof((const u8[]){__VA_ARGS__}))

static union unwind_rule rule_for_cfa(Dwarf_Frame *frame)
{
    struct expression cfa;
    if (dwarf_frame_cfa(frame, &cfa.ops, &cfa.count) != 0 || cfa.count == 0)
        return rule_of_kind(RULE_NONE);
    const Dwarf_Op *ops = cfa.ops;
    bool numbered = ops[0].atom == DW_OP_bregx;
    u64 base = numbered ? ops[0].number : (u64)ops[0].atom - DW_OP_breg0;
    s64 offset = (s64)(numbered ? ops[0].number2 : ops[0].number);

    if (cfa.count == 1)
        return rule_with_offset(RULE_OFFSET, base, offset);
    /* GCC's realigned frames keep the CFA in memory; OpenSSL keeps the entry's stack pointer. */
    if (CONTINUES_WITH(&cfa, DW_OP_deref))
        return rule_with_offset(RULE_INDIRECT, base, offset);
    if (CONTINUES_WITH(&cfa, DW_OP_deref, DW_OP_plus_uconst) && ops[2].number == WORD_BYTES)
        return rule_with_offset(RULE_INDIRECT_RETURN, base, offset);
    if (cfa.count == 9 && ops[1].atom == DW_OP_breg0 + REGISTER_RETURN_ADDRESS &&
        ops[2].atom == DW_OP_lit15 && ops[5].atom == DW_OP_ge)
        return rule_with_offset(RULE_PLT, REGISTER_SP, ops[4].atom - DW_OP_lit0);
    return rule_of_kind(RULE_NONE);
}

/* Where the caller's value of a register is. An empty expression means no rule, or "undefined". */
static void locate(Dwarf_Frame *frame, int which, struct expression *ret)
{
    if (dwarf_frame_register(frame, which, ret->room, &ret->ops, &ret->count) != 0)
        ret->count = 0;
}

static s64 slot_of(const struct expression *place)
{
    if (place->count == 0)
        return SLOT_UNCHANGED;
    if (place->count > 2 || place->ops[0].atom != DW_OP_call_frame_cfa)
        return SLOT_LOST;
    const Dwarf_Op *last = &place->ops[place->count - 1];
    if (last->atom == DW_OP_plus_uconst)
        return slot_at((s64)last->number);
    return last->atom == DW_OP_breg0 + REGISTER_FP && last->number == 0 ? SLOT_AT_FP : SLOT_LOST;
}

static s64 slot_of_register(Dwarf_Frame *frame, int which)
{
    struct expression place;
    locate(frame, which, &place);
    return slot_of(&place);
}

static union unwind_rule rule_for_row(Dwarf_Frame *frame, int return_column)
{
    struct expression returns;
    locate(frame, return_column, &returns);
    if (returns.count == 0)
        return rule_of_kind(RULE_ROOT);

    union unwind_rule rule = rule_for_cfa(frame);
    if (returns.ops[0].atom == DW_OP_regx && rule.kind == RULE_OFFSET && rule.base == REGISTER_SP)
        rule = rule_with_offset(RULE_IN_REGISTER, returns.ops[0].number, rule.offset);
    else if (slot_of(&returns) != -1)
        return rule_of_kind(RULE_NONE);
    if (rule.kind != RULE_NONE) {
        rule.fp_slot = slot_of_register(frame, REGISTER_FP);
        rule.bx_slot = slot_of_register(frame, REGISTER_BX);
    }
    return rule;
}

void cfi_add_rules(struct module *module, struct extent range, struct rule_list *list)
{
    struct extent function;
    Dwarf_CFI *table = find_table(module, range.start, &function);
    for (u64 address = range.start; address < range.end;) {
        AUTO_FREE Dwarf_Frame *frame = NULL;
        if (dwarf_cfi_addrframe(table, address, &frame) != 0) {
            rule_list_add(list, address, rule_of_kind(RULE_NONE));
            return;
        }
        Dwarf_Addr end;
        bool is_signal;
        int return_column = dwarf_frame_info(frame, NULL, &end, &is_signal);
        rule_list_add(list, address,
                      is_signal ? rule_of_kind(RULE_SIGNAL) : rule_for_row(frame, return_column));
        address = GREATER(end, address + 1);
    }
}
