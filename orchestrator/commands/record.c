/* stackweave record: one profile. */
#include <assert.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#include "native/base/clock.h"
#include "native/base/log.h"
#include "orchestrator/commands/commands.h"
#include "orchestrator/commands/launch.h"
#include "orchestrator/commands/signals.h"
#include "orchestrator/debuginfod/debuginfod.h"
#include "orchestrator/outputs/output.h"
#include "orchestrator/outputs/summary.h"
#include "orchestrator/outputs/wait_report.h"
#include "orchestrator/profile/gaps.h"
#include "orchestrator/profile/tables.h"
#include "orchestrator/supervision/loop.h"
#include "orchestrator/supervision/supervisor.h"
#include "orchestrator/upload/upload.h"

#define DEFAULT_DURATION (10 * SECOND)
#define PROGRESS_INTERVAL (500 * MILLISECOND)
#define MOSTLY_WAITING 0.25

struct recording {
    const struct settings *settings;
    ARRAY(struct output *) outputs;
    struct selection selection;
    struct launch launch;
    struct supervisor *supervisor;
    struct profile_listener listener;
    struct profile *profile;
    struct watch signals, deadline, progress;
    u64 started_at;
    u64 duration; /* 0 for no limit */
    bool ending;
    bool hurry; /* a second Ctrl-C: do not wait for names */
};

static void recording_done(struct recording *recording)
{
    ARRAY_FOREACH(output, recording->outputs)
        output_free(*output);
    ARRAY_FREE(recording->outputs);
    selection_done(&recording->selection);
    launch_done(&recording->launch);
    supervisor_free(recording->supervisor);
    close_fd(&recording->signals.fd);
    close_fd(&recording->deadline.fd);
    close_fd(&recording->progress.fd);
}

static void on_signal(struct watch *watch)
{
    struct recording *recording = CONTAINER_OF(watch, struct recording, signals);
    struct launch *launch = &recording->launch;
    struct signalfd_siginfo signal;
    if (!signals_take(watch, &signal))
        return;
    if (signal.ssi_signo == SIGCHLD) {
        recording->ending |= launch->pid && launch_wait(launch, WNOHANG);
        return;
    }
    /* A terminal's signal has reached the command too. */
    if (launch->pid && signal.ssi_code != SI_KERNEL)
        (void)kill(launch->pid, (int)signal.ssi_signo);
    /* timeout(1) and sudo send a signal twice, so only a key can ask for haste. */
    recording->hurry =
        recording->ending && signal.ssi_code == SI_KERNEL && signal.ssi_signo == SIGINT;
    recording->ending = true;
}

static void on_deadline(struct watch *watch)
{
    CONTAINER_OF(watch, struct recording, deadline)->ending = true;
    close_fd(&watch->fd);
}

static void on_progress(struct watch *watch)
{
    struct recording *recording = CONTAINER_OF(watch, struct recording, progress);
    loop_acknowledge(watch);
    AUTO_FREE char *limit = recording->duration
                                ? format_text(" of %g", (double)recording->duration / SECOND)
                                : duplicate_text("");
    log_erases_line = true;
    if (recording->ending)
        (void)fputs("\r\033[KNaming frames (Ctrl-C writes the profile as it is)", stderr);
    else
        (void)fprintf(stderr, "\r\033[KSampling: %.1f%s s, %" PRIu64 " samples (Ctrl-C ends early)",
                      (double)(clock_now() - recording->started_at) / SECOND, limit,
                      supervisor_counts(recording->supervisor).samples);
}

static void end_progress(struct recording *recording)
{
    close_fd(&recording->progress.fd);
    if (log_erases_line)
        (void)fputs("\r\033[K", stderr);
    log_erases_line = false;
}

static int watch_time(struct recording *recording)
{
    const struct settings *settings = recording->settings;
    recording->started_at = clock_now();
    recording->duration = settings->duration;
    if (!recording->duration && !settings->operands[0])
        recording->duration = DEFAULT_DURATION;
    int r = recording->duration ? loop_watch_timer(&recording->deadline, recording->duration) : 0;
    /* A command has the terminal to itself. */
    if (r == 0 && isatty(STDERR_FILENO) && !settings->operands[0])
        r = loop_watch_timer(&recording->progress, PROGRESS_INTERVAL);
    return r < 0 ? log_error(r, "cannot set a timer: %m; raise `ulimit -n`") : 0;
}

/* Here -EINVAL is wrong usage. */
static int check_arguments(struct recording *recording)
{
    const struct settings *settings = recording->settings;
    if ((settings->pids.count > 0) + (settings->cgroup != nullptr) +
            (settings->operands[0] != nullptr) >
        1)
        return log_error(-EINVAL,
                         "--pid, --cgroup and a command exclude each other; give only one");
    if (settings->off_cpu && settings->upload)
        return log_error(-EINVAL, "waits are not uploaded; leave out --upload or --off-cpu");
    int r = settings->upload ? upload_check_url(settings->upload) : 0;
    for (size_t i = 0; r == 0 && i < GREATER(settings->outputs.count, 1); i++) {
        struct output *output;
        r = output_open(settings->outputs.count ? settings->outputs.items[i] : nullptr, &output);
        if (r == 0)
            ARRAY_PUSH(recording->outputs, output);
    }
    return r;
}

