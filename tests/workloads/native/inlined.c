/* inlined SECONDS: main -> outer -> middle -> spin, of which the last two are inlined. */
#include "burn.h"

static inline __attribute__((always_inline)) void middle(void)
{
    spin(4000000); /* line of the call to spin */
}

FRAME static void outer(double seconds)
{
    while (cpu_seconds() < seconds)
        middle(); /* line of the call to middle */
}

int main(int argc, char **argv)
{
    outer(seconds_wanted(argc, argv)); /* line of the call to outer */
    return 0;
}
