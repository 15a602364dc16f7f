/* Translates gProfiler's flags into the agent's settings, and has it write gProfiler's files. */
#include "orchestrator/gprofiler/gprofiler.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "native/base/clock.h"
#include "native/base/hash.h"
#include "native/base/log.h"
#include "orchestrator/commands/commands.h"
#include "orchestrator/config/values.h"
#include "orchestrator/gprofiler/files.h"
#include "orchestrator/gprofiler/flags.h"
#include "orchestrator/upload/settings.h"

/* Not the agent's own, so that both can run. */
#define STATE_FOLDER "/var/lib/stackweave-gprofiler"

#define FLAG(name) (front.flags.values[FLAG_##name])

static struct {
    struct flags flags;
    u32 frequency;
    u64 window;
    u64 upload_time;
    struct number_list pids, controller;
    struct destination_settings studio;
    u32 col_omits;
    bool failed_to_write;
} front = {.frequency = 11, .window = 60 * SECOND, .upload_time = 120 * SECOND};

static int parse_values(void)
{
    const struct {
        enum flag flag;
        value_parser *parse;
        void *field;
    } values[] = {
        {FLAG_FREQUENCY, parse_frequency, &front.frequency},
        {FLAG_DURATION, parse_window, &front.window},
        {FLAG_UPLOAD_TIMEOUT, parse_interval, &front.upload_time},
        {FLAG_PIDS, parse_pids, &front.pids},
        {FLAG_CONTROLLER_PID, parse_pids, &front.controller},
    };
    for (size_t i = 0; i < LENGTH(values); i++) {
        const char *text = front.flags.values[values[i].flag];
        const char *wanted = text ? values[i].parse(text, values[i].field) : nullptr;
        if (wanted)
            return log_error(-EINVAL, "--%s cannot be \"%s\"; give %s", flag_name(values[i].flag),
                             text, wanted);
    }
    bool version_1 = same_setting(FLAG(API_VERSION), "v1");
    front.col_omits = (version_1 ? COL_CONTAINER_FIELD : 0) |
                      (version_1 || FLAG(NO_APPLICATION_METADATA) ? COL_INDEX : 0) |
                      (version_1 || FLAG(NO_CONTAINER_NAMES) ? COL_CONTAINER_NAMES : 0) |
                      (FLAG(NO_APPLICATION_IDS) ? COL_APPLICATION_IDS : 0) |
                      (FLAG(NO_METRICS) ? COL_METRICS : 0);
    return 0;
}

static bool is_unset_or(const char *value, const char *one, const char *other)
{
    return !value || same_setting(value, one) || same_setting(value, other);
}

static const char *usage_problem(void)
{
    if (!is_unset_or(FLAG(MODE), "cpu", nullptr))
        return "--mode is supported only as cpu; remove it";
    if (!is_unset_or(FLAG(DOTNET_MODE), "disabled", "none"))
        return "--dotnet-mode is not supported: .NET gets only native stacks; remove it";
    if (!is_unset_or(FLAG(API_VERSION), "v1", "v2"))
        return "--profile-api-version must be v1 or v2";
    if (!FLAG(UPLOAD))
        return FLAG(OUTPUT_FOLDER) ? nullptr : "give --output-dir, --upload-results or both";
    if (!FLAG(SERVER))
        return "--upload-results has no default server; give your Studio's URL with --server-host";
    if (!FLAG(TOKEN) || !*FLAG(TOKEN) || !FLAG(SERVICE))
        return "--upload-results needs --token and --service-name; give both";
    if (same_setting(FLAG(API_VERSION), "v1"))
        return "Performance Studio takes no uploads of --profile-api-version v1; remove it";
    return nullptr;
}

static int describe_studio(void)
{
    /* The agent takes secrets only from files. This one stays open, and is on no disk. */
    int token = memfd_create("token", MFD_CLOEXEC);
    if (token < 0 || dprintf(token, "%s", FLAG(TOKEN)) < 0)
        return log_error(or_errno(-1), "cannot hold the token: %m; free some memory");
    /* What one run left in its queue must not go to another's server or service. */
    AUTO_FREE char *identity = format_text("%s %s", FLAG(SERVER), FLAG(SERVICE));
    front.studio = (struct destination_settings){
        .name = format_text("studio-%08" PRIx32, (u32)XXH3_64bits(identity, strlen(identity))),
        .format = "gprofiler",
        .url = FLAG(SERVER),
        .token_file = format_text("/proc/self/fd/%d", token),
        .service = FLAG(SERVICE),
        .unverified = FLAG(NO_VERIFY),
    };
    const char *problem = destination_problem(&front.studio);
    return problem ? log_error(-EINVAL, "check --server-host and --service-name: %s", problem) : 0;
}

