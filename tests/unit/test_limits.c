/* The limits that are too high to reach with real processes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sys/resource.h>

#include "orchestrator/processes/process.h"
#include "orchestrator/profile/window.h"

/* gcc has the function but not its header. */
size_t allocated_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");

static void expect_heap_under(size_t bytes)
{
    assert_in_range(allocated_bytes(), 1, bytes);
}

static void further_processes_are_known_only_from_their_first_sample(UNUSED void **state)
{
    struct process_table table = {};
    for (u32 pid = 2; pid < 4 * PROCESSES_MAX; pid++)
        processes_on_fork(&table, 1, pid, 1);
    assert_int_equal(HASH_COUNT(table.by_pid), 65536);
    expect_heap_under(32 * MIB);

    struct process_identity late = {.pid = 3 * PROCESSES_MAX};
    assert_null(processes_find(&table, late.pid));
    struct process *process = processes_match(&table, &late, 2);
    assert_ptr_equal(processes_find(&table, late.pid), process);
    assert_false(process->has_all_mappings);
    process_release(process);
    processes_retire_all(&table);
}

static void further_addresses_are_unknown(UNUSED void **state)
{
    struct catalog catalog;
    catalog_init(&catalog, nullptr);
    struct location_key key = {.kind = LOCATION_NATIVE};
    u32 number = 0;
    for (key.key = 0; key.key < LOCATIONS_MAX + 1000; key.key++)
        number = catalog_locate(&catalog, &key);
    assert_int_equal(interner_count(&catalog.locations), 1048576);
    expect_heap_under(160 * MIB);

    u32 frame = catalog.frames.items[catalog_location(&catalog, number)->first];
    assert_string_equal(profile_frame(catalog.names, frame).name, "[unknown]");
    key.key = 7;
    assert_int_not_equal(catalog_locate(&catalog, &key), number);
    catalog_done(&catalog);
}

static void a_full_window_takes_only_known_or_shallow_stacks(UNUSED void **state)
{
    static struct window_stack stack;
    struct window window = {};
    while (window_add(&window, &stack, 1024, 1, WINDOW_BYTES_MAX))
        assert_in_range(++stack.locations[0], 1, 65536);
    assert_in_range(window.bytes, 256 * MIB, 257 * MIB);
    expect_heap_under(272 * MIB);

    assert_true(window_add(&window, &stack, 2, 1, WINDOW_BYTES_MAX));
    stack.locations[0] = 0;
    assert_true(window_add(&window, &stack, 1024, 1, WINDOW_BYTES_MAX));
    window_done(&window);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(further_processes_are_known_only_from_their_first_sample),
        cmocka_unit_test(further_addresses_are_unknown),
        cmocka_unit_test(a_full_window_takes_only_known_or_shallow_stacks),
    };
    if (setrlimit(RLIMIT_CPU, &(struct rlimit){30, 30}) < 0)
        return 1;
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
