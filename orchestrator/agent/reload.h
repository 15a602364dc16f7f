/* Notices a change of the config file, whatever made it: an editor, a rename or a link's swap. */
#pragma once

#include "native/base/memory.h"
#include "orchestrator/supervision/worker.h"

struct config_text {
    int result; /* of reading it */
    struct buffer bytes;
};

/* Must outlive the workers. */
struct reload {
    const char *path;
    void (*on_change)(struct reload *reload, const struct config_text *text);

    struct job job;
    bool busy;
    bool wanted; /* at once, changed or not */
    bool forced; /* the read under way is such a one */
    u64 changed_at;
    struct config_text reported, previous, latest;
};

/* `first` is the text that is in force. */
void reload_init(struct reload *reload, const struct buffer *first);

/* A change counts once it has stood for a second, since a file may be caught half written. */
void reload_poll(struct reload *reload);
void reload_now(struct reload *reload);
/* Whether a change has yet to stand that long. */
bool reload_has_seen_change(const struct reload *reload);
