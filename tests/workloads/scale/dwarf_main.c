/* Spreads its time over every copy of dwarf_unit.c that it is linked with. */
#include <stdio.h>

#include "../native/burn.h"

extern void (*const __start_units[])(void), (*const __stop_units[])(void);

int main(int argc, char **argv)
{
    puts("ready");
    fflush(stdout);
    while (cpu_seconds() < seconds_wanted(argc, argv))
        for (long i = 0; i < __stop_units - __start_units; i++)
            __start_units[i]();
    return 0;
}
