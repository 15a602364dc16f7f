#include "native/dwarf_file.h"

#include <endian.h>

#include "native/base/text.h"

#define INFLATED_MAX (256 * MIB)
#define OLD_PREFIX ".zdebug_"
#define PREFIX ".debug_"

/* Moves on to the next DWARF section, and returns its name less the prefix, or NULL at the end. */
static const char *next_dwarf_section(Elf *elf, struct section_cursor *cursor)
{
    while (next_section(elf, cursor)) {
        if (cursor->header.sh_type == SHT_NOBITS)
            continue;
        if (text_starts_with(cursor->name, PREFIX))
            return cursor->name + strlen(PREFIX);
        if (text_starts_with(cursor->name, OLD_PREFIX))
            return cursor->name + strlen(OLD_PREFIX);
    }
    return nullptr;
}

static Elf_Scn *find_dwarf_section(Elf *elf, const char *name)
{
    struct section_cursor cursor = {};
    for (const char *found; (found = next_dwarf_section(elf, &cursor));)
        if (strcmp(found, name) == 0)
            return cursor.section;
    return nullptr;
}

bool has_dwarf_section(Elf *elf, const char *name)
{
    return find_dwarf_section(elf, name) != nullptr;
}

struct span inflated_dwarf_section(Elf *elf, const char *name)
{
    const Elf_Data *data = elf_getdata(find_dwarf_section(elf, name), nullptr);
    return data && data->d_buf ? (struct span){data->d_buf, data->d_size} : (struct span){};
}

static u64 inflated_size(Elf *elf, const struct section_cursor *cursor)
{
    struct span data = section_data(elf, &cursor->header);
    if (cursor->header.sh_flags & SHF_COMPRESSED)
        return span_u64(data, offsetof(Elf64_Chdr, ch_size));
    return text_starts_with(cursor->name, OLD_PREFIX) ? be64toh(span_u64(data, strlen("ZLIB"))) : 0;
}

Dwarf *open_dwarf(Elf *elf, const char *const *needed)
{
    u64 room = INFLATED_MAX;
    struct section_cursor cursor = {};
    for (const char *name; (name = next_dwarf_section(elf, &cursor));) {
        const char *const *match = needed;
        while (*match && strcmp(*match, name) != 0)
            match++;
        if (!*match) {
            cursor.header.sh_type = SHT_NOBITS;
            (void)gelf_update_shdr(cursor.section, &cursor.header);
            continue;
        }
        u64 size = inflated_size(elf, &cursor);
        if (size > room)
            return nullptr;
        room -= size;
    }
    return dwarf_begin_elf(elf, DWARF_C_READ, nullptr);
}
