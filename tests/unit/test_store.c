#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "native/base/cleanup.h"
#include "orchestrator/samplers/store_writer.h"

static size_t rules_in(u32 chunk)
{
    return 1 + chunk * 37 % (chunk % 50 ? 200 : CHUNK_BYTES);
}

static void test_a_chunk_is_found_whole_or_not_at_all(UNUSED void **state)
{
    enum {
        CHUNKS = 12000,
        RECENT = 500
    };
    AUTO_FREE struct store *store = NEW(struct store);
    static union unwind_rule rules[CHUNK_BYTES];
    for (u32 chunk = 0; chunk < CHUNKS; chunk++) {
        for (size_t i = 0; i < rules_in(chunk); i++)
            rules[i].bits = chunk;
        store_put_chunk(store, 1, chunk, rules, rules_in(chunk));
    }
    assert_null(store_find_chunk(store, 1, 0));
    assert_null(store_find_chunk(store, 2, CHUNKS - 1));
    for (u32 chunk = 0; chunk < CHUNKS; chunk++) {
        const struct stored_chunk *found = store_find_chunk(store, 1, chunk);
        assert_true(found || chunk < CHUNKS - RECENT);
        for (size_t i = 0; found && i < rules_in(chunk); i++)
            assert_int_equal(((const u64 *)(found + 1))[i], chunk);
    }
}

static void test_a_space_belongs_to_one_program(UNUSED void **state)
{
    AUTO_FREE struct store *store = NEW(struct store);
    struct process_identity process = {.pid = 5, .start_time = 6, .exec_generation = 7};
    struct process_identity after_exec = {.pid = 5, .start_time = 6, .exec_generation = 8};
    struct process_identity reused = {.pid = 5, .start_time = 9, .exec_generation = 7};
    u32 position =
        store_put_space(store, (struct stored_space){.scope = 3}, "layout", 7, &(struct buffer){});
    store_bind(store, &process, position);
    assert_int_equal(store_space_at(store, store_find_space(store, &process))->scope, 3);
    assert_int_equal(store_find_space(store, &after_exec), 0);
    assert_int_equal(store_find_space(store, &reused), 0);
    store_bind(store, &process, 0);
    assert_int_equal(store_find_space(store, &process), 0);

    /* It is renewed before it is given up, and given up before it is overwritten. */
    store_bind(store, &process, position);
    while (store_find_space(store, &process)) {
        assert_int_equal(store_space_at(store, position)->scope, 3);
        (void)store_put_space(store, (struct stored_space){}, nullptr, 0, &(struct buffer){});
    }
    assert_false(store_space_is_fresh(store, position));
}

static void test_few_new_functions_pass_for_named(UNUSED void **state)
{
    AUTO_FREE struct store *store = NEW(struct store);
    u32 mistaken = 0;
    for (u64 key = 0; key < 100000; key++) {
        mistaken += store_is_named(store, function_hash(1, key * 16));
        store_mark_named(store, 1, key * 16);
        assert_true(store_is_named(store, function_hash(1, key * 16)));
    }
    assert_in_range(mistaken, 0, 100);
}

static int compare_words(const void *a, const void *b)
{
    return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

/* As a runtime's functions do, whose keys must differ. */
static void test_neighbours_with_close_numbers_hash_apart(UNUSED void **state)
{
    enum {
        SIDE = 512
    };
    static u64 hashes[SIDE * SIDE];
    for (u64 i = 0; i < LENGTH(hashes); i++)
        hashes[i] = hash_mix(0x7f1234560000 + i / SIDE * 8, 87UL << 32 | i % SIDE);
    qsort(hashes, LENGTH(hashes), sizeof(*hashes), compare_words);
    for (size_t i = 1; i < LENGTH(hashes); i++)
        assert_true(hashes[i] != hashes[i - 1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_chunk_is_found_whole_or_not_at_all),
        cmocka_unit_test(test_a_space_belongs_to_one_program),
        cmocka_unit_test(test_neighbours_with_close_numbers_hash_apart),
        cmocka_unit_test(test_few_new_functions_pass_for_named),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
