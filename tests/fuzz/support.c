#include "tests/fuzz/support.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "native/base/hash.h"
#include "native/base/log.h"
#include "runtimes/helper/protocol.h"

/* Of CPU time, so that a busy machine makes no false hangs. */
#define HANG_SECONDS 10

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);

FILE *fuzz_nowhere;
int fuzz_errors;

void fuzz_fail(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

u64 fuzz_any(u64 *state)
{
    *state = hash_mix(*state, 0x9e3779b9);
    return *state ^ *state >> 32;
}

u64 fuzz_telling(u64 *state)
{
    u64 small = fuzz_any(state) >> fuzz_any(state) % 64;
    u64 edge = (1UL << ((8 << fuzz_any(state) % 4) - 1)) << fuzz_any(state) % 2;
    const u64 choices[] = {0, fuzz_any(state) % 256, small, -small, edge - fuzz_any(state) % 3};
    return choices[fuzz_any(state) % LENGTH(choices)];
}

int fuzz_file(struct span content)
{
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    REQUIRE(!content.size || pwrite(fd, content.bytes, content.size, 0) == (ssize_t)content.size);
    return fd;
}

size_t fuzz_load_seeds(struct buffer **ret)
{
    REQUIRE(getenv("FUZZ_SEEDS"));
    AUTO_FREE char *pattern = format_text("%s/*", getenv("FUZZ_SEEDS"));
    CLEANUP(globfree) glob_t found = {};
    REQUIRE(glob(pattern, 0, nullptr, &found) == 0);
    *ret = allocate(found.gl_pathc * sizeof(**ret));
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_FD int fd = open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        REQUIRE(buffer_read(&(*ret)[i], fd, 1024 * MIB) == 0);
    }
    return found.gl_pathc;
}

static void check_frame(struct frame_sink *sink, size_t index, const struct frame *frame)
{
    struct checking_sink *checking = CONTAINER_OF(sink, struct checking_sink, sink);
    CLEANUP(message_done) struct message reply = {.fd = -1};
    struct frame taken;
    part_put_frame(&reply.body, index, frame);
    REQUIRE(part_take_frame(&reply, &index, &taken) && index < checking->count);
    checking->outermost_count += !frame->inlined;
    checking->hash = XXH3_64bits_withSeed(taken.name, strlen(taken.name), checking->hash + index);
}

struct checking_sink checking_sink(size_t count)
{
    return (struct checking_sink){.sink = {check_frame}, .count = count};
}

static void count_error(enum log_level level, UNUSED const char *format, UNUSED const char *line)
{
    fuzz_errors += level == LOG_LEVEL_ERROR;
}

/* libFuzzer keeps the input on SIGABRT, and ends in good order on SIGUSR1. */
static void on_cpu_spent(int number)
{
    (void)raise(number == SIGPROF ? SIGABRT : SIGUSR1);
}

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    log_writer = count_error;
    fuzz_nowhere = fopen("/dev/null", "we");
    (void)signal(SIGPROF, on_cpu_spent);
    (void)signal(SIGXCPU, on_cpu_spent);
    fuzz_prepare();
    return 0;
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
    (void)setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = HANG_SECONDS}, nullptr);
    fuzz_errors = 0;
    fuzz_one((struct span){bytes, size});
    (void)setitimer(ITIMER_PROF, &(struct itimerval){}, nullptr);
    return 0;
}
