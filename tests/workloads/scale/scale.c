/*
 * scale MODE SIZE SECONDS: keeps about one CPU busy, in a setting of that size.
 *
 *   processes, threads   that many take turns
 *   mappings             one process with that many
 *   depth                one stack that deep
 *   spawn                starts that many short programs a second, at most
 *   work                 a fixed amount of work, SECONDS times over, that deep
 *   timed                the same for each line of input, printing the CPU time that it took
 */
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../native/burn.h"

#define TURN_STEPS 1000000L

static sem_t *turns;
static long size;

FRAME static void heavy(long steps)
{
    spin(steps);
}

static void *take_turns(void *argument)
{
    for (long self = (long)argument;;) {
        sem_wait(&turns[self]);
        heavy(TURN_STEPS);
        sem_post(&turns[(self + 1) % size]);
    }
    return NULL;
}

static void start_takers(int as_threads)
{
    turns = mmap(NULL, size * sizeof(*turns), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                 -1, 0);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    for (long i = 0; i < size; i++) {
        pthread_t thread;
        sem_init(&turns[i], 1, 0);
        if (as_threads)
            pthread_create(&thread, &small, take_turns, (void *)i);
        else if (fork() == 0)
            take_turns((void *)i);
    }
    sem_post(&turns[0]);
}

/* Ten functions take turns, so that the frames differ as a real stack's do. */
static void (*levels[10])(long depth, long steps);
#define LEVEL(n)                                        \
    FRAME static void level_##n(long depth, long steps) \
    {                                                   \
        volatile char room[24 + 16 * (n)];              \
        room[0] = 0;                                    \
        if (depth > 1)                                  \
            levels[((n) + 1) % 10](depth - 1, steps);   \
        else                                            \
            heavy(steps);                               \
        (void)room[0];                                  \
    }
// clang-format off
LEVEL(0) LEVEL(1) LEVEL(2) LEVEL(3) LEVEL(4) LEVEL(5) LEVEL(6) LEVEL(7) LEVEL(8) LEVEL(9)
static void (*levels[10])(long depth, long steps) = {
    level_0, level_1, level_2, level_3, level_4, level_5, level_6, level_7, level_8, level_9,
};
// clang-format on

static void spawn_for_ever(char *self)
{
    char amount[32];
    snprintf(amount, sizeof(amount), "%f", 1.2 / size);
    for (;;) {
        pid_t pid;
        posix_spawn(&pid, self, NULL, NULL, (char *[]){self, "work", "5", amount, NULL}, NULL);
        usleep(1000000 / size);
        waitpid(pid, NULL, 0);
    }
}

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    const char *mode = argv[1];
    size = atol(argv[2]);
    double seconds = atof(argv[3]);
    if (strcmp(mode, "work") == 0) {
        level_0(size, (long)(seconds * 400 * TURN_STEPS));
    } else if (strcmp(mode, "timed") == 0) {
        while (getchar() != EOF) {
            double start = cpu_seconds();
            level_0(size, (long)(seconds * 400 * TURN_STEPS));
            printf("%f\n", cpu_seconds() - start);
            fflush(stdout);
        }
    } else if (strcmp(mode, "spawn") == 0) {
        say_ready();
        spawn_for_ever(argv[0]);
    } else if (strcmp(mode, "processes") == 0 || strcmp(mode, "threads") == 0) {
        start_takers(mode[0] == 't');
        say_ready();
        sleep((unsigned)seconds);
    } else {
        for (long i = 0; mode[0] == 'm' && i < size; i++)
            mmap(NULL, 1, i % 2 ? PROT_READ : PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                 -1, 0);
        say_ready();
        while (cpu_seconds() < seconds)
            level_0(mode[0] == 'm' ? 1 : size, 100 * TURN_STEPS);
    }
    return 0;
}
