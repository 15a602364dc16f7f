#include "native/base/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "native/base/cleanup.h"
#include "native/base/log.h"

/* Mapped files do not count. The largest DWARF that is read takes about half. */
#define HEAP_BYTES_MAX (1024 * MIB)

// clang-format off
static const int for_all[] = {
    SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(write), SCMP_SYS(pwrite64), SCMP_SYS(writev),
    SCMP_SYS(lseek), SCMP_SYS(close), SCMP_SYS(fstat), SCMP_SYS(ftruncate), SCMP_SYS(fallocate),
    SCMP_SYS(recvmsg), SCMP_SYS(sendmsg), SCMP_SYS(poll), SCMP_SYS(ppoll),
    SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(mremap), SCMP_SYS(munmap), SCMP_SYS(madvise),
    SCMP_SYS(futex), SCMP_SYS(clock_gettime), SCMP_SYS(getrandom), SCMP_SYS(sysinfo),
    SCMP_SYS(getpid), SCMP_SYS(gettid), SCMP_SYS(sched_yield), SCMP_SYS(restart_syscall),
    SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
    SCMP_SYS(exit), SCMP_SYS(exit_group),
};

static const int for_uploader[] = {
    SCMP_SYS(socket), SCMP_SYS(socketpair), SCMP_SYS(connect), SCMP_SYS(bind), SCMP_SYS(accept),
    SCMP_SYS(accept4), SCMP_SYS(shutdown), SCMP_SYS(getsockname), SCMP_SYS(getpeername),
    SCMP_SYS(getsockopt), SCMP_SYS(setsockopt), SCMP_SYS(sendto), SCMP_SYS(sendmmsg),
    SCMP_SYS(recvfrom), SCMP_SYS(readv),
    SCMP_SYS(select), SCMP_SYS(pselect6), SCMP_SYS(epoll_create1),
    SCMP_SYS(epoll_ctl), SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait), SCMP_SYS(eventfd2),
    SCMP_SYS(pipe), SCMP_SYS(pipe2), SCMP_SYS(dup), SCMP_SYS(fcntl), SCMP_SYS(memfd_create),
    SCMP_SYS(stat), SCMP_SYS(newfstatat), SCMP_SYS(statx), SCMP_SYS(access), SCMP_SYS(getdents64),
    SCMP_SYS(mprotect), SCMP_SYS(set_robust_list), SCMP_SYS(rseq), SCMP_SYS(sched_getaffinity),
    SCMP_SYS(nanosleep), SCMP_SYS(clock_nanosleep), SCMP_SYS(gettimeofday), SCMP_SYS(getrusage),
    SCMP_SYS(uname), SCMP_SYS(getuid), SCMP_SYS(geteuid), SCMP_SYS(getgid), SCMP_SYS(getegid),
};
// clang-format on

#define ALLOW_IF(call, condition) \
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(call), 1, condition)

static int allow_all(scmp_filter_ctx filter, const int *calls, size_t count)
{
    int r = 0;
    for (size_t i = 0; r == 0 && i < count; i++)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
    return r;
}

static int allow_helper(scmp_filter_ctx filter)
{
    return ALLOW_IF(newfstatat, SCMP_A3_32(SCMP_CMP_EQ, AT_EMPTY_PATH))
               ?: ALLOW_IF(fcntl, SCMP_A1_32(SCMP_CMP_LE, F_GETFL))
               ?: ALLOW_IF(fcntl, SCMP_A1_32(SCMP_CMP_EQ, F_DUPFD_CLOEXEC));
}

static int allow_uploader(scmp_filter_ctx filter)
{
    /* A filter cannot see the flags of clone3(). Without it, the C library uses clone(). */
    return allow_all(filter, for_uploader, LENGTH(for_uploader))
               ?: seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0)
               ?: ALLOW_IF(clone, SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD))
               ?: ALLOW_IF(openat, SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY))
               ?: ALLOW_IF(ioctl, SCMP_A1_32(SCMP_CMP_EQ, FIONREAD))
 ?: ALLOW_IF(ioctl, SCMP_A1_32(SCMP_CMP_EQ, SIOCGIFINDEX))
               ?: ALLOW_IF(ioctl, SCMP_A1_32(SCMP_CMP_EQ, FIONBIO));
}

int sandbox_enter(enum sandbox sandbox)
{
    struct rlimit heap = {};
    (void)getrlimit(RLIMIT_DATA, &heap);
    heap.rlim_cur = heap.rlim_max = LESSER(heap.rlim_cur, HEAP_BYTES_MAX);
    int r = or_errno(setrlimit(RLIMIT_DATA, &heap));

    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    r = r ?: allow_all(filter, for_all, LENGTH(for_all));
    r = r ?: ALLOW_IF(tgkill, SCMP_A0_32(SCMP_CMP_EQ, (u32)getpid())); /* for abort() */
    r = r ?: sandbox == SANDBOX_HELPER ? allow_helper(filter) : allow_uploader(filter);
    r = r ?: seccomp_load(filter);
    seccomp_release(filter);
    return r < 0
               ? log_error(r, "cannot enter the sandbox: %m; the kernel must allow seccomp filters")
               : 0;
}
