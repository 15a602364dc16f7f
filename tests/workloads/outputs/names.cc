// Spends 0.3 s of CPU time in code that is inlined into a function whose name pprof would trim.
#include <ctime>

extern "C" inline __attribute__((always_inline)) void count_up()
{
    for (volatile int i = 0; i < 1000000;)
        i = i + 1;
}

template <typename T> struct Box {
    __attribute__((noipa)) static void spin()
    {
        count_up();
    }
};

int main()
{
    while (clock() < CLOCKS_PER_SEC * 3 / 10)
        Box<int>::spin();
}
