/* What the supervisor reads from helpers, and what helpers read from JITs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "native/jit_map.h"
#include "runtimes/helper/protocol.h"

static void test_a_damaged_reply_yields_only_sound_frames(UNUSED void **state)
{
    const struct frame sent = {.name = "f", .file = "a.py", .line = 3, .kind = FRAME_PYTHON};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        CLEANUP(buffer_done) struct buffer body = {};
        part_put_frame(&body, 1, &sent);
        part_put_frame(&body, 2, &sent);
        if (round % 2)
            body.count = 1 + (size_t)rand_r(&seed) % body.count;
        for (int i = 0; i < round % 4; i++)
            body.items[(size_t)rand_r(&seed) % body.count] = (u8)rand_r(&seed);
        CLEANUP(message_done)
        struct message message = {.fd = -1,
                                  .body = {duplicate(body.items, body.count), body.count}};

        size_t index, count = 0;
        for (struct frame frame; part_take_frame(&message, &index, &frame); count++) {
            assert_in_range(frame.kind, 0, FRAME_KIND_COUNT - 1);
            assert_in_range(strlen(frame.name), 0, body.count);
            assert_true(round % 4 || (frame.line == 3 && strcmp(frame.file, "a.py") == 0));
        }
        assert_true(round % 4 || count == 2);
    }
}

static char answer[FRAME_TEXT_MAX];

static void keep_name(UNUSED struct frame_sink *sink, UNUSED size_t index,
                      const struct frame *frame)
{
    (void)snprintf(answer, sizeof(answer), "%s", frame->name);
}

static const char *name_at(const struct jit_map *map, int fd, u64 address, u64 from, u64 to)
{
    answer[0] = '\0';
    jit_map_answer(map, fd, &(struct jit_question){address, from, to}, 1, true,
                   &(struct frame_sink){keep_name});
    return answer;
}

static void append(struct jit_map *map, int fd, const char *text, u64 now)
{
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    jit_map_update(map, fd, now);
}

static void test_a_perf_map_is_read_as_it_grows(UNUSED void **state)
{
    AUTO(jit_map) *map = jit_map_new();
    AUTO_FD int fd = memfd_create("map", MFD_CLOEXEC);
    append(map, fd, "1000 10 stale\n\nrubbish\n0x1000 0x10 old one\r\n2000 10 ha", 100);
    assert_string_equal(name_at(map, fd, 0x100f, 50, 100), "old one");
    assert_string_equal(name_at(map, fd, 0x1010, 50, 100), "");
    assert_string_equal(name_at(map, fd, 0x2000, 50, 100), "");

    append(map, fd, "lves\n1000 8 new\n", 200);
    assert_string_equal(name_at(map, fd, 0x2000, 50, 100), "halves");
    assert_string_equal(name_at(map, fd, 0x1000, 50, 100), "old one");
    assert_string_equal(name_at(map, fd, 0x1000, 150, 200), JIT_UNKNOWN_NAME);
    assert_string_equal(name_at(map, fd, 0x1000, 250, 300), "new");
}

static void test_a_jitdump_is_read_by_time_and_survives_damage(UNUSED void **state)
{
    /* The header, a load of "name" at 0x1000 at time 5, and its move to 0x2000 at time 9. */
    const u64 sound[] = {0x14a695444, 40, 0,      0,      0,      64UL << 32, 5,
                         0,           0,  0x1000, 16,     0,      0x656d616e, 64UL << 32 | 1,
                         9,           0,  0,      0x1000, 0x2000, 16,         0};
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        u8 bytes[sizeof(sound)];
        memcpy(bytes, sound, sizeof(bytes));
        for (int i = 0; i < round % 4; i++)
            bytes[(size_t)rand_r(&seed) % sizeof(bytes)] = (u8)rand_r(&seed);
        AUTO(jit_map) *map = jit_map_new();
        AUTO_FD int fd = memfd_create("dump", MFD_CLOEXEC);
        assert_int_equal(write(fd, bytes, sizeof(bytes)), sizeof(bytes));
        jit_map_update(map, fd, 100);
        const char *moved = name_at(map, fd, 0x2000, 10, 20);
        assert_true(round % 4 || strcmp(moved, "name") == 0);
        assert_true(round % 4 || !*name_at(map, fd, 0x2000, 6, 7));
    }
}

static void test_a_short_jitdump_record_takes_nothing_from_the_next(UNUSED void **state)
{
    /* As above, but the move claims to end before its new address. */
    const u64 words[] = {0x14a695444, 40, 0,      0,      0,      64UL << 32, 5,
                         0,           0,  0x1000, 16,     0,      0x656d616e, 40UL << 32 | 1,
                         9,           0,  0,      0x1000, 0x2000, 16,         0};
    AUTO(jit_map) *map = jit_map_new();
    AUTO_FD int fd = memfd_create("dump", MFD_CLOEXEC);
    assert_int_equal(write(fd, words, sizeof(words)), sizeof(words));
    jit_map_update(map, fd, 100);
    assert_string_equal(name_at(map, fd, 0x1000, 10, 20), "name");
    assert_string_equal(name_at(map, fd, 0x2000, 10, 20), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_damaged_reply_yields_only_sound_frames),
        cmocka_unit_test(test_a_perf_map_is_read_as_it_grows),
        cmocka_unit_test(test_a_jitdump_is_read_by_time_and_survives_damage),
        cmocka_unit_test(test_a_short_jitdump_record_takes_nothing_from_the_next),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
