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

/* Visits the defined symbols of .symtab, and says whether there is one. */
typedef void elf_symbol_visitor(void *context, const char *name, const Elf64_Sym *symbol);
bool visit_symtab(Elf *elf, elf_symbol_visitor *visit, void *context);

void visit_symbol_table(struct span symbols, struct span names, elf_symbol_visitor *visit,
                        void *context);

static inline void close_elf(Elf **elf)
{
    (void)elf_end(*elf);
}
