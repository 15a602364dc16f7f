/* Random profiles come back from each format, and keep their counts when they are added up. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "native/base/clock.h"
#include "orchestrator/inputs/file.h"
#include "orchestrator/outputs/col.h"
#include "orchestrator/outputs/formats.h"
#include "orchestrator/profile/combine.h"
#include "orchestrator/profile/pprof.h"
#include "orchestrator/profile/tables.h"
#include "orchestrator/profile/window.h"

#define PERIOD (10 * MILLISECOND)
#define ROUNDS 100

typedef void profile_writer(const struct profile *profile, FILE *stream);

static const struct profile_times times = {.start = 1700000000, .duration = 5000, .period = PERIOD};

static u32 below(u32 limit)
{
    return (u32)random() % limit;
}

static const char *random_text(void)
{
    static const char *const texts[] = {nullptr,      "",        "f",          "f_[k]",
                                        "a::b<c>(d)", "a;b 1",   "#</script>", "pid",
                                        "größe",      "/bin/sh", "/lib/c.so"};
    return texts[below(LENGTH(texts))];
}

/* In folded text, a first field with a kind's suffix is a frame. */
static const char *random_process(void)
{
    const char *text = random_text();
    return text && strstr(text, "_[") ? "nginx: worker" : text;
}

static struct profile *random_profile(u32 sample_count, u32 depth_max, bool waits)
{
    struct profile *profile = profile_new(&times);
    AUTO_FREE u32 *stack = allocate(depth_max * sizeof(u32));
    for (u32 i = 0; i < sample_count; i++) {
        u32 depth = below(depth_max);
        bool all_inlined = below(8) == 0;
        for (u32 at = 0; at < depth; at++) {
            struct frame frame = {
                .name = random_text(),
                .signature = random_text(),
                .module = random_text(),
                .file = random_text(),
                .build_id = random_text(),
                .note = random_text(),
                .address = (u64)below(3) * (UINT64_MAX / 2),
                .line = below(2) * UINT32_MAX,
                .first_line = below(3),
                .kind = all_inlined || below(2) ? FRAME_NATIVE : below(FRAME_KIND_COUNT),
                .tier = below(TIER_COUNT),
                .inlined = all_inlined || below(2),
            };
            bool reuse = at > 0 && below(4) == 0;
            stack[at] = reuse ? stack[below(at)] : profile_add_frame(profile, &frame);
        }
        struct label labels[] = {{random_text(), random_text()}, {random_text(), random_text()}};
        struct sample_owner owner = {random_process(), random_text(), (u64)below(3) << 40,
                                     below(3),         below(3),      below(3),
                                     labels,           below(3)};
        profile_add_fact(profile, random_text(), random_text());
        u64 weight = (1 + below(9)) * PERIOD + (waits ? below(PERIOD) : 0);
        enum sample_kind kind = waits ? 1 + below(SAMPLE_KIND_COUNT - 1) : SAMPLE_ON_CPU;
        profile_add_sample(profile, kind, &owner, stack, depth, weight);
    }
    return profile;
}

/* Every fact of the profile, with no index in it. */
static void describe(const struct profile *profile, FILE *stream)
{
    (void)fprintf(stream, "%lu %lu %lu\n", profile->times.start, profile->times.duration,
                  profile->times.period);
    for (u32 i = 0; i < interner_count(&profile->facts); i++)
        (void)fprintf(stream, "%s=%s\n", profile_fact_at(profile, i).name,
                      profile_fact_at(profile, i).value);
    for (u32 i = 0; i < interner_count(&profile->samples); i++) {
        struct sample sample = profile_sample(profile, i);
        const struct owner_row *owner = sample.owner;
        (void)fprintf(stream, "%d %lu %s|%s|%lu %u %u %u\n", sample.kind, sample.weight,
                      profile_text(profile, owner->process), profile_text(profile, owner->thread),
                      owner->process_start, owner->pid, owner->exec_generation, owner->tid);
        struct label labels[SAMPLE_LABELS_MAX];
        for (size_t at = profile_owner(profile, owner, labels).label_count; at-- > 0;)
            (void)fprintf(stream, "%s=%s\n", labels[at].name, labels[at].value);
        for (size_t at = 0; at < sample.depth; at++) {
            struct frame f = profile_frame(profile, sample.frames[at]);
            (void)fprintf(stream, "%s|%s|%s|%s|%s|%s|%lx %u %u %d %d %d\n", f.name, f.signature,
                          f.module, f.file, f.build_id, f.note, f.address, f.line, f.first_line,
                          f.kind, f.tier, f.inlined);
        }
    }
}

