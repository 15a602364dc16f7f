/* A compilation unit with much DWARF and no global name, so that it can be linked many times. */
#include "../native/burn.h"

// clang-format off
#define FIVE(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4)
#define TEN(f, n) FIVE(f, n##0) FIVE(f, n##1)
#define FIFTY(f, n) TEN(f, n##0) TEN(f, n##1) TEN(f, n##2) TEN(f, n##3) TEN(f, n##4)
#define EACH(f) FIFTY(f, 1) FIFTY(f, 2) FIFTY(f, 3) FIFTY(f, 4) FIFTY(f, 5) FIFTY(f, 6)
// clang-format on

#define LONGS(n) long n##a, n##b, n##c, n##d, n##e, n##f, n##g, n##h, n##i, n##j;
#define STEP(n)                                         \
    struct record_##n {                                 \
        LONGS(a) LONGS(b) LONGS(c) LONGS(d) LONGS(e)    \
    };                                                  \
    FRAME static void step_##n(struct record_##n *data) \
    {                                                   \
        spin((n) + (long)data);                         \
    }
EACH(STEP)

#define CALL(n) step_##n(NULL);
static void work(void)
{
    EACH(CALL)
    KEEP_FRAME();
}

__attribute__((used, section("units"))) static void (*const entry)(void) = work;
