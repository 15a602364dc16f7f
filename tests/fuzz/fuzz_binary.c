/* A damaged ELF file, of Go or another language, still gives well-formed rules and names. */
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "native/go/names.h"
#include "native/go/table.h"
#include "native/names/debug_file.h"
#include "native/rules.h"
#include "native/symbols.h"
#include "runtimes/helper/requests.h"
#include "tests/fuzz/damage.h"

#define ADDRESSES 6
#define NEARBY_BYTES 64
#define GO_HEADER_BYTES 72
#define GO_MODULE_BYTES 336

enum option {
    OPTION_NO_SECTIONS = 7, /* if all are set */
    OPTION_AS_DEBUG_FILE = 8,
};

struct seed {
    int fd;
    struct span image; /* writable, and shared with the file */
    struct module *sound;
    struct span code;
    struct span go_module;
};

struct places {
    struct span items[128];
    size_t count;
};

struct opener {
    struct debug_file_opener opener;
    const struct seed *damaged;
};

static struct seed *seeds;
static size_t seed_count;

static u64 offset_of(const struct seed *seed, struct span part)
{
    return (u64)part.bytes - (u64)module_image(seed->sound).bytes;
}

static struct span find_go_module(struct module *module)
{
    u64 table = section_named(module_elf(module), ".gopclntab").address;
    struct span image = module_image(module);
    struct span data = section_named(module_elf(module), ".go.module").data;
    data = data.size ? data : section_named(module_elf(module), ".noptrdata").data;
    const u8 *found = data.size ? memmem(data.bytes, data.size, &table, sizeof(table)) : nullptr;
    return found ? span_part(image, (u64)(found - image.bytes), GO_MODULE_BYTES) : data;
}

void fuzz_prepare(void)
{
    AUTO_FREE struct buffer *files = nullptr;
    seed_count = fuzz_load_seeds(&files);
    seeds = allocate(seed_count * sizeof(*seeds));
    for (size_t i = 0; i < seed_count; i++) {
        struct seed *seed = &seeds[i];
        struct span file = {files[i].items, files[i].count};
        seed->fd = fuzz_file(file);
        seed->image = (struct span){
            mmap(nullptr, file.size, PROT_READ | PROT_WRITE, MAP_SHARED, seed->fd, 0), file.size};
        REQUIRE(module_open(fuzz_file(file), "sound", &seed->sound) == 0);
        seed->go_module = find_go_module(seed->sound);
        size_t count;
        const Elf64_Phdr *segments = module_segments(seed->sound, &count);
        for (size_t at = 0; at < count; at++)
            if (segments[at].p_type == PT_LOAD && segments[at].p_flags & PF_X)
                seed->code = module_span(seed->sound, segments[at].p_vaddr);
        buffer_done(&files[i]);
    }
}

static void add_place(struct places *places, struct span place)
{
    if (place.size > 0 && places->count < LENGTH(places->items))
        places->items[places->count++] = place;
}

/* Of a table with thousands of functions, what is read for this one. */
static void add_go_places(const struct seed *seed, const struct go_function *function,
                          struct places *places)
{
    const struct go_table *table = function->table;
    size_t field = table->format == GO_1_16 ? sizeof(u64) : sizeof(u32);
    struct span entry = table->functions;
    while (table->text + span_number(entry, 0, field) != function->code.start)
        entry = span_from(entry, 2 * field);
    const u32 tables[] = {function->frame_sizes, function->files, function->lines,
                          function->inline_indexes};
    for (size_t i = 0; i < LENGTH(tables); i++)
        add_place(places, span_part(table->values, tables[i], NEARBY_BYTES));
    add_place(places, span_part(entry, 0, 3 * field));
    add_place(places, span_part(table->functions, span_number(entry, field, field), 96));
    add_place(places, span_part(function->inline_tree, 0, NEARBY_BYTES));
    add_place(places, (struct span){table->names.bytes - GO_HEADER_BYTES, GO_HEADER_BYTES});
    add_place(places, (struct span){(const u8 *)function->name, strlen(function->name) + 1});
    add_place(places, section_named(module_elf(seed->sound), ".go.buildinfo").data);
    add_place(places, seed->go_module);
}

