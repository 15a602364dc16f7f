/* All that can be set, by flag, variable or config file. */
#pragma once

#include "native/base/memory.h"
#include "orchestrator/debuginfod/settings.h"
#include "orchestrator/upload/delivery.h"

#define EXIT_USAGE 2
#define DEFAULT_CONFIG_FILE "/etc/stackweave/stackweave.ini"
#define DEFAULT_STATE_FOLDER "/var/lib/stackweave"
#define CONFIG_BYTES_MAX (256 * KIB)
#define OPTIONS_MAX 64

/* Which commands take an option. */
enum command_flag {
    FOR_NONE = 0,
    FOR_RECORD = 1 << 0,
    FOR_AGENT = 1 << 1,
    FOR_VIEW = 1 << 8,
    FOR_DIFF = 1 << 9,
    FOR_TOP = 1 << 10,
    FOR_DOCTOR = 1 << 11,
};

/* Where a value came from. An earlier one beats a later one. */
enum source {
    SOURCE_NONE,
    SOURCE_FLAG,
    SOURCE_VARIABLE,
    SOURCE_REMOTE,
    SOURCE_FILE,
    SOURCE_DEFAULT,
};

enum profiling {
    PROFILING_UNSET,
    PROFILING_ON,
    PROFILING_OFF,
    PROFILING_OPT_IN,
};

struct number_list {
    u32 *items;
    size_t count;
    size_t capacity;
};

struct text_list {
    const char **items;
    size_t count;
    size_t capacity;
};

/* A [rule] section. Each `match` is NULL, or patterns with commas between them. */
struct rule {
    const char *name;
    const char *match_host, *match_host_label, *match_region;
    const char *match_namespace, *match_pod, *match_container, *match_unit;
    const char *match_executable, *match_runtime;
    enum profiling profiling;
    const char *service;
    struct text_list labels; /* each NAME=VALUE */
};

/* One value as it was given, for `config show`. */
struct given_value {
    const char *section; /* NULL at the top */
    const char *key;
    const char *text;
    enum source source;
};

/* Zero or NULL means not given. */
struct settings {
    u64 duration;
    u32 frequency;
    bool off_cpu;
    struct number_list pids;
    const char *cgroup;
    const char *sampler;
    struct text_list outputs;
    const char *upload;
    struct debuginfod_settings debuginfod;

    const char *config;
    enum profiling profiling;
    u32 rollout;
    u32 cpu_budget;
    u64 memory_limit;
    const char *host_name;
    struct text_list labels;
    ARRAY(struct rule) rules;
    ARRAY(struct destination_settings) destinations;
    struct delivery_settings delivery;

    u64 since, until, split; /* since the Unix epoch */
    bool every_window;
    u64 interval;
    u32 count;

    bool json;
    bool json_logs;
    bool verbose;
    bool help;
    char **operands; /* what follows the options; NULL-terminated */

    /* For a command that runs the agent in its own way. */
    void (*adjust)(struct settings *settings);
    bool one_window;

    /* How they were arrived at. */
    enum command_flag command;
    int argc;
    char **argv;
    enum source sources[OPTIONS_MAX];
    ARRAY(struct given_value) given;
    struct text_list owned; /* texts that were not borrowed from arguments or the environment */
};

/* Copies a text that must live as long as the settings. */
const char *settings_keep(struct settings *settings, const char *text);
void settings_done(struct settings *settings);
