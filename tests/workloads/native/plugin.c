/* A library for loader.c. Each build has its own INNER function, with a frame of FRAME_BYTES. */
#include "burn.h"

#ifndef INNER
#define INNER inner
#define FRAME_BYTES 16
#endif

void enter(double until);

FRAME static void INNER(double until)
{
    char room[FRAME_BYTES];
    while (cpu_seconds() < until)
        spin(1000000);
    __asm__ volatile("" : : "r"(room) : "memory");
}

void enter(double until)
{
    INNER(until);
    KEEP_FRAME();
}
