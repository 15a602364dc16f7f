/* Each command returns the process's exit status. */
#pragma once

#include "orchestrator/config/options.h"
#include "orchestrator/samplers/selection.h"

struct command {
    const char *name;
    enum command_flag flag;
    int (*run)(const struct settings *settings);
    const char *operands;
    const char *summary;
};

/* Ends with a NULL name. */
extern const struct command commands[];

int command_record(const struct settings *settings);
int command_agent(const struct settings *given);
int command_config(const struct settings *given);
int command_view(const struct settings *settings);
int command_diff(const struct settings *settings);
int command_top(const struct settings *settings);
int command_doctor(const struct settings *settings);

/* Takes --pid or --cgroup. Logs its errors, of which -EINVAL is wrong usage. */
int select_targets(const struct settings *settings, struct selection *selection);
