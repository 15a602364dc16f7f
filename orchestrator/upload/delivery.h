/*
 * What becomes of an agent's closed windows: they are kept in the history, queued for each
 * destination and sent by the uploader, which also does all else that needs the network.
 * Nothing here makes the event loop wait, once it is open.
 */
#pragma once

#include "native/base/memory.h"
#include "orchestrator/profile/profile.h"

/* The config's [upload NAME]. NULL means not given. */
struct destination_settings {
    const char *name;
    const char *format;
    const char *url;
    const char *token_file;
    const char *user; /* with `password_file`, for basic auth */
    const char *password_file;
    const char *tenant;
    const char *service; /* Performance Studio files a whole host under one */
    const char *ca_file;
    const char *certificate_file;
    const char *key_file;
    const char *proxy;
    const char *unverified; /* any text: gProfiler's --no-verify, which has no config key */
};

/* Copied by the calls that take it. */
struct delivery_settings {
    const char *state_folder;
    u64 window;
    u64 history_bytes;
    u64 history_age;
    u64 queue_bytes; /* for each destination */
    const struct destination_settings *destinations;
    size_t destination_count;
    bool upload_threads; /* keep thread names in uploads */
    bool upload_pids;
    const char *listen;           /* ADDRESS:PORT for /metrics and /healthz, or NULL */
    bool cloud_metadata;          /* ask, if the machine's DMI data names a cloud */
    const char *metadata_address; /* in place of the cloud's own, or NULL */
    const char *config_url;       /* or NULL */
    const char *config_token_file;
    const char *config_ca_file;
    u64 config_interval;

    /* No config key sets these. */
    u32 col_omits;        /* of `enum col_part`, for Performance Studio */
    u64 last_upload_time; /* for delivery_finish(); 0 for a few seconds */
    /* Sees each window before it is saved, on a worker thread. Or NULL. */
    void (*on_window)(const struct profile *profile);
};

struct delivery_listener {
    /* `cloud`, `region`, `instance_type` and `lifecycle`, as far as they are known. */
    void (*on_cloud_facts)(struct delivery_listener *listener, const struct label *facts,
                           size_t count);
    /* At the start with the last good copy, and on each change. Returns whether it is good. */
    bool (*on_remote_config)(struct delivery_listener *listener, const char *text, size_t size);
    /* Appends the sampler's own lines for /metrics. */
    void (*write_metrics)(struct delivery_listener *listener, struct buffer *text);
};

struct delivery;

/* NULL, or a phrase that names the setting at fault, the cause and the fix. Opens nothing. */
const char *destination_problem(const struct destination_settings *destination);

/* Creates and locks the state folder, and takes up what was queued. Logs its errors. */
int delivery_open(const struct delivery_settings *settings, struct delivery_listener *listener,
                  struct delivery **ret);
/* All but the state folder may change. */
void delivery_reconfigure(struct delivery *delivery, const struct delivery_settings *settings);

/* Takes the profile. */
void delivery_add(struct delivery *delivery, struct profile *profile);

/*
 * Turns the event loop until all windows are on disk, and a little longer for their upload.
 * Returns whether every one was saved and delivered.
 */
bool delivery_finish(struct delivery *delivery);
void delivery_free(struct delivery *delivery);
DEFINE_AUTO(delivery)