static int select_command(struct recording *recording)
{
    int r = launch_prepare(&recording->launch, recording->settings->operands);
    return r < 0 ? r : selection_add_pid(&recording->selection, (u32)recording->launch.pid);
}

static void take_profile(struct profile_listener *listener, struct profile *profile)
{
    CONTAINER_OF(listener, struct recording, listener)->profile = profile;
}

static int start(struct recording *recording)
{
    const struct settings *settings = recording->settings;
    struct sampling sampling = {
        .selection = &recording->selection,
        .sampler = settings->sampler,
        .frequency = settings->frequency,
        .on_cpu = !settings->off_cpu,
        .off_cpu = settings->off_cpu,
    };
    int r = supervisor_check_proc();
    if (r == 0)
        r = settings->operands[0] ? select_command(recording)
                                  : select_targets(settings, &recording->selection);
    if (r == 0)
        r = signals_watch(&recording->signals);
    if (r == 0)
        r = debuginfod_start(&settings->debuginfod);
    if (r == 0)
        r = supervisor_start(&sampling, &recording->listener, &recording->supervisor);
    if (r == 0)
        r = watch_time(recording);
    if (r == 0 && recording->launch.pid)
        r = launch_release(&recording->launch);
    return r;
}

static void report_part(u64 part, u64 total, const char *what, const char *cause)
{
    if (part > 0)
        log_info("%" PRIu64 " of %" PRIu64 " samples (%.1f%%) %s: %s", part, total,
                 100.0 * (double)part / (double)total, what, cause);
}

static void report_gaps(const struct supervisor_counts *counts)
{
    report_part(counts->lost, counts->samples + counts->lost, "were lost",
                gap_cause(WALK_OVERLOADED));
    for (enum walk_status status = 0; status < WALK_STATUS_COUNT; status++)
        if (status != WALK_WHOLE)
            report_part(counts->by_status[status], counts->samples, "are truncated",
                        gap_cause(status));
    report_part(counts->runtime_missed, counts->samples, "lack runtime frames",
                gap_marker(MARKER_RUNTIME_MISSED).note);
    log_debug("helpers finished %" PRIu64 " of %" PRIu64 " walks; process events were lost %" PRIu64
              " times",
              counts->deferred, counts->samples, counts->events_lost);
}

static void report_idleness(const struct recording *recording, const struct profile *profile,
                            u64 samples)
{
    const struct profile_times *times = &profile->times;
    double busy = (double)(samples * times->period) / (double)times->duration;
    if (recording->settings->off_cpu) {
        if (samples == 0)
            log_info("no waits began during the recording; record for longer");
    } else if (samples == 0) {
        log_info("no samples: the targets used next to no CPU; record for longer, raise -f, or see "
                 "where they wait with --off-cpu");
    } else if (recording->selection.kind != SELECT_ALL && times->duration >= SECOND &&
               busy < MOSTLY_WAITING) {
        log_info("the targets ran for only %.0f%% of the time; --off-cpu shows where they wait",
                 100 * busy);
    }
}

static int deliver(const struct recording *recording, const struct profile *profile,
                   const struct supervisor_counts *counts)
{
    /* A command's own output may be on its way to a file or a pipe, which must not get ours. */
    FILE *results = recording->settings->operands[0] ? stderr : stdout;
    if (recording->settings->off_cpu)
        wait_report_print(profile, results);
    else if (counts->samples > 0 && (results == stdout || isatty(STDERR_FILENO)))
        summary_print(profile, SUMMARY_ROWS, results);
    (void)fflush(results);
    report_idleness(recording, profile, counts->samples);
    report_gaps(counts);

    int result = 0;
    ARRAY_FOREACH(output, recording->outputs) {
        int r = output_write(*output, profile);
        if (r == 0)
            log_info("wrote %" PRIu64 " samples to %s", counts->samples, output_path(*output));
        result = r < 0 ? r : result;
    }
    return result;
}

int command_record(const struct settings *settings)
{
    CLEANUP(recording_done)
    struct recording recording = {
        .settings = settings,
        .launch.gate = -1,
        .listener.take = take_profile,
        .signals = {-1, on_signal},
        .deadline = {-1, on_deadline},
        .progress = {-1, on_progress},
    };
    int r = check_arguments(&recording);
    if (r < 0)
        return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
    if (start(&recording) < 0)
        return recording.launch.exit_status ? recording.launch.exit_status : EXIT_FAILURE;

    while (!recording.ending && !supervisor_has_no_targets(recording.supervisor))
        loop_turn();
    recording.ending = true;
    supervisor_finish(recording.supervisor, &recording.hurry);
    AUTO(profile) *profile = recording.profile;
    assert(profile);
    struct supervisor_counts counts = supervisor_counts(recording.supervisor);
    end_progress(&recording);
    r = deliver(&recording, profile, &counts);
    supervisor_free(STEAL(recording.supervisor));

    /* The profile is safe, so from here a signal may end us. Earlier ones have had their effect. */
    signals_release();
    if (settings->upload && upload_profile(settings->upload, profile) < 0)
        r = -EIO;
    (void)launch_wait(&recording.launch, 0);
    if (recording.launch.exit_status)
        return recording.launch.exit_status;
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
