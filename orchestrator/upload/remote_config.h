/* Polls the config's URL, and keeps the last good copy in the state folder. */
#pragma once

#include "orchestrator/upload/lane.h"

struct remote_config {
    struct lane lane;
    struct delivery_listener *listener;
    int state_folder;
    struct destination_settings server;
    u64 interval;
    char *etag;
    u64 text_hash; /* of the text that the listener saw last, good or bad */
    bool is_bad;
    u64 failures;
};

int remote_config_init(struct remote_config *remote, struct delivery_listener *listener,
                       int state_folder);
void remote_config_done(struct remote_config *remote);
void remote_config_configure(struct remote_config *remote,
                             const struct delivery_settings *settings);
/* Hands the listener the stored copy, if it came from the present URL. Blocks. */
void remote_config_restore(struct remote_config *remote);
