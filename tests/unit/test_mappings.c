#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "native/base/cleanup.h"
#include "native/base/clock.h"
#include "orchestrator/processes/mappings.h"

#define PAGES 48

/* What a page holds: the file's inode, or 0 for anonymous memory, and the offset in it. */
struct page {
    bool mapped;
    u64 inode;
    u64 file_offset;
};

static void expect_pages(const struct mappings *mappings, const struct page *pages)
{
    for (u64 i = 0; i < PAGES; i++) {
        const struct mapping *found = mappings_find(mappings, i * PAGE_BYTES);
        assert_int_equal(found != nullptr, pages[i].mapped);
        if (!found)
            continue;
        assert_int_equal(found->file ? found->file->inode : 0, pages[i].inode);
        if (found->file)
            assert_int_equal(found->file_offset + i * PAGE_BYTES - found->start,
                             pages[i].file_offset);
    }
}

static void test_mappings_agree_with_a_page_table(UNUSED void **state)
{
    unsigned seed = 1;
    for (int round = 0; round < 300; round++) {
        CLEANUP(mappings_done) struct mappings mappings = {};
        CLEANUP(mappings_done) struct mappings child = {};
        struct page pages[PAGES] = {};
        for (u64 time = 1; time < 20; time++) {
            u64 first = (u64)rand_r(&seed) % (PAGES - 12), count = 1 + (u64)rand_r(&seed) % 12;
            u64 inode = (u64)rand_r(&seed) % 3, offset = (u64)rand_r(&seed) % 4 * PAGE_BYTES;
            bool fills_in = rand_r(&seed) % 3 == 0;
            struct mapping mapping = {
                .start = first * PAGE_BYTES,
                .end = (first + count) * PAGE_BYTES,
                .file_offset = offset,
                .file = mapped_file_new(1, inode, "/file"),
            };
            if (fills_in)
                mappings_fill_in(&mappings, &mapping);
            else
                (void)mappings_add(&mappings, &mapping, time);
            mapped_file_release(mapping.file);
            for (u64 i = 0; i < count; i++)
                if (!fills_in || !pages[first + i].mapped)
                    pages[first + i] = (struct page){true, inode, offset + i * PAGE_BYTES};
            expect_pages(&mappings, pages);
        }
        mappings_copy(&child, &mappings);
        expect_pages(&child, pages);
    }
}

static size_t range_count(const struct mappings *mappings, u64 time)
{
    CLEANUP(buffer_done) struct buffer ranges = {};
    mappings_to_ranges(mappings, time, false, &ranges);
    return ranges.count / sizeof(struct code_range);
}

static void test_code_that_replaced_other_code_is_withheld(UNUSED void **state)
{
    CLEANUP(mappings_done) struct mappings mappings = {};
    struct mapping library = {.end = PAGE_BYTES, .file = mapped_file_new(1, 7, "/a (deleted)")};
    assert_string_equal(library.file->path, "/a");
    assert_true(mappings_add(&mappings, &library, 10));
    assert_false(mappings_add(&mappings, &library, 20));
    mapped_file_release(library.file);
    assert_false(mappings.any_replaced);

    mappings.list.items[0].was_published = true;
    assert_true(mappings_add(&mappings, &(struct mapping){.end = PAGE_BYTES}, 30));
    assert_int_equal(range_count(&mappings, 29 + WITHHOLDING_TIME), 0);
    assert_int_equal(range_count(&mappings, 30 + WITHHOLDING_TIME), 1);
}

static void test_code_over_a_fresh_reservation_is_not_withheld(UNUSED void **state)
{
    CLEANUP(mappings_done) struct mappings mappings = {};
    assert_true(mappings_add(&mappings, &(struct mapping){.end = 128 * MIB}, 10));
    assert_int_equal(range_count(&mappings, 20), 0);
    struct mapping builtins = {MIB, 2 * MIB, .file = mapped_file_new(1, 7, "/a"), .tried = true};
    assert_true(mappings_add(&mappings, &builtins, 30));
    mapped_file_release(builtins.file);
    assert_int_equal(range_count(&mappings, SECOND), 3);
}

static void test_files_come_first_among_too_many_ranges(UNUSED void **state)
{
    CLEANUP(mappings_done) struct mappings mappings = {};
    CLEANUP(buffer_done) struct buffer ranges = {};
    struct mapping mapping = {};
    for (u64 i = 0; i < 3 * CODE_RANGES_MAX; i++) {
        mapping = (struct mapping){.start = 2 * i * PAGE_BYTES, .end = (2 * i + 1) * PAGE_BYTES};
        (void)mappings_add(&mappings, &mapping, 1);
    }
    mapping =
        (struct mapping){1UL << 40, 2UL << 40, .file = mapped_file_new(1, 7, "/a"), .tried = true};
    (void)mappings_add(&mappings, &mapping, 1);
    mapped_file_release(mapping.file);

    mappings_to_ranges(&mappings, 1, false, &ranges);
    assert_int_equal(ranges.count, CODE_RANGES_MAX * sizeof(struct code_range));
    assert_int_equal(((struct code_range *)ranges.items)[CODE_RANGES_MAX - 1].start, 1UL << 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_mappings_agree_with_a_page_table),
        cmocka_unit_test(test_code_that_replaced_other_code_is_withheld),
        cmocka_unit_test(test_code_over_a_fresh_reservation_is_not_withheld),
        cmocka_unit_test(test_files_come_first_among_too_many_ranges),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
