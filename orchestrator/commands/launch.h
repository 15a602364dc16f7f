/* The user's command: forked first, so that it can be selected, and let go once sampling runs. */
#pragma once

#include <sys/types.h>

#include "native/base/types.h"

struct launch {
    const char *name;
    pid_t pid; /* 0 if there is none, or once it has been waited for */
    int gate;
    int exit_status; /* as a shell gives it */
};

/* These two log their errors. */
int launch_prepare(struct launch *launch, char **command);
int launch_release(struct launch *launch);

/* Returns whether the command has ended. `options` are waitpid()'s. */
bool launch_wait(struct launch *launch, int options);

/* Ends a command that was never let go. */
void launch_done(struct launch *launch);
