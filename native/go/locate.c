/*
 * The way in is the runtime's moduledata, since only that gives the start of the text and of the
 * inline trees. It opens with two pointers: to the table's header, and to the names just after it.
 */
#include "native/go/locate.h"

#define HEADER_BYTES_MAX 256
/* Places in moduledata, in words. */
#define MODULE_TEXT 22
#define MODULE_TYPES 37
#define MODULE_FUNC_DATA_1_18 38
#define MODULE_FUNC_DATA_1_20 40
#define MODULE_FUNC_DATA_1_27 43

static bool has_go_note(const struct module *module)
{
    static const char build_id_note[] = "\4\0\0\0Go\0";
    size_t count;
    const Elf64_Phdr *segments = module_segments(module, &count);
    for (size_t i = 0; i < count; i++) {
        struct span notes = span_part(module_image(module), segments[i].p_offset,
                                      LESSER(segments[i].p_filesz, KIB));
        if (segments[i].p_type == PT_NOTE && notes.size &&
            memmem(notes.bytes, notes.size, build_id_note, sizeof(build_id_note)))
            return true;
    }
    return false;
}

/* lld leaves a pointer zero in the file, and its value in a relocation. */
static u64 pointer_at(const struct module *module, u64 address)
{
    u64 value = span_u64(module_span(module, address), 0);
    struct span relocations = module_relocations(module);
    Elf64_Rela entry;
    for (u64 at = 0; !value && span_read(relocations, at, &entry, sizeof(entry));
         at += sizeof(entry))
        if (entry.r_offset == address)
            value = (u64)entry.r_addend;
    return value;
}

static bool read_format(struct span header, enum go_format *ret)
{
    /* A magic number, two zeroes, then the sizes of the shortest instruction and of a pointer. */
    static const u64 starts[] = {
        [GO_1_16] = 0x08010000fffffffa,
        [GO_1_18] = 0x08010000fffffff0,
        [GO_1_20] = 0x08010000fffffff1,
    };
    for (*ret = GO_1_16; *ret <= GO_1_20; (*ret)++)
        if (span_u64(header, 0) == starts[*ret])
            return true;
    return false;
}

/* Go 1.27 has 1.20's table, but puts a length between the start and the end of its types. */
static u64 func_data_place(const struct module *module, u64 address, enum go_format format)
{
    if (format == GO_1_18)
        return MODULE_FUNC_DATA_1_18;
    u64 start = pointer_at(module, address + MODULE_TYPES * WORD_BYTES);
    u64 length = pointer_at(module, address + (MODULE_TYPES + 1) * WORD_BYTES);
    u64 end = pointer_at(module, address + (MODULE_TYPES + 2) * WORD_BYTES);
    return start < end && length <= end - start ? MODULE_FUNC_DATA_1_27 : MODULE_FUNC_DATA_1_20;
}

/* Tries the data at `address`, whose first two words are `header_at` and `names_at`. */
static bool try_moduledata(const struct module *module, u64 address, u64 header_at, u64 names_at,
                           struct go_table *ret)
{
    if (names_at <= header_at || names_at - header_at > HEADER_BYTES_MAX)
        return false;
    struct span header = module_span(module, header_at);
    if (!read_format(header, &ret->format))
        return false;
    struct span offsets = span_from(header, (ret->format == GO_1_16 ? 3 : 4) * WORD_BYTES);
    if (span_u64(offsets, 0) != names_at - header_at)
        return false;

    struct span *parts[] = {&ret->names, &ret->unit_files, &ret->files, &ret->values,
                            &ret->functions};
    for (size_t i = 0; i < LENGTH(parts); i++)
        *parts[i] = span_from(header, span_u64(offsets, i * WORD_BYTES));
    ret->module = module;
    ret->function_count = LESSER(span_u64(header, WORD_BYTES), ret->functions.size / WORD_BYTES);
    if (ret->format != GO_1_16) {
        u64 func_data = func_data_place(module, address, ret->format);
        ret->text = pointer_at(module, address + MODULE_TEXT * WORD_BYTES);
        ret->func_data = pointer_at(module, address + func_data * WORD_BYTES);
    }
    return true;
}

static bool scan_data(const struct module *module, struct section data, struct go_table *ret)
{
    for (u64 at = -data.address % WORD_BYTES; at < data.data.size; at += WORD_BYTES)
        if (try_moduledata(module, data.address + at, span_u64(data.data, at),
                           span_u64(data.data, at + WORD_BYTES), ret))
            return true;
    return false;
}

static bool scan_relocations(const struct module *module, struct go_table *ret)
{
    struct span relocations = module_relocations(module);
    Elf64_Rela pair[2];
    for (u64 at = 0; span_read(relocations, at, pair, sizeof(pair)); at += sizeof(*pair))
        if (try_moduledata(module, pair[0].r_offset, (u64)pair[0].r_addend, (u64)pair[1].r_addend,
                           ret))
            return true;
    return false;
}

bool go_locate_table(const struct module *module, struct go_table *ret)
{
    struct section data = section_named(module_elf(module), ".go.module");
    if (data.data.size == 0)
        data = section_named(module_elf(module), ".noptrdata");
    if (data.data.size)
        return scan_data(module, data, ret) || scan_relocations(module, ret);
    if (!has_go_note(module))
        return false;

    size_t count;
    const Elf64_Phdr *segments = module_segments(module, &count);
    for (size_t i = count; i-- > 0;) {
        data = (struct section){segments[i].p_vaddr, module_span(module, segments[i].p_vaddr)};
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_W &&
            scan_data(module, data, ret))
            return true;
    }
    return scan_relocations(module, ret);
}
