/* Each cycle's files in gProfiler's output folder, and the links to the last ones. */
#pragma once

#include "orchestrator/outputs/col.h"

struct files_settings {
    const char *folder;
    struct col_options col;
    bool page;
    bool rotating;
};

/* Creates the folder, and checks that it can be written. These block, and log their errors. */
int files_open(const struct files_settings *settings);
int files_write(const struct profile *profile);
