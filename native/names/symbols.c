/* Names a batch of a module's addresses from the best source that each one has. */
#include "native/symbols.h"

#include <inttypes.h>

#include "native/base/text.h"
#include "native/go/names.h"
#include "native/go/table.h"
#include "native/names/debug_file.h"
#include "native/names/demangle.h"
#include "native/names/implementations.h"
#include "native/names/plt.h"
#include "native/names/source_lines.h"
#include "native/names/symbol_match.h"
#include "native/unwind/cfi.h"
#include "native/unwind/trampoline.h"

struct batch {
    struct module *module;
    struct frame_sink *sink;
    struct build_id build_id;
    ARRAY(u64) addresses;  /* those that ELF and DWARF are to name */
    ARRAY(size_t) indexes; /* of each of them in the caller's list */

    Elf *elf; /* the module, mapped anew so that the pages of its tables go with the batch */
    struct debug_file debug_file;
    struct debug_file mini_debug_file;
    bool has_symtab;
    struct symbol_matches matches;
    struct symbol_matches implementations;
    struct source_lines *lines;
};

static void batch_done(struct batch *batch)
{
    source_lines_free(batch->lines);
    free(batch->implementations.items);
    free(batch->matches.items);
    debug_file_done(&batch->mini_debug_file);
    debug_file_done(&batch->debug_file);
    (void)elf_end(batch->elf);
    ARRAY_FREE(batch->indexes);
    ARRAY_FREE(batch->addresses);
}

static void offer_symbols(struct batch *batch, struct symbol_matches *matches)
{
    symbol_matches_begin(matches);
    struct symbol_table table = symtab_of(batch->elf);
    if (table.symbols.size == 0)
        table = symtab_of(batch->debug_file.elf);
    batch->has_symtab = table.symbols.size > 0;
    if (!batch->has_symtab &&
        (batch->mini_debug_file.elf || debug_file_inflate(batch->elf, &batch->mini_debug_file)))
        table = symtab_of(batch->mini_debug_file.elf);
    symbol_matches_offer_table(matches, table);
    if (!batch->has_symtab || !symbol_matches_cover_all(matches))
        symbol_matches_offer_table(matches, module_exports(batch->module));
    symbol_matches_finish(matches);
}

static void read_tables(struct batch *batch, bool may_read_dwarf, struct debug_file_opener *opener)
{
    struct addresses addresses = {batch->addresses.items, batch->addresses.count};
    batch->elf = elf_begin(module_fd(batch->module), ELF_C_READ_MMAP, nullptr);
    bool has_debug_file = !has_dwarf_section(batch->elf, "info") &&
                          debug_file_find(batch->module, opener, &batch->debug_file);
    if (may_read_dwarf && has_debug_file)
        batch->lines =
            source_lines_find(batch->debug_file.elf, batch->debug_file.path, addresses, opener);
    else if (may_read_dwarf)
        batch->lines = source_lines_find(batch->elf, module_path(batch->module), addresses, opener);
    batch->matches.addresses = addresses;
    batch->matches.items = allocate(addresses.count * sizeof(struct symbol_match));
    offer_symbols(batch, &batch->matches);
    if (symbol_matches_must_look_far(&batch->matches)) {
        batch->matches.looks_far = true;
        offer_symbols(batch, &batch->matches);
    }
}

/* An IFUNC's symbol is at its resolver. */
static const char *symbol_at(struct batch *batch, u64 address)
{
    struct symbol_match match = {};
    offer_symbols(batch, &(struct symbol_matches){.addresses = {&address, 1}, .items = &match});
    return match.covering.address == address ? match.covering.name : nullptr;
}

static const char *implemented_export(struct batch *batch, size_t index)
{
    struct symbol_matches *matches = &batch->implementations;
    if (!matches->items) {
        matches->addresses = batch->matches.addresses;
        matches->items = allocate(matches->addresses.count * sizeof(*matches->items));
        symbol_matches_begin(matches);
        visit_implementations(batch->module, symbol_matches_offer, matches);
    }
    return matches->items[index].covering.name;
}

/* Assembly may leave a symbol with no size. It then reaches to the next symbol or function. */
static const char *unsized_symbol(struct batch *batch, size_t index)
{
    const struct matched_symbol *nearest = &batch->matches.items[index].nearest;
    if (!nearest->name || nearest->size)
        return nullptr;
    struct extent range;
    bool has_cfi = cfi_find_function(batch->module, batch->addresses.items[index], &range);
    return (has_cfi || batch->has_symtab) && nearest->address >= range.start ? nearest->name
                                                                             : nullptr;
}

static struct frame frame_at(const struct batch *batch, u64 address)
{
    return (struct frame){
        .kind = FRAME_NATIVE,
        .module = module_path(batch->module),
        .build_id = *batch->build_id.hex ? batch->build_id.hex : nullptr,
        .address = address,
    };
}

static void name_by_address(struct frame *frame, u64 address, char name[FRAME_TEXT_MAX])
{
    bool is_vdso = strcmp(frame->module, MODULE_VDSO) == 0;
    (void)snprintf(name, FRAME_TEXT_MAX, "[%s+0x%" PRIx64 "]",
                   is_vdso ? "vdso" : text_file_name(frame->module), address);
    frame->name = name;
}

