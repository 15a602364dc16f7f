#include <malloc.h>

#include "native/base/cleanup.h"
#include "native/base/log.h"
#include "native/base/privileges.h"
#include "native/base/text.h"
#include "orchestrator/commands/commands.h"
#include "orchestrator/gprofiler/gprofiler.h"

static void print_overview(FILE *stream)
{
    (void)fputs("Usage: stackweave COMMAND [OPTION...]\n\n"
                "Shows where a Linux host's CPU goes, in every language at once.\n\n",
                stream);
    for (size_t i = 0; commands[i].name; i++)
        (void)fprintf(stream, "  %-9s %s\n", commands[i].name, commands[i].summary);
    (void)fputs("  " GPROFILER_NAME " " GPROFILER_SUMMARY "\n", stream);
    (void)fputs("\n`stackweave COMMAND --help` lists a command's options.\n", stream);
}

static void print_help(const struct command *command)
{
    (void)printf("Usage: stackweave %s [OPTION...] %s\n\n%s\n\n", command->name, command->operands,
                 command->summary);
    options_print(command->flag, stdout);
    (void)puts("\nEach option is also a variable, such as STACKWEAVE_FREQUENCY.");
}

static int run(const struct command *command, int argc, char **argv)
{
    CLEANUP(settings_done) struct settings settings = {};
    if (options_parse(command->flag, argc, argv, &settings) < 0)
        return EXIT_USAGE;
    if (settings.help) {
        print_help(command);
        return EXIT_SUCCESS;
    }
    options_apply_defaults(&settings);
    if (settings.verbose)
        log_threshold = LOG_LEVEL_DEBUG;
    return command->run(&settings);
}

int main(int argc, char **argv)
{
    privileges_forbid_core_dumps();
    /* Workers allocate little, and an arena each would only cost memory. */
    (void)mallopt(M_ARENA_MAX, 1);

    if (argc > 0 && strcmp(text_file_name(argv[0]), GPROFILER_NAME) == 0)
        return command_gprofiler(argc, argv);
    if (argc > 1 && strcmp(argv[1], GPROFILER_NAME) == 0)
        return command_gprofiler(argc - 1, argv + 1);
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    for (size_t i = 0; commands[i].name; i++)
        if (strcmp(name, commands[i].name) == 0)
            return run(&commands[i], argc - 1, argv + 1);

    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_overview(stdout);
    } else if (strcmp(name, "--version") == 0) {
        (void)puts("stackweave " STACKWEAVE_VERSION);
    } else {
        log_info("unknown command \"%s\"; see `stackweave --help`", name);
        return EXIT_USAGE;
    }
    return EXIT_SUCCESS;
}