/* Such files often lie in /tmp, where anyone could have put a link. */
static int open_named_file(enum flag flag, int mode)
{
    const char *path = front.flags.values[flag];
    int fd =
        or_errno(open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | mode, 0644));
    return fd < 0 ? log_error(fd, "cannot write %s: %m; check --%s", path, flag_name(flag)) : fd;
}

static int touch_heartbeat_file(void)
{
    AUTO_FD int fd = open_named_file(FLAG_HEARTBEAT_FILE, 0);
    return fd < 0 ? fd : or_errno(futimens(fd, nullptr));
}

static int open_files(void)
{
    const struct files_settings files = {
        .folder = FLAG(OUTPUT_FOLDER),
        .col = {.agent_start = clock_read(CLOCK_REALTIME), .omits = front.col_omits},
        .page = !FLAG(NO_FLAMEGRAPH),
        .rotating = FLAG(ROTATING),
    };
    int r = files.folder ? files_open(&files) : 0;
    if (r == 0 && FLAG(HEARTBEAT_FILE))
        r = touch_heartbeat_file();
    if (r == 0 && FLAG(PID_FILE)) {
        /* It stays open, and locked, for as long as we run. */
        int fd = open_named_file(FLAG_PID_FILE, 0);
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0)
            return log_error(-EBUSY, "another agent holds %s; stop it first", FLAG(PID_FILE));
        r = fd < 0 ? fd : or_errno(ftruncate(fd, 0)) ?: or_errno(dprintf(fd, "%d", getpid()));
    }
    if (r >= 0 && FLAG(LOG_FILE) && strcmp(FLAG(LOG_FILE), "/dev/stderr") != 0) {
        bool to_stdout = strcmp(FLAG(LOG_FILE), "/dev/stdout") == 0;
        AUTO_FD int fd = to_stdout ? dup(STDOUT_FILENO) : open_named_file(FLAG_LOG_FILE, O_APPEND);
        r = fd < 0 ? fd : or_errno(dup2(fd, STDERR_FILENO));
    }
    return r;
}

static void on_window(const struct profile *profile)
{
    if (FLAG(OUTPUT_FOLDER) && files_write(profile) < 0)
        front.failed_to_write = true;
    if (FLAG(HEARTBEAT_FILE))
        (void)touch_heartbeat_file();
    if (FLAG(CONTROLLER_PID) && kill((pid_t)front.controller.items[0], 0) < 0 && errno == ESRCH)
        (void)kill(getpid(), SIGTERM);
}

static void adjust(struct settings *settings)
{
    settings->frequency = front.frequency;
    settings->verbose |= FLAG(VERBOSE) != nullptr;
    ARRAY_FOREACH(pid, front.pids)
        ARRAY_PUSH(settings->pids, *pid);
    if (FLAG(UPLOAD))
        ARRAY_PUSH(settings->destinations, front.studio);
    struct delivery_settings *delivery = &settings->delivery;
    delivery->window = front.window;
    delivery->cloud_metadata &= !FLAG(NO_METADATA);
    delivery->col_omits = front.col_omits;
    delivery->on_window = on_window;
    delivery->last_upload_time = FLAG(CONTINUOUS) ? 0 : front.upload_time;
}

int command_gprofiler(int argc, char **argv)
{
    if (flags_read(argc, argv, &front.flags) < 0)
        return EXIT_USAGE;
    if (FLAG(HELP)) {
        (void)puts("Usage: stackweave gprofiler [FLAG...]\n\n" GPROFILER_SUMMARY "\n");
        flags_print(stdout);
        (void)puts(
            "\nEach flag is also a variable, such as GPROFILER_TOKEN, and a key of the file.");
        return EXIT_SUCCESS;
    }
    if (FLAG(VERSION)) {
        (void)puts("stackweave " STACKWEAVE_VERSION);
        return EXIT_SUCCESS;
    }
    const char *problem = usage_problem();
    if (problem)
        log_message(LOG_LEVEL_ERROR, "%s", problem);
    if (problem || parse_values() < 0 || (FLAG(UPLOAD) && describe_studio() < 0))
        return EXIT_USAGE;
    if (open_files() < 0)
        return EXIT_FAILURE;

    (void)setenv("STACKWEAVE_STATE_DIR", STATE_FOLDER, false);
    static char *no_words[] = {"agent", nullptr};
    static struct settings given = {
        .argc = 1,
        .argv = no_words,
        .operands = no_words + 1,
        .config = "/dev/null",
        .adjust = adjust,
    };
    given.one_window = !FLAG(CONTINUOUS);
    int status = command_agent(&given);
    return status == EXIT_SUCCESS && given.one_window && front.failed_to_write ? EXIT_FAILURE
                                                                               : status;
}
