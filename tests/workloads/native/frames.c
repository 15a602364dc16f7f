/* frames SECONDS KIND: spends that much CPU time in leaf(), below one kind of awkward frame. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static double seconds;
static volatile size_t variable_size = 3000;

FRAME static void leaf(void)
{
    while (cpu_seconds() < seconds)
        spin(1000000);
}

FRAME static void *in_thread(void *unused)
{
    leaf();
    KEEP_FRAME();
    return unused;
}

FRAME static void thread(void)
{
    pthread_t id;
    if (pthread_create(&id, NULL, in_thread, NULL) == 0)
        pthread_join(id, NULL);
}

static void *end_at_once(void *unused)
{
    return unused;
}

/* Spends its time where threads begin and end. */
FRAME static void thread_storm(void)
{
    pthread_t id;
    while (cpu_seconds() < seconds && pthread_create(&id, NULL, end_at_once, NULL) == 0)
        pthread_join(id, NULL);
}

FRAME static void handler(int number)
{
    (void)number;
    leaf();
    KEEP_FRAME();
}

FRAME static void interrupted(int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    if (sigaction(SIGUSR1, &action, NULL) == 0)
        (void)raise(SIGUSR1);
    KEEP_FRAME();
}

FRAME static void in_signal(void)
{
    interrupted(0);
    KEEP_FRAME();
}

FRAME static void on_signal_stack(void)
{
    static char room[1 << 16];
    if (sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof(room)}, NULL) == 0)
        interrupted(SA_ONSTACK);
    KEEP_FRAME();
}

static void return_at_once(int signal)
{
    (void)signal;
}

/* Spends its time in the kernel, entering and leaving the handler. */
FRAME static void signal_storm(void)
{
    if (signal(SIGUSR1, return_at_once) != SIG_ERR)
        while (cpu_seconds() < seconds)
            for (int i = 0; i < 100; i++)
                (void)raise(SIGUSR1);
}

/* Most of the frame's pages are never touched. */
FRAME static void large_inner(void)
{
    char room[40000];
    USE(room);
    leaf();
    USE(room);
}

FRAME static void large(void)
{
    char room[20000];
    USE(room);
    large_inner();
    USE(room);
}

FRAME static void huge(void)
{
    char room[1 << 20];
    USE(room);
    leaf();
    USE(room);
}

FRAME static void variable(void)
{
    char *room = alloca(variable_size);
    USE(room);
    leaf();
    USE(room);
}

/* With both alloca and an aligned array, GCC keeps the CFA in memory. */
FRAME static void realigned(void)
{
    _Alignas(256) char aligned[256];
    char *room = alloca(variable_size);
    USE(aligned);
    USE(room);
    leaf();
    USE(room);
}

FRAME static void clock_calls(void)
{
    struct timespec time;
    while (cpu_seconds() < seconds)
        for (int i = 0; i < 100000; i++)
            clock_gettime(CLOCK_MONOTONIC, &time);
}

FRAME static void stub_calls(void)
{
    /* A CPU may never stop at a lone jump, unless that and the call to it wait for memory. */
    static const char *stub;
    __asm__("lea getauxval@PLT(%%rip), %0" : "=r"(stub));
    const char *jump = stub;
    while (jump[0] != '\xff' || jump[1] != 0x25)
        jump++;
    const char *slot = jump + 6 + *(const int *)(jump + 2);
    while (cpu_seconds() < seconds)
        for (int i = 0; i < 10000; i++) {
            __asm__ volatile("clflush %0; clflush %1; mfence" : : "m"(stub), "m"(*slot) : "memory");
            (void)((unsigned long (*)(unsigned long))stub)(AT_HWCAP);
        }
}

FRAME static void system_calls(void)
{
    static char bytes[1 << 16];
    while (cpu_seconds() < seconds)
        for (int i = 0; i < 10; i++)
            syscall(SYS_getrandom, bytes, sizeof(bytes), 0);
}

static int compare(const void *a, const void *b)
{
    leaf();
    return *(const int *)a - *(const int *)b;
}

FRAME static void callback(void)
{
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof(*numbers), compare);
    USE(numbers);
}

FRAME static void endless(void)
{
    for (;;) {
        leaf();
        if (cpu_seconds() >= seconds)
            exit(0);
    }
}

#define KIND(function) {#function, function}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } kinds[] = {
        KIND(thread),       KIND(in_signal),    KIND(on_signal_stack), KIND(large),
        KIND(huge),         KIND(variable),     KIND(realigned),       KIND(clock_calls),
        KIND(stub_calls),   KIND(system_calls), KIND(callback),        KIND(endless),
        KIND(signal_storm), KIND(thread_storm),
    };
    seconds = seconds_wanted(argc, argv);
    for (size_t i = 0; argc > 2 && i < sizeof(kinds) / sizeof(*kinds); i++) {
        if (strcmp(argv[2], kinds[i].name) == 0) {
            kinds[i].run();
            return 0;
        }
    }
    return 2;
}
