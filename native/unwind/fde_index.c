#include "native/unwind/fde_index.h"

#include <dwarf.h>

#define HEADER_BYTES 12
#define PAIR_BYTES 8
#define SCANNED_MAX (4 * MIB)
#define FORMAT_MASK 0x0f

static const u8 elf_identity[EI_NIDENT] = {[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};

/* Reads the entry at `offset`, and returns the offset of the next one, or 0 if there is none. */
static u64 read_entry(struct span table, bool is_eh_frame, u64 offset, Dwarf_CFI_Entry *ret)
{
    Elf_Data data = {.d_buf = (void *)table.bytes, .d_size = table.size};
    Dwarf_Off next;
    if (offset >= table.size ||
        dwarf_next_cfi(elf_identity, &data, is_eh_frame, offset, &next, ret) != 0)
        return 0;
    return next;
}

/* Compilers put the address encoding last among a CIE's augmentations. */
static u8 address_encoding(const Dwarf_CIE *cie)
{
    if (cie->augmentation_data_size == 0 || !strchr(cie->augmentation, 'R'))
        return DW_EH_PE_absptr;
    return cie->augmentation_data[cie->augmentation_data_size - 1];
}

/* The range of the entry at `offset`, or an empty one if that describes no code. */
static struct extent read_range(struct section section, bool is_eh_frame, u64 offset)
{
    Dwarf_CFI_Entry entry;
    Dwarf_CFI_Entry common;
    if (!read_entry(section.data, is_eh_frame, offset, &entry) || dwarf_cfi_cie_p(&entry) ||
        !read_entry(section.data, is_eh_frame, entry.fde.CIE_pointer, &common) ||
        !dwarf_cfi_cie_p(&common))
        return (struct extent){0};

    u8 encoding = address_encoding(&common.cie);
    u8 format = encoding & FORMAT_MASK;
    bool narrow = format == DW_EH_PE_sdata4 || format == DW_EH_PE_udata4;
    u64 at = (u64)(entry.fde.start - section.data.bytes);
    u64 start = narrow ? (u64)span_s32(section.data, at) : span_u64(section.data, at);
    u64 size = narrow ? span_u32(section.data, at + 4) : span_u64(section.data, at + 8);
    if (encoding & DW_EH_PE_pcrel)
        start += section.address + at;
    /* The linker moves the entries of discarded functions to address 0. */
    return start ? (struct extent){start, start + size} : (struct extent){0};
}

bool fde_index_from_header(struct fde_index *index, struct module *module)
{
    static const u8 usual_start[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                     DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const Elf64_Phdr *segment = module_find_segment(module, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    struct span header = span_part(module_image(module), segment->p_offset, segment->p_filesz);
    if (!span_starts_with(header, usual_start, sizeof(usual_start)))
        return false;
    index->base = segment->p_vaddr;
    index->table = span_part(header, HEADER_BYTES, (u64)span_u32(header, 8) * PAIR_BYTES);
    index->entries.address = index->base + 4 + (u64)span_s32(header, 4);
    index->entries.data = module_span(module, index->entries.address);
    return true;
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct extent *)a)->start, ((const struct extent *)b)->start);
}

void fde_index_from_section(struct fde_index *index, struct section section, bool is_eh_frame)
{
    Dwarf_CFI_Entry entry;
    for (u64 at = 0, next; index->scanned.count < SCANNED_MAX &&
                           (next = read_entry(section.data, is_eh_frame, at, &entry)) > at;
         at = next) {
        struct extent range = read_range(section, is_eh_frame, at);
        if (range.start < range.end)
            ARRAY_PUSH(index->scanned, range);
    }
    if (index->scanned.count)
        qsort(index->scanned.items, index->scanned.count, sizeof(struct extent), compare_starts);
}

void fde_index_done(struct fde_index *index)
{
    ARRAY_FREE(index->scanned);
}

static u64 start_of(const struct fde_index *index, u64 which)
{
    if (index->scanned.count)
        return index->scanned.items[which].start;
    return index->base + (u64)span_s32(index->table, which * PAIR_BYTES);
}

static u64 end_of(const struct fde_index *index, u64 which)
{
    if (index->scanned.count)
        return index->scanned.items[which].end;
    u64 entry = index->base + (u64)span_s32(index->table, which * PAIR_BYTES + 4);
    return read_range(index->entries, true, entry - index->entries.address).end;
}

bool fde_index_find(const struct fde_index *index, u64 address, struct extent *ret)
{
    u64 count = index->scanned.count + index->table.size / PAIR_BYTES;
    u64 next = 0;
    for (u64 high = count; next < high;) {
        u64 middle = next + (high - next) / 2;
        if (start_of(index, middle) <= address)
            next = middle + 1;
        else
            high = middle;
    }
    u64 end = next ? end_of(index, next - 1) : 0;
    if (address < end) {
        *ret = (struct extent){start_of(index, next - 1), end};
        return true;
    }
    *ret = (struct extent){end, next < count ? start_of(index, next) : UINT64_MAX};
    return false;
}