static void name_unnamed(struct batch *batch, struct frame *frame, char name[FRAME_TEXT_MAX])
{
    struct extent function;
    bool has_cfi = cfi_find_function(batch->module, frame->address, &function);
    name_by_address(frame, has_cfi ? function.start : frame->address, name);
    frame->note = batch->has_symtab
                      ? "no symbol covers this code; give it one, with .type and .size in assembly"
                      : "the binary is stripped; install its debug package, or put its debug file "
                        "under /usr/lib/debug/.build-id";
}

/* The function's extent, less other symbols within it. */
static void set_reach(struct batch *batch, size_t index, struct frame *frame)
{
    const struct symbol_match *match = &batch->matches.items[index];
    const struct matched_symbol *covering = &match->covering, *nearest = &match->nearest;
    struct extent reach = {covering->address, covering->address + covering->size};
    if (!covering->name && !cfi_find_function(batch->module, frame->address, &reach))
        return;
    u64 nearest_end = nearest->address + nearest->size;
    u64 start =
        GREATER(reach.start, nearest_end <= frame->address ? nearest_end : nearest->address);
    /* A signal trampoline may follow, and claims the byte before it. */
    u64 end = LESSER(reach.end - 1, match->next - 1);
    start = GREATER(start, frame->address - LESSER(frame->address, SYMBOL_NEAR));
    end = LESSER(end, frame->address + SYMBOL_NEAR);
    if (start <= frame->address && frame->address < end) {
        frame->reach_before = (u32)(frame->address - start);
        frame->reach_after = (u32)(end - frame->address);
    }
}

static void emit_frames(struct batch *batch, size_t index)
{
    struct frame frame = frame_at(batch, batch->addresses.items[index]);
    struct function_name room;
    char text[FRAME_TEXT_MAX];
    struct module_import import;
    const char *symbol = batch->matches.items[index].covering.name;

    if (!symbol && plt_find_stub(batch->module, frame.address, &import)) {
        symbol = import.resolver ? symbol_at(batch, import.resolver) : import.name;
        name_from_symbol(&frame, symbol ?: "[stub]", &room);
        (void)snprintf(text, sizeof(text), "%.*s@plt", FRAME_TEXT_MAX - 8, frame.name);
        frame.name = text;
    } else {
        symbol = symbol ?: source_lines_function(batch->lines, index);
        symbol = symbol ?: unsized_symbol(batch, index);
        symbol = symbol ?: implemented_export(batch, index);
        if (!symbol && is_signal_trampoline(module_span(batch->module, frame.address)))
            symbol = "__restore_rt"; /* as every C library calls it */
        if (symbol && *symbol && *symbol != '@')
            name_from_symbol(&frame, symbol, &room);
        else
            name_unnamed(batch, &frame, text);
        if (!is_signal_trampoline(module_span(batch->module, frame.address)))
            set_reach(batch, index, &frame);
    }
    source_lines_emit(batch->lines, index, &frame, batch->sink, batch->indexes.items[index]);
}

static void add_offset(struct batch *batch, size_t index, u64 file_offset)
{
    u64 address;
    if (module_address_of(batch->module, file_offset, &address) < 0) {
        struct frame frame = frame_at(batch, 0);
        char name[FRAME_TEXT_MAX];
        name_by_address(&frame, file_offset, name);
        frame.note = "the file has no code at this offset; was it overwritten while it ran?";
        batch->sink->add(batch->sink, index, &frame);
        return;
    }
    /* A handler returns to the trampoline's first byte, and no call lies before that. */
    if (is_signal_trampoline(module_span(batch->module, address + 1)))
        address++;
    else if (is_signal_trampoline(module_span(batch->module, address - TRAMPOLINE_CALL_AT)))
        address -= TRAMPOLINE_CALL_AT;
    struct frame frame = frame_at(batch, address);
    if (go_emit_frames(batch->module, &frame, batch->sink, index))
        return;
    ARRAY_PUSH(batch->addresses, address);
    ARRAY_PUSH(batch->indexes, index);
}

enum name_source symbols_source(struct module *module, struct debug_file_opener *opener)
{
    CLEANUP(batch_done) struct batch batch = {.module = module};
    Elf *elf = batch.elf = elf_begin(module_fd(module), ELF_C_READ_MMAP, nullptr);
    if (is_go_module(module))
        return NAMES_GO_TABLE;
    if (has_dwarf_section(elf, "info"))
        return NAMES_DWARF;
    if (debug_file_find(module, opener, &batch.debug_file))
        return NAMES_DEBUG_FILE;
    if (symtab_of(elf).symbols.size)
        return NAMES_SYMBOL_TABLE;
    return debug_file_inflate(elf, &batch.mini_debug_file) ? NAMES_MINI_DEBUG_INFO : NAMES_EXPORTS;
}

bool symbols_name(struct module *module, const u64 *file_offsets, size_t count, bool may_read_dwarf,
                  struct debug_file_opener *opener, struct frame_sink *sink)
{
    CLEANUP(batch_done)
    struct batch batch = {module, sink, .build_id = build_id_of(module_elf(module))};
    for (size_t i = 0; i < count; i++)
        add_offset(&batch, i, file_offsets[i]);
    if (batch.addresses.count)
        read_tables(&batch, may_read_dwarf, opener);
    for (size_t i = 0; i < batch.addresses.count; i++)
        emit_frames(&batch, i);
    return batch.lines != nullptr;
}
