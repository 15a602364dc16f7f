/* deny CALL,... COMMAND...: runs a command for which these system calls fail, as in a container. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct {
    const char *name;
    unsigned number;
} calls[] = {
    {"bpf", SYS_bpf},         {"perf_event_open", SYS_perf_event_open}, {"ptrace", SYS_ptrace},
    {"openat2", SYS_openat2}, {"pidfd_open", SYS_pidfd_open},
};

static int deny(unsigned number)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps});
}

int main(int argc, char **argv)
{
    if (argc < 3 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return 2;
    for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++)
        if (strstr(argv[1], calls[i].name) && deny(calls[i].number) < 0)
            return 2;
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 127;
}
