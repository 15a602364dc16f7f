/*
 * swaps SECONDS ROUNDS FIRST SECOND: loads, runs and unloads two builds of plugin.c in turn, each
 * through a function of its own, so that a stack shows which it must have been.
 */
#include <dlfcn.h>

#include "../native/burn.h"

static inline __attribute__((always_inline)) void use(const char *path, double seconds)
{
    void *library = dlopen(path, RTLD_LAZY);
    void *enter = library ? dlsym(library, "enter") : NULL;
    if (!enter)
        exit(1);
    ((void (*)(double))enter)(cpu_seconds() + seconds);
    dlclose(library);
}

__attribute__((noipa)) static void use_first(const char *path, double seconds)
{
    use(path, seconds);
}

__attribute__((noipa)) static void use_second(const char *path, double seconds)
{
    use(path, seconds);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    for (int i = 0, rounds = atoi(argv[2]); i < rounds; i++) {
        use_first(argv[3], seconds_wanted(argc, argv) / rounds / 2);
        use_second(argv[4], seconds_wanted(argc, argv) / rounds / 2);
    }
    return 0;
}
