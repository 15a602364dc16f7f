/* loader SECONDS LIBRARY...: loads, runs and unloads each in turn. Prints where each one was. */
#include <dlfcn.h>
#include <stdio.h>

#include "burn.h"

FRAME static void use_library(const char *path, double until)
{
    void *library = dlopen(path, RTLD_LAZY);
    void *enter = library ? dlsym(library, "enter") : NULL;
    if (!enter)
        exit(1);
    (void)fprintf(stderr, "enter at %p\n", enter);
    ((void (*)(double))enter)(until);
    dlclose(library);
}

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++)
        use_library(argv[i], seconds_wanted(argc, argv) * (i - 1) / (argc - 2));
    return 0;
}
