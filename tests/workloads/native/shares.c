/* shares SECONDS: spends that much CPU time in main -> run -> heavy 60%, medium 30%, light 10%. */
#include "burn.h"

/* A round lasts several sampling periods, so that the samples are spread evenly over it. */
#define STEPS 700000L

FRAME static void heavy(void)
{
    spin(6 * STEPS);
}

FRAME static void medium(void)
{
    spin(3 * STEPS);
}

FRAME static void light(void)
{
    spin(STEPS);
}

FRAME static void run(double seconds)
{
    while (cpu_seconds() < seconds) {
        heavy();
        medium();
        light();
    }
}

int main(int argc, char **argv)
{
    run(seconds_wanted(argc, argv));
    return 0;
}
