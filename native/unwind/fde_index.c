#include "native/unwind/fde_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define HEADER_BYTES 12
#define PAIR_BYTES 8
#define SCANNED_MAX (4 * MIB)
#define FORMAT_MASK 0x0f

static const u8 elf_identity[EI_NIDENT] = {[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};

/* Reads the entry at `offset`, and returns the offset of the next one, or 0 if there is none. */
static u64 read_entry(const struct fde_index *index, u64 offset, Dwarf_CFI_Entry *ret)
{
    struct span table = index->entries.data;
    Elf_Data data = {.d_buf = (void *)table.bytes, .d_size = table.size};
    Dwarf_Off next;
    if (offset >= table.size ||
        dwarf_next_cfi(elf_identity, &data, index->is_eh_frame, offset, &next, ret) != 0)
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

static struct span span_between(const u8 *start, const u8 *end)
{
    return start < end ? (struct span){start, (u64)(end - start)} : (struct span){};
}

/* The entry at `offset`. Its code is empty if it describes none. */
static struct fde read_fde(const struct fde_index *index, u64 offset)
{
    Dwarf_CFI_Entry entry;
    Dwarf_CFI_Entry common;
    if (!read_entry(index, offset, &entry) || dwarf_cfi_cie_p(&entry) ||
        !read_entry(index, entry.fde.CIE_pointer, &common) || !dwarf_cfi_cie_p(&common))
        return (struct fde){};

    const Dwarf_CIE *cie = &common.cie;
    u8 encoding = address_encoding(cie);
    u8 format = encoding & FORMAT_MASK;
    bool narrow = format == DW_EH_PE_sdata4 || format == DW_EH_PE_udata4;
    struct span rest = span_between(entry.fde.start, entry.fde.end);
    u64 start = narrow ? (u64)span_s32(rest, 0) : span_u64(rest, 0);
    u64 size = narrow ? span_u32(rest, 4) : span_u64(rest, 8);
    if (encoding & DW_EH_PE_pcrel)
        start += index->entries.address + (u64)(entry.fde.start - index->entries.data.bytes);
    rest = span_from(rest, narrow ? 8 : 16);
    u64 augmentation_size = 0;
    /* The linker moves the entries of discarded functions to address 0. */
    if (!start || (*cie->augmentation == 'z' && !span_take_varint(&rest, &augmentation_size)))
        return (struct fde){};
    return (struct fde){
        .code = {start, start + size},
        .shared_instructions =
            span_between(cie->initial_instructions, cie->initial_instructions_end),
        .instructions = span_from(rest, augmentation_size),
        .code_unit = cie->code_alignment_factor,
        .data_unit = cie->data_alignment_factor,
        .return_column = cie->return_address_register,
        .is_signal_frame = strchr(cie->augmentation, 'S') != nullptr,
    };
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
    index->is_eh_frame = true;
    index->base = segment->p_vaddr;
    index->table = span_part(header, HEADER_BYTES, (u64)span_u32(header, 8) * PAIR_BYTES);
    index->entries.address = index->base + 4 + (u64)span_s32(header, 4);
    index->entries.data = module_span(module, index->entries.address);
    return true;
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct fde_place *)a)->start, ((const struct fde_place *)b)->start);
}

void fde_index_from_section(struct fde_index *index, struct section section, bool is_eh_frame)
{
    index->entries = section;
    index->is_eh_frame = is_eh_frame;
    Dwarf_CFI_Entry entry;
    for (u64 at = 0, next;
         index->scanned.count < SCANNED_MAX && (next = read_entry(index, at, &entry)) > at;
         at = next) {
        struct extent code = read_fde(index, at).code;
        if (code.start < code.end)
            ARRAY_PUSH(index->scanned, (struct fde_place){code.start, at});
    }
    if (index->scanned.count)
        qsort(index->scanned.items, index->scanned.count, sizeof(struct fde_place), compare_starts);
}

void fde_index_done(struct fde_index *index)
{
    ARRAY_FREE(index->scanned);
}

static struct fde_place place_of(const struct fde_index *index, u64 which)
{
    if (index->scanned.count)
        return index->scanned.items[which];
    u64 entry = index->base + (u64)span_s32(index->table, which * PAIR_BYTES + 4);
    return (struct fde_place){index->base + (u64)span_s32(index->table, which * PAIR_BYTES),
                              entry - index->entries.address};
}

bool fde_index_find(const struct fde_index *index, u64 address, struct fde *ret)
{
    u64 count = index->scanned.count + index->table.size / PAIR_BYTES;
    u64 next = 0;
    for (u64 high = count; next < high;) {
        u64 middle = next + (high - next) / 2;
        if (place_of(index, middle).start <= address)
            next = middle + 1;
        else
            high = middle;
    }
    *ret = next ? read_fde(index, place_of(index, next - 1).offset) : (struct fde){};
    if (ret->code.start <= address && address < ret->code.end)
        return true;
    ret->code = (struct extent){LESSER(ret->code.end, address),
                                next < count ? place_of(index, next).start : UINT64_MAX};
    return false;
}
