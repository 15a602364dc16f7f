/* Each command returns the process's exit status. */
#pragma once

#include "orchestrator/config/options.h"
#include "orchestrator/samplers/selection.h"

int command_record(const struct settings *settings);
int command_agent(const struct settings *given);
int command_config(const struct settings *given);

/* Takes --pid or --cgroup. Logs its errors, of which -EINVAL is wrong usage. */
int select_targets(const struct settings *settings, struct selection *selection);
