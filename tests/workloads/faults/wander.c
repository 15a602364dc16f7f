/* wander SECONDS: each stack is 500 frames deep, and unlike any before. */
#include "../native/burn.h"

#define DEPTH 500

static void (*turns[2])(int depth);

#define TURN(name)                                     \
    __attribute__((noipa)) static void name(int depth) \
    {                                                  \
        if (depth > 0)                                 \
            turns[random() % 2](depth - 1);            \
        else                                           \
            spin(200000);                              \
        KEEP_FRAME();                                  \
    }
TURN(left)
TURN(right)

int main(int argc, char **argv)
{
    turns[0] = left;
    turns[1] = right;
    while (cpu_seconds() < seconds_wanted(argc, argv))
        left(DEPTH);
    return 0;
}