static char *text_of(const struct profile *profile, profile_writer *write)
{
    char *text = nullptr;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    write(profile, stream);
    assert_int_equal(fclose(stream), 0);
    return text;
}

static void expect_alike(const struct profile *one, const struct profile *other,
                         profile_writer *write)
{
    AUTO_FREE char *first = text_of(one, write);
    AUTO_FREE char *second = text_of(other, write);
    assert_string_equal(first, second);
}

static struct profile *written_and_read(const struct profile *profile, profile_writer *write)
{
    AUTO_FILE *file = fdopen(memfd_create("profile", MFD_CLOEXEC), "w");
    write(profile, file);
    assert_int_equal(fflush(file), 0);
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", fileno(file));
    struct profile *read = nullptr;
    assert_int_equal(input_read_file(path, &read), 0);
    return read;
}

static void pprof_and_the_page_lose_nothing(UNUSED void **state)
{
    srandom(1);
    for (u32 round = 0; round < ROUNDS; round++) {
        AUTO(profile) *profile =
            random_profile(below(20), round % 8 ? 5 : 3 * FRAME_INLINED_MAX, below(2));
        AUTO(profile) *read = written_and_read(profile, round % 3 ? pprof_write : page_write);
        expect_alike(read, profile, describe);
    }
}

static void folded_text_comes_back_the_same(UNUSED void **state)
{
    srandom(3);
    for (u32 round = 0; round < ROUNDS; round++) {
        AUTO(profile) *profile = random_profile(5 + below(20), 5, false);
        AUTO(profile) *read = written_and_read(profile, folded_write);
        expect_alike(read, profile, folded_write);
    }
}

static void write_col(const struct profile *profile, FILE *stream)
{
    u32 omits = below(32);
    omits |= omits & COL_CONTAINER_FIELD ? COL_INDEX : 0;
    col_write(profile, &(struct col_options){.host_name = "host", .omits = omits}, stream);
}

static void print_weights_by_depth(const struct profile *profile, FILE *stream)
{
    u64 weights[8] = {};
    for (u32 i = 0; i < interner_count(&profile->samples); i++)
        weights[LESSER(profile_sample(profile, i).depth, 7)] += profile_sample(profile, i).weight;
    for (size_t depth = 0; depth < LENGTH(weights); depth++)
        (void)fprintf(stream, "%lu ", weights[depth]);
}

/* It spells names in its own way. */
static void col_keeps_each_frame_and_count(UNUSED void **state)
{
    srandom(4);
    for (u32 round = 0; round < ROUNDS; round++) {
        AUTO(profile) *profile = random_profile(5 + below(20), 6, false);
        AUTO(profile) *read = written_and_read(profile, write_col);
        expect_alike(read, profile, print_weights_by_depth);
    }
}

/* Adds each folded line's count to that of its stack. */
static void count_lines(const struct profile *profile, s64 sign, struct interner *counts)
{
    AUTO_FREE char *text = text_of(profile, folded_write);
    for (char *rest = text, *line; *(line = strsep(&rest, "\n"));) {
        const char *count = strrchr(line, ' ');
        interner_add(counts, line, (size_t)(count - line))->value +=
            (u64)(sign * strtol(count, nullptr, 10));
    }
}

