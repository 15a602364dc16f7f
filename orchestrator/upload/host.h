/* What tells this host's uploads from every other's. */
#pragma once

#include <limits.h>

struct host {
    char name[HOST_NAME_MAX + 1];
    char id[sizeof("0123456789abcdef")];
};

/* Logs its errors. */
int host_identify(struct host *ret);
