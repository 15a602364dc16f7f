/* Closed windows on disk: the history, and a queue of links into it for each destination. */
#pragma once

#include "orchestrator/upload/destination.h"

struct archive {
    int queues; /* the folder of the queues' folders */
    struct spool history;
    u64 bytes_max;
    u64 age_max;
    void (*on_window)(const struct profile *profile);
    struct destination *destinations; /* each stays until the end */
    u32 unsaved;
    u64 saved;
    u64 lost;
    int last_failure;
};

/* Takes up what is in the state folder. Blocks, and logs its errors. */
int archive_open(struct archive *archive, int state_folder);
/* Only while the disk is idle. */
void archive_done(struct archive *archive);

void archive_configure(struct archive *archive, const struct delivery_settings *settings,
                       u64 agent_start);
/* Takes the profile. */
void archive_add(struct archive *archive, struct profile *profile);
