/*
 * event-loop SECONDS STEPS: works for that many steps, waits a moment, and so on until it has used
 * that much CPU time. The waits are the calls that a stop makes fail. Prints how many did.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>

#include "../native/burn.h"

FRAME static void work(long steps)
{
    spin(steps);
}

int main(int argc, char **argv)
{
    double seconds = seconds_wanted(argc, argv);
    long steps = argc > 2 ? atol(argv[2]) : 1000, waits = 0, failures = 0;
    int epoll = epoll_create1(0);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    for (; waits % 16 || cpu_seconds() < seconds; waits++) {
        work(steps / 2 + rand() % steps);
        int r = waits % 4 ? sigtimedwait(&signals, NULL, &(struct timespec){0, 20000})
                          : epoll_wait(epoll, &(struct epoll_event){0}, 1, 1);
        failures += r < 0 && errno != EAGAIN;
    }
    printf("%ld of %ld waits failed\n", failures, waits);
    return 0;
}
