/*
 * Each unit's own ranges say whether it holds any of the addresses (clang and rustc write no
 * .debug_aranges). One walk over such a unit gives each address its function and inlined calls.
 */
#include "native/names/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <sys/mman.h>

#include "native/names/debug_file.h"
#include "native/names/demangle.h"

#define NESTING_MAX 256
#define MAPPED_BYTES_MAX (4 * MIB)

struct place {
    Dwarf_Die unit;
    ARRAY(Dwarf_Die) scopes; /* the function, then its inlined calls from the outermost */
};

struct source_lines {
    Dwarf *dwarf;
    Dwarf *shared;
    struct debug_file shared_file;
    struct addresses addresses;
    struct place *places;
};

static const char *const needed_sections[] = {
    "info",        "abbrev", "line",   "line_str", "str",
    "str_offsets", "addr",   "ranges", "rnglists", nullptr,
};

static void note_scope(struct place *place, Dwarf_Die *die, int tag)
{
    if (tag == DW_TAG_subprogram)
        place->scopes.count = 0;
    if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
        /* Past the limit, the innermost scope takes the place of the one before it. */
        place->scopes.count = LESSER(place->scopes.count, FRAME_INLINED_MAX - 1);
        ARRAY_PUSH(place->scopes, *die);
    } else {
        place->unit = *die;
    }
}

/* Notes `die` at each address that it covers, and says whether there was any. */
static bool claim_addresses(struct source_lines *lines, Dwarf_Die *die, int tag)
{
    bool any = false;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        /* The linker moves discarded functions to address 0 or 1. */
        if (start <= 1)
            continue;
        for (size_t i = first_from(lines->addresses, start);
             i < lines->addresses.count && lines->addresses.items[i] < end; i++) {
            struct place *place = &lines->places[i];
            if (tag == DW_TAG_inlined_subroutine && place->scopes.count == 0)
                continue;
            note_scope(place, die, tag);
            any = true;
        }
    }
    return any;
}

/* Says whether the children of `die` may hold any of the addresses. */
static bool visit_die(struct source_lines *lines, Dwarf_Die *die, bool *inside)
{
    int tag = dwarf_tag(die);
    switch (tag) {
    case DW_TAG_subprogram:
        /* Even a function that is elsewhere may define local classes and lambdas. */
        *inside = claim_addresses(lines, die, tag);
        return true;
    case DW_TAG_inlined_subroutine:
        return *inside && claim_addresses(lines, die, tag);
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return true;
    default:
        return false;
    }
}

static void walk_unit(struct source_lines *lines, Dwarf_Die *unit)
{
    Dwarf_Die path[NESTING_MAX];
    bool inside[NESTING_MAX + 1] = {false}; /* the function around this level holds an address */
    int depth = dwarf_child(unit, &path[0]) == 0 ? 0 : -1;
    while (depth >= 0) {
        inside[depth + 1] = inside[depth];
        if (visit_die(lines, &path[depth], &inside[depth + 1]) && depth + 1 < NESTING_MAX &&
            dwarf_child(&path[depth], &path[depth + 1]) == 0) {
            depth++;
            continue;
        }
        while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]) != 0)
            depth--;
    }
}

/* Left without the file that dwz split off, libdw would go looking for it by itself. */
static bool attach_shared_file(struct source_lines *lines, const char *path,
                               struct debug_file_opener *opener)
{
    const char *link;
    const void *id;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(lines->dwarf, &link, &id);
    if (id_size == 0)
        return true;
    if (id_size < 0 || !debug_file_find_shared(path, link, (struct span){id, (u64)id_size}, opener,
                                               &lines->shared_file))
        return false;
    lines->shared = open_dwarf(lines->shared_file.elf, needed_sections);
    if (lines->shared)
        dwarf_setalt(lines->dwarf, lines->shared);
    return lines->shared != nullptr;
}

/* What has been read of a file counts as our memory until then. `elf` must be mapped from one. */
static void unmap_pages(Elf *elf)
{
    size_t size = 0;
    char *image = elf_rawfile(elf, &size);
    (void)madvise(image, size, MADV_DONTNEED);
}

