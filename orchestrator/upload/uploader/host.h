/* What tells this host's uploads from every other's. */
#pragma once

#include <limits.h>

#include "orchestrator/profile/profile.h"

struct host {
    char name[HOST_NAME_MAX + 1];
    char id[sizeof("0123456789abcdef")];
};

/* Logs its errors. */
int host_identify(struct host *ret);

/* The host's name when the profile was taken. */
const char *host_name_in(const struct profile *profile, const struct host *host);
