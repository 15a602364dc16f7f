/* Runs only at build time. */
#include "orchestrator/config/settings.h"
#include "orchestrator/manual/manual.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    const char *name = argc == 2 ? argv[1] : "";
    if (strcmp(name, "stackweave.1") == 0)
        print_man_page();
    else if (strcmp(name, "stackweave.bash") == 0)
        print_bash_completion();
    else if (strcmp(name, "_stackweave") == 0)
        print_zsh_completion();
    else
        return EXIT_USAGE;
    return fclose(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
