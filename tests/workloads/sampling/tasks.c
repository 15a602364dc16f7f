/*
 * Burns a known CPU time in known places. Each copy is built with its own -DSPIN=name.
 *
 *   tasks spin SECONDS [PROGRAM...]   burn, then exec PROGRAM
 *   tasks family SECONDS              after a line on stdin, burn in threads and children
 *   tasks deep SECONDS DEPTH          burn below DEPTH calls of descend()
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

static double seconds;
static pthread_barrier_t gate;

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

FRAME void SPIN(void)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        for (volatile int i = 0; i < 1000000; i++)
            ;
}

FRAME void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        SPIN();
}

FRAME void *old_thread(void *unused)
{
    pthread_barrier_wait(&gate);
    SPIN();
    return unused;
}

FRAME void *new_thread(void *unused)
{
    SPIN();
    return unused;
}

FRAME void grandchild(void)
{
    SPIN();
}

FRAME void child(void)
{
    if (fork() == 0)
        grandchild();
    else
        SPIN();
    wait(NULL);
    _exit(0);
}

FRAME void family(void)
{
    pthread_t old, new;
    pthread_barrier_init(&gate, NULL, 2);
    pthread_create(&old, NULL, old_thread, NULL);
    puts("ready");
    fflush(stdout);
    getchar();

    pthread_barrier_wait(&gate);
    pthread_create(&new, NULL, new_thread, NULL);
    if (fork() == 0)
        child();
    pthread_join(old, NULL);
    pthread_join(new, NULL);
    wait(NULL);
    puts("done");
    fflush(stdout);
    getchar();
}

int main(int argc, char **argv)
{
    seconds = atof(argv[2]);
    if (strcmp(argv[1], "family") == 0) {
        family();
    } else if (strcmp(argv[1], "deep") == 0) {
        descend(atoi(argv[3]));
    } else {
        SPIN();
        if (argc > 3)
            return execvp(argv[3], argv + 3);
    }
    return 0;
}
