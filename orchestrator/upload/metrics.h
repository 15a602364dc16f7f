/* The lines of /metrics on storage, uploads and our own processes.  */
#pragma once

#include "orchestrator/upload/archive.h"
#include "orchestrator/upload/remote_config.h"

void delivery_metrics_write(const struct archive *archive, const struct remote_config *remote,
                            FILE *stream);
