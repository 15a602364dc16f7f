/* One table of options drives flags, STACKWEAVE_* variables, config keys and help. */
#pragma once

#include "orchestrator/config/settings.h"
#include "orchestrator/config/values.h"

#define ALL_COMMANDS (~0U)

enum option_trait {
    OPTION_REPEATS = 1 << 0,
    OPTION_NO_KEY = 1 << 1,      /* not in a config file */
    OPTION_REMOTE = 1 << 2,      /* may come from the config URL */
    OPTION_NO_VARIABLE = 1 << 3, /* its variable means something else */
    OPTION_URL = 1 << 4,         /* may hold a secret, so it is never shown whole */
};

struct option_row {
    const char *name;
    char letter;
    const char *value; /* its name in the help; NULL for a switch */
    value_parser *parse;
    size_t field;
    unsigned commands; /* enum command_flag */
    unsigned traits;   /* enum option_trait */
    const char *fallback;
    const char *help;
};

/* Each ends with a NULL name. Fields are of struct settings, rule and destination_settings. */
extern const struct option_row option_rows[];
extern const struct option_row rule_rows[];
extern const struct option_row destination_rows[];
