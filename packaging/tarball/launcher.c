/*
 * Stands in for each program of the tarball, and runs it with the tarball's own loader and
 * libraries. A program can name its loader only by an absolute path, so this one is static.
 *
 *   NAME               a copy of this launcher
 *   stackweave-loader  what /proc/self/exe becomes, so the programs find each other's launchers
 *   as/NAME            a link to the loader, which gives the process its name
 *   programs/NAME, libraries/
 */
#include <err.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *path_of(const char *folder, const char *subfolder, const char *name)
{
    char *path;
    if (asprintf(&path, "%s/%s/%s", folder, subfolder, name) < 0)
        err(EXIT_FAILURE, "cannot start");
    return path;
}

int main(int argc, char **argv)
{
    char *self = realpath("/proc/self/exe", nullptr);
    if (!self || argc < 1)
        err(EXIT_FAILURE, "cannot find our own executable, for which /proc must be mounted");
    const char *name = basename(self);
    const char *folder = dirname(self);

    char *loading[] = {
        path_of(folder, "as", name),
        "--library-path",
        path_of(folder, "libraries", ""),
        "--argv0",
        argv[0],
        path_of(folder, "programs", name),
    };
    char **command = (char **)malloc(sizeof(loading) + (size_t)argc * sizeof(*argv));
    if (!command)
        err(EXIT_FAILURE, "cannot start");
    memcpy(mempcpy((void *)command, (void *)loading, sizeof(loading)), (void *)(argv + 1),
           (size_t)argc * sizeof(*argv));
    execv(command[0], command);
    err(EXIT_FAILURE, "reinstall stackweave, as %s cannot be started", command[0]);
}
