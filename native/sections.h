/* What section headers lead to, in a module or a debug file. Stripping may have removed them. */
#pragma once

#include <gelf.h>

#include "native/span.h"

struct section {
    u64 address;
    struct span data; /* empty if the file has no such section */
};

struct section section_named(Elf *elf, const char *name);

/* All zeroes stands before the first section. */
struct section_cursor {
    Elf_Scn *section;
    GElf_Shdr header;
    const char *name;
};
bool next_section(Elf *elf, struct section_cursor *cursor);
struct span section_data(Elf *elf, const GElf_Shdr *header);

struct symbol_table {
    struct span symbols, names;
};

/* Empty if the file has no .symtab. */
struct symbol_table symtab_of(Elf *elf);

typedef void elf_symbol_visitor(void *context, const char *name, const Elf64_Sym *symbol);

/* Visits the defined symbols. Inline, since a call for each costs more than most visitors do. */
INLINE void visit_symbols(struct symbol_table table, elf_symbol_visitor *visit, void *context)
{
    /* With the table ending in a NUL, no name needs to be read to know that it ends. */
    if (table.names.size == 0 || table.names.bytes[table.names.size - 1] != '\0')
        return;
    Elf64_Sym symbol;
    for (u64 at = 0; span_read(table.symbols, at, &symbol, sizeof(symbol)); at += sizeof(symbol))
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_name && symbol.st_name < table.names.size)
            visit(context, (const char *)table.names.bytes + symbol.st_name, &symbol);
}

static inline void close_elf(Elf **elf)
{
    (void)elf_end(*elf);
}