static void a_sum_has_the_counts_of_its_parts(UNUSED void **state)
{
    srandom(5);
    CLEANUP(profile_sum_done) struct profile_sum sum = {};
    CLEANUP(interner_done) struct interner counts = {};
    for (u32 round = 0; round < ROUNDS; round++) {
        AUTO(profile) *part = random_profile(20, 3, false);
        assert_true(profile_sum_add(&sum, part, (struct label){"part", random_text()}, 1));
        count_lines(part, 1, &counts);
    }
    count_lines(sum.profile, -1, &counts);
    for (u32 i = 0; i < interner_count(&counts); i++)
        assert_int_equal(interner_value(&counts, i), 0);
}

/* A location's frames are those inlined at it. */
static void a_window_has_the_frames_and_counts_of_its_samples(UNUSED void **state)
{
    static struct window_stack stack = {.thread.process_name = "p"};
    srandom(6);
    CLEANUP(catalog_done) struct catalog catalog;
    catalog_init(&catalog, nullptr);
    CLEANUP(window_done) struct window window = {};
    stack.label_set = window_label_set(&window, &(struct buffer){});
    AUTO(profile) *wanted = profile_new(&times);
    for (u32 round = 0; round < 20 * ROUNDS; round++) {
        u32 frames[4 * 3], frame_count = 0, depth = 1 + below(4);
        for (u32 at = 0; at < depth; at++) {
            struct location_key key = {.kind = LOCATION_NATIVE, .key = below(3)};
            u32 number = stack.locations[at] = catalog_locate(&catalog, &key);
            bool is_new = catalog_location(&catalog, number)->frame_count == 0;
            for (u64 i = 0; i <= key.key; i++) {
                AUTO_FREE char *name = format_text("f%lu.%lu", key.key, i);
                struct frame frame = {.name = name, .kind = FRAME_NATIVE, .inlined = i < key.key};
                frames[frame_count++] = profile_add_frame(wanted, &frame);
                if (is_new)
                    catalog_name(&catalog, number, &frame);
            }
        }
        u64 weight = 1 + below(3 * PERIOD);
        stack.thread.tid = below(3);
        assert_true(window_add(&window, &stack, depth, weight, WINDOW_BYTES_MAX));
        profile_add_sample(wanted, SAMPLE_ON_CPU, &(struct sample_owner){.process = "p"}, frames,
                           frame_count, weight);
    }
    AUTO(profile) *made = window_to_profile(&window, &catalog, &times);
    assert_int_equal(profile_weight(made), profile_weight(wanted));
    expect_alike(made, wanted, folded_write);
}

static void damage_is_refused_or_harmless(UNUSED void **state)
{
    srandom(2);
    AUTO(profile) *profile = random_profile(5, 6, false);
    CLEANUP(buffer_done) struct buffer bytes = {};
    pprof_encode(profile, PPROF_COUNT_AND_TIME, &bytes);
    int refused = 0;
    for (int round = 0; round < 3000; round++) {
        AUTO_FREE u8 *copy = duplicate(bytes.items, bytes.count);
        copy[below((u32)bytes.count)] = (u8)below(256);
        AUTO(profile) *decoded = nullptr;
        refused += pprof_decode(copy, bytes.count, &decoded) < 0;
    }
    assert_in_range(refused, 300, 2900);

    /* The version is the last field. */
    AUTO(profile) *decoded = nullptr;
    assert_int_equal(pprof_decode(bytes.items, bytes.count - 1, &decoded), -EBADMSG);
    bytes.items[bytes.count - 1]++;
    assert_int_equal(pprof_decode(bytes.items, bytes.count, &decoded), -ENOTSUP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pprof_and_the_page_lose_nothing),
        cmocka_unit_test(folded_text_comes_back_the_same),
        cmocka_unit_test(col_keeps_each_frame_and_count),
        cmocka_unit_test(a_sum_has_the_counts_of_its_parts),
        cmocka_unit_test(a_window_has_the_frames_and_counts_of_its_samples),
        cmocka_unit_test(damage_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
