/* V8's tables come from the target, so their decoders must take any bytes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "runtimes/node/positions.h"

static struct node_offsets offsets_of(u32 major, u32 minor)
{
    struct node_offsets at;
    assert_true(node_offsets_for(major, minor, &at));
    return at;
}

static void versions_between_and_beyond_the_known_are_refused(UNUSED void **state)
{
    struct node_offsets at;
    assert_false(node_offsets_for(11, 4, &at));
    assert_false(node_offsets_for(99, 3, &at));
    assert_false(node_offsets_for(10, 103, &at));
}

static void a_table_is_read_in_steps(UNUSED void **state)
{
    /* Code +1 and position +202, then code +4 and position -2: each doubled, seven bits a byte. */
    static const u8 table[] = {0x02, 0x94, 0x03, 0x08, 0x03};
    struct node_offsets at = offsets_of(11, 3);
    struct position_reader reader = node_read_positions(&at, (struct span){table, sizeof(table)});
    assert_true(node_next_position(&reader));
    assert_int_equal(reader.code_offset, 0);
    assert_int_equal(node_unpack_position(&at, reader.packed).script_offset, 100);
    assert_int_equal(node_unpack_position(&at, reader.packed).inlining, NODE_NOT_INLINED);
    assert_true(node_next_position(&reader));
    assert_int_equal(reader.code_offset, 4);
    assert_int_equal(node_unpack_position(&at, reader.packed).script_offset, 99);
    assert_false(node_next_position(&reader));
}

static void any_bytes_lead_forward_and_end(UNUSED void **state)
{
    struct node_offsets at = offsets_of(14, 6);
    u16 seed[3] = {1, 2, 3};
    for (u32 round = 0; round < 5000; round++) {
        u8 bytes[96];
        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = (u8)(nrand48(seed) >> 8) | (round % 3 == 0 && i % 8 ? 0x80 : 0);
        struct span all = {bytes, round % sizeof(bytes)};

        struct position_reader positions = node_read_positions(&at, all);
        for (s32 before = -1; node_next_position(&positions); before = positions.code_offset)
            assert_true(positions.code_offset >= before);
        struct baseline_reader baseline = node_read_baseline(all, all, all);
        while (node_next_baseline(&baseline))
            assert_in_range(baseline.next_bytecode_offset, baseline.bytecode_offset + 1, all.size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(versions_between_and_beyond_the_known_are_refused),
        cmocka_unit_test(a_table_is_read_in_steps),
        cmocka_unit_test(any_bytes_lead_forward_and_end),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
