#include "native/sections.h"

struct span section_data(Elf *elf, const GElf_Shdr *header)
{
    size_t size = 0;
    const u8 *bytes = (const u8 *)elf_rawfile(elf, &size);
    if (!bytes || header->sh_type == SHT_NOBITS)
        return (struct span){};
    return span_part((struct span){bytes, size}, header->sh_offset, header->sh_size);
}

bool next_section(Elf *elf, struct section_cursor *cursor)
{
    size_t names;
    cursor->section = elf_nextscn(elf, cursor->section);
    if (!gelf_getshdr(cursor->section, &cursor->header) || elf_getshdrstrndx(elf, &names) < 0)
        return false;
    cursor->name = elf_strptr(elf, names, cursor->header.sh_name) ?: "";
    return true;
}

struct section section_named(Elf *elf, const char *name)
{
    for (struct section_cursor cursor = {}; next_section(elf, &cursor);)
        if (strcmp(cursor.name, name) == 0)
            return (struct section){cursor.header.sh_addr, section_data(elf, &cursor.header)};
    return (struct section){};
}

struct symbol_table symtab_of(Elf *elf)
{
    return (struct symbol_table){section_named(elf, ".symtab").data,
                                 section_named(elf, ".strtab").data};
}
