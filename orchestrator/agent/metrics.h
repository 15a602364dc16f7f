/* The lines of /metrics on sampling. */
#pragma once

#include "orchestrator/supervision/supervisor.h"

void agent_metrics_write(const struct supervisor *supervisor, u32 frequency, struct buffer *text);
