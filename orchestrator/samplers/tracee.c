/*
 * A thread is traced only from just before its stop until just after, so that signals seldom come
 * our way. If we die, the kernel lets it go. A stop is looked at and never collected, since that
 * would take away the signal that the kernel then passes on.
 */
#include "orchestrator/samplers/tracee.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "native/base/cleanup.h"
#include "orchestrator/processes/proc.h"

/* The kernel's own results for a call that is to be made again. */
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516

#define WAIT_OPTIONS (WEXITED | WSTOPPED | __WALL | __WNOTHREAD)

int tracee_check(u32 pid)
{
    /* We trace no one, so the first fails either way. The second needs the right to trace. */
    char byte;
    if (ptrace(PTRACE_CONT, getpid(), 0, 0) < 0 && errno != ESRCH)
        return or_errno(-1);
    long r =
        process_vm_readv((pid_t)pid, &(struct iovec){&byte, 1}, 1, &(struct iovec){0, 1}, 1, 0);
    return r < 0 && errno != EFAULT && errno != ESRCH ? or_errno(-1) : 0;
}

int tracee_interrupt(u32 tid)
{
    int r = or_errno(ptrace(PTRACE_SEIZE, tid, 0, 0));
    if (r == 0)
        (void)ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    return r;
}

/* Those that fail with EINTR after a mere stop, having done nothing: see signal(7). */
static bool can_be_repeated(long call)
{
    static const long calls[] = {
        SYS_epoll_wait, SYS_epoll_pwait,  SYS_epoll_pwait2,   SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents, SYS_io_uring_enter, SYS_accept,          SYS_accept4,
        SYS_connect,    SYS_read,         SYS_readv,          SYS_recvfrom,        SYS_recvmsg,
        SYS_recvmmsg,   SYS_write,        SYS_writev,         SYS_sendto,          SYS_sendmsg,
        SYS_sendmmsg,   SYS_sendfile,     SYS_splice,
    };
    for (size_t i = 0; i < LENGTH(calls); i++)
        if (calls[i] == call)
            return true;
    return false;
}

/* The kernel repeats the call, unless it runs a signal handler first: then EINTR is the truth. */
static void hide_interruption(struct stopped_thread *thread)
{
    struct traced_registers *registers = &thread->registers;
    long call = system_call_of(registers);
    s64 error = call < 0 ? 0 : -(s64)CALL_RESULT(registers);
    thread->was_waiting =
        error == EINTR || (error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK);
    if (error == EINTR && can_be_repeated(call)) {
        CALL_RESULT(registers) = (u64)-ERESTARTNOHAND;
        (void)ptrace(PTRACE_SETREGS, thread->tid, 0, registers);
    }
}

bool tracee_find_stopped(u32 tid, int options, struct stopped_thread *ret)
{
    siginfo_t news = {};
    *ret = (struct stopped_thread){.tid = tid, .has_ended = true};
    if (waitid(tid ? P_PID : P_ALL, tid, &news, WAIT_OPTIONS | WNOWAIT | options) < 0)
        return tid && errno == ECHILD;
    if (!news.si_pid)
        return false;
    ret->tid = (u32)news.si_pid;
    ret->has_ended = news.si_code != CLD_TRAPPED;
    if (ret->has_ended)
        return true;
    /* Any other stop has an event's number above the signal's. */
    ret->signal = news.si_status >> 8 ? 0 : news.si_status;
    if (ptrace(PTRACE_GETREGS, ret->tid, 0, &ret->registers) < 0)
        return false; /* it has been killed, and will be found again */
    hide_interruption(ret);
    return true;
}

static bool is_our_child(u32 tid)
{
    u32 pid, parent;
    return proc_status_number(tid, "Tgid:", &pid) == 0 && pid == tid &&
           proc_status_number(tid, "PPid:", &parent) == 0 && parent == (u32)getpid();
}

bool tracee_release(const struct stopped_thread *thread)
{
    if (!thread->has_ended)
        return ptrace(PTRACE_DETACH, thread->tid, 0, (long)thread->signal) == 0;
    /* Its parent hears of its end only once we have collected that. */
    if (is_our_child(thread->tid))
        return false;
    (void)waitid(P_PID, thread->tid, &(siginfo_t){}, WAIT_OPTIONS | WNOHANG);
    return true;
}
