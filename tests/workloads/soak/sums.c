/*
 * Answers each line `NUMBER STEPS` with the sum of NUMBER * i for i below STEPS, modulo 1000003.
 * The other languages' programs generate outer_NUMBER and inner_NUMBER for each line.
 */
#include <stdio.h>

__attribute__((noinline)) static long inner(long number, long steps)
{
    long total = 0;
    for (long i = 0; i < steps; i++)
        total = (total + i * number) % 1000003;
    return total;
}

int main(void)
{
    long number, steps;
    while (scanf("%ld %ld", &number, &steps) == 2) {
        printf("%ld\n", inner(number, steps));
        fflush(stdout);
    }
    return 0;
}
