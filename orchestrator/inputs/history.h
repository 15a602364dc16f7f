/* An agent's history: a folder of windows. */
#pragma once

#include "orchestrator/profile/profile.h"

struct history_query {
    u64 since, until; /* since the Unix epoch; 0 for no limit */
    bool every_window;
    bool off_cpu; /* the windows' waits rather than their CPU time */
};

/* Takes a state folder, or the history in one. Logs its errors. */
int history_read(const char *folder, const struct history_query *query, struct profile **ret);
