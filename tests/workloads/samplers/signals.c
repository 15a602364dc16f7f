/*
 * signals SECONDS: spins for that much CPU time, or until SIGTERM, while a child sends it numbered
 * signals. Fails unless each arrives once, in order, and from that child.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../native/burn.h"

#define BURST 8

static volatile struct {
    int sent;
    int must_end;
} *shared;
static volatile int received, faults;
static volatile pid_t sender;

static void on_signal(int signal, siginfo_t *news, void *context)
{
    (void)context;
    if (signal == SIGTERM)
        shared->must_end = 1;
    else
        faults += news->si_value.sival_int != received++ || (sender && news->si_pid != sender);
}

static void send_signals(pid_t to)
{
    for (; !shared->must_end && getppid() == to; usleep(50))
        for (int i = 0; i < BURST; i++)
            shared->sent += sigqueue(to, SIGRTMIN, (union sigval){.sival_int = shared->sent}) == 0;
    _exit(0);
}

int main(int argc, char **argv)
{
    shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGRTMIN, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    pid_t parent = getpid();
    if ((sender = fork()) == 0)
        send_signals(parent);
    while (!shared->must_end && cpu_seconds() < seconds_wanted(argc, argv))
        spin(100000);
    shared->must_end = 1;
    waitpid(sender, NULL, 0);
    printf("%d of %d signals came, %d out of order\n", received, shared->sent, faults);
    return faults || received != shared->sent || received == 0;
}
