/* The profile model, and the text that is made of it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <unistr.h>

#include "orchestrator/outputs/formats.h"
#include "orchestrator/outputs/summary.h"
#include "orchestrator/profile/tables.h"

#define PERIOD 1000

static const struct profile_times times = {.start = 1700000000, .duration = 5000, .period = PERIOD};

static u32 add_frame(struct profile *profile, const char *name, enum frame_kind kind)
{
    return profile_add_frame(profile, &(struct frame){.name = name, .kind = kind});
}

#define ADD_SAMPLE(profile, owner, weight, ...)                                   \
    profile_add_sample(profile, SAMPLE_ON_CPU, owner, (const u32[]){__VA_ARGS__}, \
                       LENGTH(((const u32[]){__VA_ARGS__})), weight)

static void expect_text(const struct profile *profile,
                        void (*write)(const struct profile *, FILE *), const char *wanted)
{
    AUTO_FREE char *text = nullptr;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    write(profile, stream);
    assert_int_equal(fclose(stream), 0);
    assert_string_equal(text, wanted);
}

static void equal_frames_and_samples_are_shared(UNUSED void **state)
{
    AUTO(profile) *profile = profile_new(&times);
    u32 read = add_frame(profile, "read", FRAME_NATIVE);
    assert_int_equal(add_frame(profile, "read", FRAME_NATIVE), read);
    assert_int_not_equal(add_frame(profile, "read", FRAME_KERNEL), read);

    struct sample_owner owner = {.process = "cat", .pid = 7};
    ADD_SAMPLE(profile, &owner, 10, read);
    ADD_SAMPLE(profile, &owner, 20, read);
    owner.exec_generation++;
    ADD_SAMPLE(profile, &owner, 5, read);
    assert_int_equal(interner_count(&profile->samples), 2);
    assert_int_equal(interner_count(&profile->stacks), 1);
    assert_int_equal(profile_sample(profile, 0).weight, 30);
}

static void labels_tell_samples_apart_and_facts_are_replaced(UNUSED void **state)
{
    AUTO(profile) *profile = profile_new(&times);
    struct label labels[] = {{"service", "a"}, {"service", "b"}, {"pid", "1"}, {"pod", ""}};
    struct sample_owner owner = {.labels = labels, .label_count = LENGTH(labels)};
    profile_add_sample(profile, SAMPLE_ON_CPU, &owner, nullptr, 0, 1);
    owner = (struct sample_owner){.labels = labels + 1, .label_count = 1};
    profile_add_sample(profile, SAMPLE_ON_CPU, &owner, nullptr, 0, 1);
    const struct owner_row *first = profile_sample(profile, 0).owner;
    assert_int_equal(profile_label_rows(profile, first).count, 1);
    assert_string_equal(profile_label(profile, first, "service"), "a");
    assert_string_equal(profile_label(profile, profile_sample(profile, 1).owner, "service"), "b");

    profile_add_fact(profile, "region", "north");
    profile_add_fact(profile, "region", "a=b");
    assert_string_equal(profile_fact(profile, "region"), "a=b");
    assert_null(profile_fact(profile, "cloud"));
}

static void texts_are_bounded_and_printable(UNUSED void **state)
{
    AUTO(profile) *profile = profile_new(&times);
    u32 escaped = add_frame(profile, "a\033[2J\n\xff", FRAME_NATIVE);
    assert_string_equal(profile_frame(profile, escaped).name, "a?[2J??");

    char euros[3 * FRAME_TEXT_MAX + 1];
    for (size_t i = 0; i < FRAME_TEXT_MAX; i++)
        memcpy(euros + 3 * i, "€", sizeof("€"));
    const char *cut = profile_frame(profile, add_frame(profile, euros, FRAME_PHP)).name;
    assert_int_equal(strlen(cut), FRAME_TEXT_MAX / 3 * 3);
    assert_memory_equal(cut, euros, strlen(cut));
    assert_null(u8_check((const u8 *)cut, strlen(cut)));
}

static void a_signature_that_would_make_pprof_trim_the_name_is_dropped(UNUSED void **state)
{
    AUTO(profile) *profile = profile_new(&times);
    struct frame frame = {.name = "a.(*B[c]).d", .signature = "a.(*B[c]).d", .kind = FRAME_NATIVE};
    assert_string_equal(profile_frame(profile, profile_add_frame(profile, &frame)).signature, "");
    frame.signature = "_Z1fv";
    assert_string_equal(profile_frame(profile, profile_add_frame(profile, &frame)).signature,
                        "_Z1fv");
}

static void folded_spells_each_kind(UNUSED void **state)
{
    AUTO(profile) *profile = profile_new(&times);
    u32 stack[FRAME_KIND_COUNT];
    for (int kind = 0; kind < FRAME_KIND_COUNT; kind++)
        stack[FRAME_KIND_COUNT - 1 - kind] = add_frame(profile, kind ? "f" : "[truncated]", kind);
    profile_add_sample(profile, SAMPLE_ON_CPU, &(struct sample_owner){.process = "p"}, stack,
                       LENGTH(stack), 3 * PERIOD);
    profile_add_sample(profile, SAMPLE_ON_CPU, &(struct sample_owner){}, nullptr, 0, PERIOD);
    expect_text(profile, folded_write,
                "p;[truncated];f_[k];f;f_[j];f_[p];f_[rb];f_[php];f_[js] 3\n"
                "[unknown];[unknown] 1\n");
}

static void folded_adds_up_equal_lines_before_it_rounds(UNUSED void **state)
{
    AUTO(profile) *profile = profile_new(&times);
    for (u32 i = 1; i <= 10; i++) {
        struct frame frame = {.name = i % 2 ? "a;b" : "a:b", .kind = FRAME_NATIVE, .line = i};
        struct sample_owner owner = {.process = "x;y\n", .tid = i};
        ADD_SAMPLE(profile, &owner, PERIOD * 4 / 10, profile_add_frame(profile, &frame));
    }
    expect_text(profile, folded_write, "x:y?;a:b 4\n");
}

static void print_two_rows(const struct profile *profile, FILE *stream)
{
    summary_print(profile, 2, stream);
}

static void summary_counts_recursion_once(UNUSED void **state)
{
    AUTO(profile) *profile = profile_new(&times);
    expect_text(profile, print_two_rows, "");
    u32 outer = add_frame(profile, "outer", FRAME_NATIVE);
    u32 walk = add_frame(profile, "walk", FRAME_PYTHON);
    u32 leaf = add_frame(profile, "leaf", FRAME_KERNEL);
    const struct sample_owner owner = {.process = "p"};
    ADD_SAMPLE(profile, &owner, 30, walk, walk, walk, outer);
    ADD_SAMPLE(profile, &owner, 60, leaf, walk, walk, outer);
    ADD_SAMPLE(profile, &owner, 10, outer);
    expect_text(profile, print_two_rows,
                "  Self   Total  Function\n"
                " 60.0%   60.0%  leaf_[k]\n"
                " 30.0%   90.0%  walk_[p]\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_frames_and_samples_are_shared),
        cmocka_unit_test(labels_tell_samples_apart_and_facts_are_replaced),
        cmocka_unit_test(texts_are_bounded_and_printable),
        cmocka_unit_test(a_signature_that_would_make_pprof_trim_the_name_is_dropped),
        cmocka_unit_test(folded_spells_each_kind),
        cmocka_unit_test(folded_adds_up_equal_lines_before_it_rounds),
        cmocka_unit_test(summary_counts_recursion_once),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
