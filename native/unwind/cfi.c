#include "native/unwind/cfi.h"

#include "native/dwarf_file.h"
#include "native/go/table.h"
#include "native/unwind/cfi_program.h"

struct table {
    struct fde_index index;
    /* These hold an inflated .debug_frame. */
    Dwarf *dwarf;
    Elf *elf;
};

static void *open_eh_frame(struct module *module)
{
    struct table *table = NEW(struct table);
    if (!fde_index_from_header(&table->index, module))
        fde_index_from_section(&table->index, section_named(module_elf(module), ".eh_frame"), true);
    return table;
}

static void *open_debug_frame(struct module *module)
{
    /* Go's .debug_frame only repeats its own table. */
    if (!has_dwarf_section(module_elf(module), "frame") || is_go_module(module))
        return nullptr;
    static const char *const needed[] = {"frame", nullptr};
    struct table *table = NEW(struct table);
    table->elf = elf_begin(module_fd(module), ELF_C_READ_MMAP, nullptr);
    table->dwarf = open_dwarf(table->elf, needed);
    if (table->dwarf) {
        struct section section = {.data = inflated_dwarf_section(table->elf, "frame")};
        fde_index_from_section(&table->index, section, false);
    }
    return table;
}

static void close_table(void *made)
{
    struct table *table = made;
    (void)dwarf_end(table->dwarf);
    (void)elf_end(table->elf);
    fde_index_done(&table->index);
    free(table);
}

static const struct module_part eh_frame_part = {open_eh_frame, close_table};
static const struct module_part debug_frame_part = {open_debug_frame, close_table};

static bool find_entry(struct module *module, u64 address, struct fde *ret)
{
    const struct table *eh = module_part(module, &eh_frame_part);
    if (fde_index_find(&eh->index, address, ret))
        return true;
    const struct table *debug = module_part(module, &debug_frame_part);
    if (!debug)
        return false;
    struct extent gap = ret->code;
    if (fde_index_find(&debug->index, address, ret))
        return true;
    ret->code = overlap(gap, ret->code);
    return false;
}

bool cfi_find_function(struct module *module, u64 address, struct extent *ret)
{
    struct fde entry;
    bool is_found = find_entry(module, address, &entry);
    *ret = entry.code;
    return is_found;
}

bool cfi_add_rules(struct module *module, struct extent range, struct rule_list *list,
                   struct extent *ret)
{
    struct fde entry;
    bool is_found = find_entry(module, range.start, &entry);
    if (is_found)
        cfi_program_add_rules(&entry, overlap(range, entry.code), list);
    *ret = entry.code;
    return is_found;
}
