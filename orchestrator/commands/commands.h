/* Each command returns the process's exit status. */
#pragma once

#include "orchestrator/config/options.h"

int command_record(const struct settings *settings);
