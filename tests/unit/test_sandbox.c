/* What a confined child can and cannot do, each tried in a child of this test. */
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "native/base/cleanup.h"
#include "native/base/sandbox.h"
#include "native/base/types.h"

enum ability {
    READS_FILES = 1 << 0,
    WRITES_FILES = 1 << 1,
    HAS_SOCKETS = 1 << 2,
    SIGNALS = 1 << 3,
    RUNS_PROGRAMS = 1 << 4,
    HAS_ANY_MEMORY = 1 << 5,
    NOT_CONFINED = 1 << 6,
};

static int abilities(pid_t parent)
{
    int found = open("/dev/null", O_RDONLY) >= 0 ? READS_FILES : 0;
    found |= open("/dev/null", O_WRONLY) >= 0 ? WRITES_FILES : 0;
    found |= socket(AF_INET, SOCK_STREAM, 0) >= 0 ? HAS_SOCKETS : 0;
    found |= kill(parent, 0) == 0 ? SIGNALS : 0;
    (void)execl("", "", NULL);
    found |= errno == ENOENT ? RUNS_PROGRAMS : 0;
    void *memory =
        mmap(NULL, 2048 * MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return found | (memory != MAP_FAILED ? HAS_ANY_MEMORY : 0);
}

static int abilities_in(const enum sandbox *sandbox)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        (void)syscall(SYS_exit_group,
                      sandbox && sandbox_enter(*sandbox) < 0 ? NOT_CONFINED : abilities(parent));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void test_each_child_has_only_what_it_needs(UNUSED void **state)
{
    assert_int_equal(abilities_in(NULL), NOT_CONFINED - 1);
    assert_int_equal(abilities_in(&(enum sandbox){SANDBOX_HELPER}), 0);
    assert_int_equal(abilities_in(&(enum sandbox){SANDBOX_UPLOADER}), READS_FILES | HAS_SOCKETS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_child_has_only_what_it_needs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
