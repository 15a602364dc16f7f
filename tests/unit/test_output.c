/* What can happen to an output's name between the check and the write. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "native/base/memory.h"
#include "orchestrator/outputs/output.h"

static struct profile *profile;

static int enter_new_folder(void **state)
{
    *state = duplicate_text("/tmp/stackweave-test-XXXXXX");
    profile = profile_new(&(struct profile_times){.period = 1});
    profile_add_sample(profile, SAMPLE_ON_CPU, &(struct sample_owner){}, nullptr, 0, 1);
    return mkdtemp(*state) ? chdir(*state) : -1;
}

/* Fails if anything hidden, such as a draft, was left behind. */
static int remove_folder(void **state)
{
    AUTO_FREE char *folder = *state;
    glob_t files = {};
    (void)glob("*", 0, nullptr, &files);
    for (size_t i = 0; i < files.gl_pathc; i++)
        (void)unlink(files.gl_pathv[i]);
    globfree(&files);
    profile_free(profile);
    return rmdir(folder);
}

static void a_link_planted_after_the_check_is_not_followed(UNUSED void **state)
{
    AUTO(output) *output = nullptr;
    assert_int_equal(output_open("a.folded", &output), 0);
    assert_int_equal(symlink("victim", "a.folded"), 0);
    assert_int_equal(output_write(output, profile), 0);

    struct stat file;
    assert_int_equal(lstat("victim", &file), -1);
    assert_int_equal(lstat("a.folded", &file), 0);
    assert_int_equal(file.st_mode, S_IFREG | 0600);
}

static void runs_at_the_same_time_get_different_default_names(UNUSED void **state)
{
    AUTO(output) *first = nullptr;
    AUTO(output) *second = nullptr;
    assert_int_equal(output_open(nullptr, &first), 0);
    assert_int_equal(output_open(nullptr, &second), 0);
    assert_int_equal(symlink("victim", "stackweave-2.html"), 0);
    assert_int_equal(output_write(second, profile), 0);
    assert_int_equal(output_write(first, profile), 0);
    assert_string_equal(output_path(second), "stackweave.html");
    assert_string_equal(output_path(first), "stackweave-3.html");
    assert_int_equal(access("victim", F_OK), -1);
}

static void a_failed_write_keeps_the_earlier_file(UNUSED void **state)
{
    AUTO(output) *output = nullptr;
    assert_int_equal(output_open("a.html", &output), 0);
    assert_int_equal(access("a.html", F_OK), -1);
    assert_int_equal(output_write(output, profile), 0);
    struct stat before;
    assert_int_equal(stat("a.html", &before), 0);

    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){KIB, usual.rlim_max}), 0);
    int r = output_write(output, profile);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(r, -EFBIG);

    struct stat after;
    assert_int_equal(stat("a.html", &after), 0);
    assert_int_equal(after.st_ino, before.st_ino);
    assert_int_equal(after.st_size, before.st_size);
}

#define IN_NEW_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(a_link_planted_after_the_check_is_not_followed),
        IN_NEW_FOLDER(runs_at_the_same_time_get_different_default_names),
        IN_NEW_FOLDER(a_failed_write_keeps_the_earlier_file),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
