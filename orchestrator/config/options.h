/* One table of options drives flags, STACKWEAVE_* variables and help. A flag beats a variable. */
#pragma once

#include <stdio.h>

#include "native/base/memory.h"

#define EXIT_USAGE 2

/* Which commands take an option. */
enum command_flag {
    FOR_RECORD = 1 << 0,
};

struct number_list {
    u32 *items;
    size_t count;
    size_t capacity;
};

struct text_list {
    const char **items;
    size_t count;
    size_t capacity;
};

/* Zero or NULL means not given. Texts are borrowed from the arguments and the environment. */
struct settings {
    u64 duration;
    u32 frequency;
    struct number_list pids;
    const char *cgroup;
    struct text_list outputs;
    const char *upload;
    bool verbose;
    bool help;
    char **operands; /* what follows the options; NULL-terminated */
};

/* `argv[0]` is the command's name. Logs its errors, which are all wrong usage. */
int options_parse(enum command_flag command, int argc, char **argv, struct settings *settings);
void options_print(enum command_flag command, FILE *stream);
void settings_done(struct settings *settings);
