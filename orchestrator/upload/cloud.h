/* Where this machine runs, if its firmware says that it is in a cloud. */
#pragma once

#include "orchestrator/upload/lane.h"

struct cloud {
    struct lane lane;
    struct delivery_listener *listener;
    const char *name; /* NULL while we are not to ask, or the machine is in no cloud */
    char *address;
};

int cloud_init(struct cloud *cloud, struct delivery_listener *listener);
void cloud_done(struct cloud *cloud);
void cloud_configure(struct cloud *cloud, const struct delivery_settings *settings);