struct source_lines *source_lines_find(Elf *elf, const char *path, struct addresses addresses,
                                       struct debug_file_opener *opener)
{
    if (!has_dwarf_section(elf, "info"))
        return nullptr;
    struct source_lines *lines = NEW(struct source_lines);
    lines->addresses = addresses;
    lines->places = allocate(addresses.count * sizeof(*lines->places));
    lines->dwarf = open_dwarf(elf, needed_sections);
    if (!lines->dwarf || !attach_shared_file(lines, path, opener)) {
        source_lines_free(lines);
        return nullptr;
    }
    Dwarf_Die unit;
    u64 stretch = 0;
    for (Dwarf_CU *at = nullptr;
         dwarf_get_units(lines->dwarf, at, &at, nullptr, nullptr, &unit, nullptr) == 0;) {
        if (!unit.addr)
            continue;
        if (claim_addresses(lines, &unit, DW_TAG_compile_unit))
            walk_unit(lines, &unit);
        if (stretch != dwarf_dieoffset(&unit) / MAPPED_BYTES_MAX)
            unmap_pages(elf);
        stretch = dwarf_dieoffset(&unit) / MAPPED_BYTES_MAX;
    }
    return lines;
}

void source_lines_free(struct source_lines *lines)
{
    if (!lines)
        return;
    for (size_t i = 0; i < lines->addresses.count; i++)
        ARRAY_FREE(lines->places[i].scopes);
    free(lines->places);
    (void)dwarf_end(lines->dwarf);
    (void)dwarf_end(lines->shared);
    debug_file_done(&lines->shared_file);
    free(lines);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
    return text && *text ? text : nullptr;
}

static u32 number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? (u32)number
                                                                                      : 0;
}

/* A C function's linkage name is an internal alias, such as glibc's __GI_memcpy. */
static const char *symbol_of(Dwarf_Die *die)
{
    const char *linked = text_of(die, DW_AT_linkage_name) ?: text_of(die, DW_AT_MIPS_linkage_name);
    bool mangled = linked && linked[0] == '_' && (linked[1] == 'Z' || linked[1] == 'R');
    return mangled ? linked : text_of(die, DW_AT_name);
}

const char *source_lines_function(struct source_lines *lines, size_t index)
{
    if (!lines || lines->places[index].scopes.count == 0)
        return nullptr;
    return symbol_of(&lines->places[index].scopes.items[0]);
}

static const char *calling_file(Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Files *files;
    size_t count;
    if (!dwarf_hasattr(call, DW_AT_call_file) || dwarf_getsrcfiles(unit, &files, &count) != 0)
        return nullptr;
    return dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr);
}

static char *full_path(Dwarf_Die *unit, const char *file)
{
    if (!file)
        return nullptr;
    const char *folder = text_of(unit, DW_AT_comp_dir);
    if (file[0] == '/' || !folder || folder[0] != '/')
        return duplicate_text(file);
    return format_text("%s/%s", folder, file);
}

void source_lines_emit(struct source_lines *lines, size_t index, const struct frame *function,
                       struct frame_sink *sink, size_t sink_index)
{
    if (!lines || !lines->places[index].unit.addr) {
        sink->add(sink, sink_index, function);
        return;
    }
    struct place *place = &lines->places[index];
    Dwarf_Line *row = dwarf_getsrc_die(&place->unit, lines->addresses.items[index]);
    const char *file = dwarf_linesrc(row, nullptr, nullptr);
    int line = 0;
    (void)dwarf_lineno(row, &line);

    for (size_t depth = GREATER(place->scopes.count, 1); depth-- > 0;) {
        Dwarf_Die *scope = place->scopes.count ? &place->scopes.items[depth] : nullptr;
        AUTO_FREE char *path = full_path(&place->unit, file);
        struct function_name room;
        struct frame frame = *function;
        frame.file = path;
        frame.line = (u32)line;
        frame.first_line = scope ? number_of(scope, DW_AT_decl_line) : 0;
        if (depth > 0) {
            name_from_symbol(&frame, symbol_of(scope) ?: "[inlined]", &room);
            frame.inlined = true;
            frame.note = nullptr;
            file = calling_file(&place->unit, scope);
            line = (int)number_of(scope, DW_AT_call_line);
        }
        sink->add(sink, sink_index, &frame);
    }
}
