/* The C half of switches.go. */
#include <pthread.h>

#include "../../native/burn.h"

void goCallback(void);
void c_outer(void);
void c_calls_back(void);
void c_starts_thread(void);
void c_nothing(void);

FRAME static void c_inner(void)
{
    /* C is free to use the frame pointer's register for something else. */
    __asm__ volatile("xor %%ebp, %%ebp" : : : "rbp");
    spin(1000000);
}

void c_outer(void)
{
    c_inner();
    KEEP_FRAME();
}

FRAME void c_calls_back(void)
{
    goCallback();
    KEEP_FRAME();
}

static void *c_thread(void *unused)
{
    c_calls_back();
    return unused;
}

void c_starts_thread(void)
{
    pthread_t id;
    if (pthread_create(&id, NULL, c_thread, NULL) == 0)
        pthread_join(id, NULL);
}

void c_nothing(void)
{
}
