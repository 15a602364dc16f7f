/* A file for `view` is refused with one error, or can be shown, compared, stored and read again. */
#include "orchestrator/inputs/file.h"
#include "orchestrator/inputs/readers.h"
#include "orchestrator/outputs/formats.h"
#include "orchestrator/outputs/summary.h"
#include "orchestrator/outputs/wait_report.h"
#include "orchestrator/profile/combine.h"
#include "orchestrator/profile/pprof.h"
#include "orchestrator/profile/tables.h"
#include "tests/fuzz/support.h"

void fuzz_prepare(void)
{
}

static void show(const struct profile *profile)
{
    if (profile_is_off_cpu(profile) && !profile_is_comparison(profile))
        wait_report_print(profile, fuzz_nowhere);
    else
        summary_print(profile, SUMMARY_ROWS, fuzz_nowhere);
    folded_write(profile, fuzz_nowhere);
}

static void compare_with_itself(const struct profile *profile)
{
    CLEANUP(profile_sum_done) struct profile_sum sum = {};
    REQUIRE(profile_sum_add(&sum, profile, (struct label){SIDE_LABEL, SIDE_BEFORE}, 1));
    REQUIRE(profile_sum_add(&sum, profile, (struct label){SIDE_LABEL, SIDE_AFTER}, 1));
    REQUIRE(profile_weight(sum.profile) == 2 * profile_weight(profile));
    show(sum.profile);
}

static void store_and_read(const struct profile *profile)
{
    CLEANUP(buffer_done) struct buffer stored = {};
    AUTO(profile) *again = nullptr;
    pprof_encode(profile, PPROF_COUNT_AND_TIME, &stored);
    REQUIRE(read_pprof("stored", &stored, &again) == 0);
    REQUIRE(profile_weight(again) == profile_weight(profile));
    REQUIRE(interner_count(&again->samples) == interner_count(&profile->samples));
}

void fuzz_one(struct span input)
{
    AUTO_FD int fd = fuzz_file(input);
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);
    AUTO(profile) *profile = nullptr;
    int r = input_read_file(path, &profile);
    REQUIRE(fuzz_errors == (r < 0));
    if (r < 0)
        return;
    u64 room = PROFILE_WEIGHT_MAX;
    for (u32 i = 0; i < interner_count(&profile->samples); i++)
        REQUIRE(!__builtin_sub_overflow(room, profile_sample(profile, i).weight, &room));
    show(profile);
    store_and_read(profile);
    if (!profile_is_comparison(profile) && profile_weight(profile) < PROFILE_WEIGHT_MAX / 4)
        compare_with_itself(profile);
}
