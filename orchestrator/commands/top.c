/* stackweave top: the hottest functions, live. */
#include <signal.h>

#include "native/base/clock.h"
#include "native/base/log.h"
#include "orchestrator/commands/commands.h"
#include "orchestrator/commands/signals.h"
#include "orchestrator/debuginfod/debuginfod.h"
#include "orchestrator/outputs/summary.h"
#include "orchestrator/profile/tables.h"
#include "orchestrator/supervision/supervisor.h"
#include "orchestrator/top/listing.h"
#include "orchestrator/top/screen.h"

#define SNAPSHOT_ROWS 25

struct top {
    const struct settings *settings;
    struct selection selection;
    struct sampling sampling;
    struct supervisor *supervisor;
    struct profile_listener listener;
    struct screen *screen; /* NULL when snapshots are printed */
    struct watch signals, window, keys;
    u32 windows;
    bool ending;
    int error;
};

static void top_done(struct top *top)
{
    screen_free(top->screen);
    supervisor_free(top->supervisor);
    selection_done(&top->selection);
    close_fd(&top->signals.fd);
    close_fd(&top->window.fd);
}

static void print_snapshot(struct top *top, const struct profile *profile)
{
    char now[sizeof("23:59:59")];
    time_t end = (time_t)((profile->times.start + profile->times.duration) / SECOND);
    (void)strftime(now, sizeof(now), "%T", localtime_r(&end, &(struct tm){}));
    AUTO_FREE char *headline = listing_headline(profile, top->sampling.off_cpu);
    (void)printf("%s  %s\n", now, headline);
    summary_print(profile, SNAPSHOT_ROWS, stdout);
    (void)putchar('\n');
    int r = or_errno(fflush(stdout));
    top->ending |= r < 0;
    if (r < 0 && r != -EPIPE)
        top->error = log_error(r, "cannot print a snapshot: %m; send them elsewhere");
}

static void take_profile(struct profile_listener *listener, struct profile *taken)
{
    struct top *top = CONTAINER_OF(listener, struct top, listener);
    AUTO(profile) *profile = taken;
    if (top->ending)
        return;
    if (top->screen)
        screen_add_window(top->screen, STEAL(profile));
    else
        print_snapshot(top, profile);
    top->ending |= ++top->windows == top->settings->count;
}

static void on_signal(struct watch *watch)
{
    struct signalfd_siginfo signal;
    if (signals_take(watch, &signal) && signal.ssi_signo != SIGCHLD)
        CONTAINER_OF(watch, struct top, signals)->ending = true;
}

static void on_window(struct watch *watch)
{
    loop_acknowledge(watch);
    supervisor_close_window(CONTAINER_OF(watch, struct top, window)->supervisor);
}

/* Keys are taken after every turn of the loop, since a new size interrupts it with no event. */
static void on_keys(struct watch *watch)
{
    if (!isatty(watch->fd))
        CONTAINER_OF(watch, struct top, keys)->ending = true;
}

static int start(struct top *top)
{
    int r = signals_watch(&top->signals);
    if (r == 0)
        r = debuginfod_start(&top->settings->debuginfod);
    if (r == 0)
        r = supervisor_start(&top->sampling, &top->listener, &top->supervisor);
    if (r < 0)
        return r;
    bool live = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    r = loop_watch_timer(&top->window, top->settings->interval);
    if (r == 0 && live)
        r = loop_watch(&top->keys, WATCH_READABLE);
    if (r < 0)
        return log_error(r, "cannot watch the time and the keys: %m; raise `ulimit -n`");
    return live ? screen_open(top->sampling.off_cpu, &top->screen) : 0;
}

int command_top(const struct settings *settings)
{
    if (settings->operands[0]) {
        log_info("top takes no \"%s\"; choose processes with -p or --cgroup",
                 settings->operands[0]);
        return EXIT_USAGE;
    }
    CLEANUP(top_done)
    struct top top = {
        .settings = settings,
        .sampling = {.selection = &top.selection,
                     .sampler = settings->sampler,
                     .frequency = settings->frequency,
                     .on_cpu = !settings->off_cpu,
                     .off_cpu = settings->off_cpu},
        .listener.take = take_profile,
        .signals = {-1, on_signal},
        .window = {-1, on_window},
        .keys = {STDIN_FILENO, on_keys},
    };
    int r = supervisor_check_proc();
    if (r == 0)
        r = select_targets(settings, &top.selection);
    if (r < 0)
        return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
    if (start(&top) < 0)
        return EXIT_FAILURE;

    while (!top.ending && !supervisor_has_no_targets(top.supervisor)) {
        loop_turn();
        top.ending |= top.screen && !screen_take_keys(top.screen);
    }
    bool targets_ended = !top.ending;
    supervisor_finish(top.supervisor, &top.ending);
    screen_free(STEAL(top.screen));
    if (targets_ended)
        log_info("the processes have ended");
    return top.error ? EXIT_FAILURE : EXIT_SUCCESS;
}
