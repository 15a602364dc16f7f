/* Real files with seeded damage to their tables still give well-formed rules and names. */
#include "tests/unit/native_support.h"

#include "native/go/table.h"

#define ROUNDS 150
#define PLACES 8

static u64 random_below(u64 *seed, u64 limit)
{
    *seed = hash_mix(*seed, 1);
    return *seed % GREATER(limit, 1);
}

static void ignore_symbol(UNUSED void *context, UNUSED const char *name,
                          UNUSED const Elf64_Sym *symbol)
{
}

static void exercise(struct module *module, const u64 offsets[PLACES])
{
    for (size_t i = 0; i < PLACES; i++) {
        union unwind_rule rules[CHUNK_BYTES];
        size_t count = rules_for_chunk(module, offsets[i] >> CHUNK_BITS, rules);
        assert_in_range(count, 1, CHUNK_BYTES);
        assert_int_equal(rules[0].start, 0);
        for (size_t j = 1; j < count; j++)
            assert_in_range(rules[j].start, rules[j - 1].start + 1, CHUNK_BYTES - 1);
    }
    struct frame_log log = {.sink = {log_frame}};
    (void)symbols_name(module, offsets, PLACES, true, &(struct debug_file_opener){open_nothing},
                       &log.sink);
    assert_int_equal(log.outermost_count, PLACES);

    struct module_symbol symbol;
    (void)module_find_export(module, "main", &symbol);
    visit_symbols(module_exports(module), ignore_symbol, nullptr);
    visit_symbols(symtab_of(module_elf(module)), ignore_symbol, nullptr);
}

/* Damages a section, or the file's headers, most heavily near the start, where the counts are. */
static void damage(struct module *original, u8 *copy, u64 *seed)
{
    struct span image = module_image(original);
    Elf64_Ehdr header = {};
    assert_true(span_read(image, 0, &header, sizeof(header)));
    GElf_Shdr section;
    u64 which = random_below(seed, header.e_shnum + 4);
    struct span part = which % 2 ? span_part(image, 0, KIB) : span_from(image, header.e_shoff);
    if (gelf_getshdr(elf_getscn(module_elf(original), which), &section) &&
        section_data(module_elf(original), &section).size)
        part = section_data(module_elf(original), &section);
    for (u64 left = 1 + random_below(seed, 1 + part.size / 64); left > 0 && part.bytes; left--) {
        u64 at = random_below(seed, 1 + random_below(seed, part.size));
        copy[part.bytes - image.bytes + at] = (u8)(left % 3 ? random_below(seed, 256) : 0xff);
    }
}

static void survives_damage(const char *path, bool is_go)
{
    AUTO(module) *original = open_file(path);
    assert_int_equal(is_go_module(original), is_go);
    struct span image = module_image(original);
    struct section text = section_named(module_elf(original), ".text");
    u64 seed = 1;
    size_t opened = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        AUTO_FREE u8 *copy = duplicate(image.bytes, image.size);
        damage(original, copy, &seed);
        u64 offsets[PLACES];
        u64 stride = text.data.size / PLACES;
        for (size_t i = 0; i < PLACES; i++)
            offsets[i] =
                file_offset_of(original, text.address) + i * stride + random_below(&seed, stride);
        AUTO(module) *module = nullptr;
        size_t size = round % 16 ? image.size : random_below(&seed, image.size);
        if (module_open(memory_file(copy, size), path, &module) == 0) {
            exercise(module, offsets);
            opened++;
        }
    }
    assert_true(opened > ROUNDS / 2);
}

static void damaged_c(UNUSED void **state)
{
    survives_damage("/proc/self/exe", false);
}

static void damaged_go(UNUSED void **state)
{
    survives_damage("build/workloads/shares-go", true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(damaged_c), cmocka_unit_test(damaged_go)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