static void find_places(const struct seed *seed, u64 offset, struct places *places)
{
    struct span image = module_image(seed->sound);
    Elf64_Ehdr header = {};
    REQUIRE(span_read(image, 0, &header, sizeof(header)));
    add_place(places, span_part(image, 0, header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr)));
    add_place(places, span_from(image, header.e_shoff));
    add_place(places, span_part(image, offset, NEARBY_BYTES));
    add_place(places, span_part(image, offset - LESSER(offset, NEARBY_BYTES), NEARBY_BYTES));

    u64 address;
    struct go_function function;
    if (module_address_of(seed->sound, offset, &address) == 0 &&
        go_find_function(seed->sound, address, &function, &(struct extent){})) {
        add_go_places(seed, &function, places);
        return;
    }
    Elf *elf = module_elf(seed->sound);
    for (struct section_cursor cursor = {}; next_section(elf, &cursor);)
        add_place(places, section_data(elf, &cursor.header));
}

static int open_seed(struct debug_file_opener *opener, enum file_root root, UNUSED const char *path)
{
    const struct seed *damaged = CONTAINER_OF(opener, struct opener, opener)->damaged;
    return damaged && root == ROOT_HOST ? dup(damaged->fd) : -ENOENT;
}

static void check_rules(struct module *module, u64 offset)
{
    static union unwind_rule rules[CHUNK_BYTES];
    size_t count = rules_for_chunk(module, offset >> CHUNK_BITS, rules);
    REQUIRE(count >= 1 && count <= CHUNK_BYTES && rules[0].start == 0);
    for (size_t i = 1; i < count; i++)
        REQUIRE(rules[i - 1].start < rules[i].start && rules[i].start < CHUNK_BYTES);
}

static void check_names(struct module *module, u64 offset, struct opener *opener)
{
    u64 offsets[ADDRESSES];
    for (u64 i = 0; i < ADDRESSES; i++)
        offsets[i] = offset + 4 * i * i * i;
    struct checking_sink sink = checking_sink(ADDRESSES);
    (void)symbols_name(module, offsets, ADDRESSES, true, &opener->opener, &sink.sink);
    REQUIRE(sink.outermost_count == ADDRESSES);
    REQUIRE(symbols_source(module, &opener->opener) < NAME_SOURCE_COUNT);
}

static void print_symbol(UNUSED void *context, const char *name, UNUSED const Elf64_Sym *symbol)
{
    (void)fputs(name, fuzz_nowhere);
}

static void check_symbols(struct module *module)
{
    for (size_t runtime = RUNTIME_native + 1; runtime < RUNTIME_COUNT; runtime++)
        (void)runtimes[runtime]->recognise(module);
    (void)module_find_export(module, "main", &(struct module_symbol){});
    visit_symbols(module_exports(module), print_symbol, nullptr);
    visit_symbols(symtab_of(module_elf(module)), print_symbol, nullptr);
    struct span release = go_release(module);
    free(duplicate(release.size ? release.bytes : (const u8 *)"", release.size));
}

static void check(const struct seed *seed, u64 offset, bool as_debug_file)
{
    AUTO(module) *module = nullptr;
    (void)debug_file_is_of(seed->fd, build_id_of(module_elf(seed->sound)).hex);
    if (module_open(dup(seed->fd), "/bin/damaged", &module) < 0)
        return;
    /* The rest of the last page is mapped, but is no part of the file. */
    struct span image = module_image(module);
    ASAN_POISON_MEMORY_REGION(image.bytes + image.size, -image.size % PAGE_BYTES);
    check_rules(module, offset);
    check_names(module, offset, &(struct opener){{open_seed}, as_debug_file ? seed : nullptr});
    check_symbols(module);
    ASAN_UNPOISON_MEMORY_REGION(image.bytes + image.size, -image.size % PAGE_BYTES);
}

void fuzz_one(struct span input)
{
    struct plan plan = plan_of(input);
    const struct seed *seed = &seeds[plan.seed % seed_count];
    u64 offset = offset_of(seed, seed->code) + plan.spot % seed->code.size;
    struct places places = {.count = 0};
    find_places(seed, offset, &places);
    REQUIRE(places.count > 0);
    for (size_t i = 0; i < plan.count; i++) {
        struct span place = places.items[plan.damages[i].place % places.count];
        damage_in_place(&plan.damages[i],
                        span_part(seed->image, offset_of(seed, place), place.size));
    }
    if ((plan.options & OPTION_NO_SECTIONS) == OPTION_NO_SECTIONS)
        damage_in_place(&(struct damage){.size = 3},
                        span_from(seed->image, offsetof(Elf64_Ehdr, e_shoff)));
    check(seed, offset, plan.options & OPTION_AS_DEBUG_FILE);
    damage_undo();
}
