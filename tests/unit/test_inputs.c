/* The readers, on seeded damage, under the sanitizers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "orchestrator/inputs/readers.h"
#include "orchestrator/outputs/formats.h"
#include "orchestrator/outputs/summary.h"
#include "orchestrator/profile/combine.h"
#include "orchestrator/profile/pprof.h"

#define ROUNDS 3000

static const char *const texts[] = {
    "shop;main;add_[p] 30\r\nshop;[truncated];read_[k] 2.5\n# a comment\n",
    "<module> (a.py:2);f (b.py);g (libz.so.1);h - c.rb:3;a/B.c(I)V_[i] 4\n 2\n",
    "# {\"application_metadata_enabled\":true,\"sampling_frequency\":11}\n"
    "0;;php;appid: x;f /a.php:9_[php];g (/a.py:1 [b==1])_[p] 7",
    "db;save;[wait: disk] 300\ndb;[wait: other] 1\n",
};

static int messages;

static void count_message(UNUSED enum log_level level, UNUSED const char *format,
                          UNUSED const char *line)
{
    messages++;
}

/* Each input is refused with one message, or can be shown. Returns whether it was refused. */
static bool check(int result, struct profile *read)
{
    AUTO(profile) *profile = read;
    assert_int_equal(messages, result < 0);
    messages = 0;
    if (result < 0)
        return true;
    CLEANUP(profile_sum_done) struct profile_sum sum = {};
    assert_true(profile_sum_add(&sum, profile, (struct label){SIDE_LABEL, SIDE_BEFORE}, 1));
    assert_true(profile_sum_add(&sum, profile, (struct label){SIDE_LABEL, SIDE_AFTER}, 1));
    assert_int_equal(profile_weight(sum.profile), 2 * profile_weight(profile));
    AUTO_FILE *nowhere = fopen("/dev/null", "we");
    summary_print(sum.profile, SUMMARY_ROWS, nowhere);
    folded_write(sum.profile, nowhere);
    return false;
}

static size_t below(size_t limit)
{
    return (size_t)random() % limit;
}

static void damaged_text_is_refused_or_harmless(UNUSED void **state)
{
    static const char marks[] = ";; \n\r#()[]:-/._09{\"\xc3";
    int refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_FREE char *text = duplicate_text(texts[below(LENGTH(texts))]);
        for (size_t length = strlen(text), changes = below(4); changes > 0; changes--)
            text[below(length)] = marks[below(sizeof(marks))];
        struct profile *profile = nullptr;
        int result = read_folded("input", text, &profile);
        refused += check(result, profile);
    }
    assert_in_range(refused, ROUNDS / 10, ROUNDS * 9 / 10);
}

static void damaged_pprof_is_refused_or_harmless(UNUSED void **state)
{
    int refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_FREE char *text = duplicate_text(texts[below(LENGTH(texts))]);
        AUTO(profile) *source = nullptr;
        assert_int_equal(read_folded("input", text, &source), 0);
        CLEANUP(buffer_done) struct buffer bytes = {};
        pprof_encode(source, PPROF_COUNT_AND_TIME, &bytes);
        /* The last byte is the version, and with none it reads as another tool's. */
        bytes.items[bytes.count - 1] = round % 4 == 0;
        bytes.items[below(bytes.count)] = (u8)below(256);
        struct profile *profile = nullptr;
        int result = read_pprof("input", &bytes, &profile);
        refused += check(result, profile);
    }
    assert_in_range(refused, ROUNDS / 10, ROUNDS * 9 / 10);
}

static struct profile *profile_of_weights(u64 first, u64 second)
{
    struct profile *profile = profile_new(&(struct profile_times){.period = 1});
    profile_add_sample(profile, SAMPLE_ON_CPU, &(struct sample_owner){.pid = 1}, nullptr, 0, first);
    profile_add_sample(profile, SAMPLE_ON_CPU, &(struct sample_owner){.pid = 2}, nullptr, 0,
                       second);
    return profile;
}

static void times_that_could_overflow_are_refused(UNUSED void **state)
{
    const u64 weights[] = {PROFILE_WEIGHT_MAX - 1, PROFILE_WEIGHT_MAX, UINT64_MAX};
    for (size_t i = 0; i < LENGTH(weights); i++) {
        AUTO(profile) *source = profile_of_weights(1, weights[i]);
        AUTO(profile) *read = nullptr;
        CLEANUP(buffer_done) struct buffer bytes = {};
        pprof_encode(source, PPROF_COUNT_AND_TIME, &bytes);
        assert_int_equal(read_pprof("input", &bytes, &read), i == 0 ? 0 : -EBADMSG);
    }
    AUTO(profile) *part = profile_of_weights(PROFILE_WEIGHT_MAX / 2, PROFILE_WEIGHT_MAX / 4);
    CLEANUP(profile_sum_done) struct profile_sum sum = {};
    assert_true(profile_sum_add(&sum, part, (struct label){}, 1));
    assert_false(profile_sum_add(&sum, part, (struct label){}, 1));
    assert_true(profile_sum_is_too_heavy(&sum));
    assert_int_equal(profile_weight(sum.profile), profile_weight(part));
}

int main(void)
{
    srandom(1);
    log_writer = count_message;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_text_is_refused_or_harmless),
        cmocka_unit_test(damaged_pprof_is_refused_or_harmless),
        cmocka_unit_test(times_that_could_overflow_are_refused),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
