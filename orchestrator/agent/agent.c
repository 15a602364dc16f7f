/* stackweave agent: samples without end, and hands each window to the history and the uploads. */
#include <signal.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "native/base/clock.h"
#include "native/base/log.h"
#include "orchestrator/agent/budget.h"
#include "orchestrator/agent/logs.h"
#include "orchestrator/agent/metrics.h"
#include "orchestrator/agent/reload.h"
#include "orchestrator/agent/systemd.h"
#include "orchestrator/commands/commands.h"
#include "orchestrator/commands/signals.h"
#include "orchestrator/config/file.h"
#include "orchestrator/debuginfod/debuginfod.h"
#include "orchestrator/host/facts.h"
#include "orchestrator/host/own_usage.h"
#include "orchestrator/profile/tables.h"
#include "orchestrator/supervision/supervisor.h"
#include "orchestrator/upload/settings.h"

/* How often the config file is read, unless windows are shorter. */
#define RELOAD_PAUSE (5 * SECOND)
/* How long the last window may wait for its names. */
#define ENDING_TIME (10 * SECOND)

struct agent {
    const struct settings *given;
    struct settings settings;
    struct buffer file_text, remote_text; /* what the settings were made of */
    struct reload reload;
    struct utsname system;
    struct profile *cloud; /* holds facts, and no samples */

    struct selection selection;
    struct supervisor *supervisor;
    struct profile_listener profile_listener;
    struct delivery *delivery;
    struct delivery_listener delivery_listener;
    struct watch signals, window;
    u64 reloaded_at;
    u64 window_length;
    u32 frequency; /* 0 outside the rollout */
    struct budget budget;
    struct cpu_times opened, closed;
    bool ending;
    u64 ending_since;
    bool hurry;
};

static const char *host_name(const struct agent *agent)
{
    return agent->settings.host_name ? agent->settings.host_name : agent->system.nodename;
}

static struct policy policy_of(const struct agent *agent)
{
    return (struct policy){&agent->settings, host_name(agent),
                           profile_fact(agent->cloud, "region")};
}

static void take_profile(struct profile_listener *listener, struct profile *profile)
{
    struct agent *agent = CONTAINER_OF(listener, struct agent, profile_listener);
    if (!agent->frequency && interner_count(&profile->samples) == 0) {
        profile_free(profile);
        return;
    }
    host_add_facts(profile, agent->opened, agent->closed);
    profile_add_fact(profile, "hostname", host_name(agent));
    for (u32 i = 0; i < interner_count(&agent->cloud->facts); i++) {
        struct label fact = profile_fact_at(agent->cloud, i);
        profile_add_fact(profile, fact.name, fact.value);
    }
    delivery_add(agent->delivery, profile);
}

static void note_cpu_times(struct agent *agent)
{
    agent->opened = agent->closed;
    agent->closed = host_cpu_times();
}

static void keep_within_limits(struct agent *agent)
{
    const struct settings *settings = &agent->settings;
    struct own_usage usage = own_usage_read(0);
    supervisor_limit_memory(agent->supervisor, settings->memory_limit,
                            usage.supervisor_bytes + usage.helper_bytes > settings->memory_limit);
    u64 used = usage.cpu + supervisor_counts(agent->supervisor).kernel_time;
    double share = settings->cpu_budget / 100.0 * get_nprocs();
    if (!budget_update(&agent->budget, clock_now(), used, share, settings->frequency) ||
        !agent->frequency)
        return;
    agent->frequency = budget_frequency(&agent->budget, settings->frequency);
    log_info("sampling at %u Hz, under a cpu-budget of %u%%", agent->frequency,
             settings->cpu_budget);
    (void)supervisor_set_frequency(agent->supervisor, agent->frequency);
}

static void on_window(struct watch *watch)
{
    struct agent *agent = CONTAINER_OF(watch, struct agent, window);
    loop_acknowledge(watch);
    if (agent->given->one_window) {
        agent->ending = true;
        return;
    }
    note_cpu_times(agent);
    keep_within_limits(agent);
    supervisor_close_window(agent->supervisor);
}

static int apply_sampling(struct agent *agent)
{
    const struct settings *settings = &agent->settings;
    struct policy policy = policy_of(agent);
    supervisor_set_policy(agent->supervisor, &policy);
    if (agent->ending)
        return 0;
    u32 frequency =
        policy_includes_host(&policy) ? budget_frequency(&agent->budget, settings->frequency) : 0;
    if (!frequency && (agent->frequency || !agent->window_length))
        log_info("%s is outside the rollout of %u%%, and takes no samples", policy.host_name,
                 settings->rollout);
    agent->frequency = frequency;
    int r = supervisor_set_frequency(agent->supervisor, frequency);
    if (r < 0 || agent->window_length == settings->delivery.window)
        return r;
    agent->window_length = settings->delivery.window;
    supervisor_expect_windows(agent->supervisor, agent->window_length);
    r = agent->window.fd < 0 ? loop_watch_timer(&agent->window, agent->window_length)
                             : loop_set_timer(&agent->window, agent->window_length);
    return r < 0 ? log_error(r, "cannot set a timer: %m; raise `ulimit -n`") : 0;
}

static void note_what_needs_a_restart(const struct settings *old, const struct settings *new)
{
    if (old->off_cpu != new->off_cpu ||
        strcmp(old->delivery.state_folder, new->delivery.state_folder) != 0 ||
        strcmp(old->cgroup ? old->cgroup : "", new->cgroup ? new->cgroup : "") != 0 ||
        strcasecmp(old->sampler, new->sampler) != 0)
        log_info("state-dir, cgroup, sampler and off-cpu take effect only at the next start");
    if (!same_setting(old->debuginfod.url, new->debuginfod.url) ||
        !same_setting(old->debuginfod.cache_folder, new->debuginfod.cache_folder) ||
        old->debuginfod.cache_bytes != new->debuginfod.cache_bytes ||
        old->debuginfod.patience != new->debuginfod.patience)
        log_info("the debuginfod settings take effect only at the next start");
}

static void replace_text(struct buffer *text, const struct buffer *new)
{
    if (text == new)
        return;
    text->count = 0;
    buffer_append(text, new->items, new->count);
}

static bool reconfigure(struct agent *agent, const struct buffer *file, const struct buffer *remote)
{
    static const struct buffer nothing;
    struct settings settings;
    if (config_resolve(agent->given, file, remote, &settings) < 0) {
        log_info("the settings stay as they were");
        return false;
    }
    if (remote->count > 0 && !settings.delivery.config_url) {
        settings_done(&settings);
        remote = &nothing;
        (void)config_resolve(agent->given, file, remote, &settings);
    }
    CLEANUP(settings_done) struct settings old = agent->settings;
    agent->settings = settings;
    bool is_from_file = file != &agent->file_text;
    replace_text(&agent->file_text, file);
    replace_text(&agent->remote_text, remote);

    log_threshold = settings.verbose ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO;
    agent_logs_use(settings.json_logs);
    note_what_needs_a_restart(&old, &settings);
    if (agent->supervisor)
        (void)apply_sampling(agent);
    if (agent->delivery)
        delivery_reconfigure(agent->delivery, &agent->settings.delivery);
    log_info("took new settings from %s", is_from_file ? agent->reload.path : "the config URL");
    return true;
}

static void on_file_changed(struct reload *reload, const struct config_text *text)
{
    struct agent *agent = CONTAINER_OF(reload, struct agent, reload);
    if (agent->ending)
        return;
    if (text->result < 0)
        (void)config_file_log_error(text->result, reload->path);
    else
        (void)reconfigure(agent, &text->bytes, &agent->remote_text);
}

static bool on_remote_config(struct delivery_listener *listener, const char *text, size_t size)
{
    struct agent *agent = CONTAINER_OF(listener, struct agent, delivery_listener);
    return reconfigure(agent, &agent->file_text, &(struct buffer){(u8 *)text, size, size});
}

static void on_cloud_facts(struct delivery_listener *listener, const struct label *facts,
                           size_t count)
{
    struct agent *agent = CONTAINER_OF(listener, struct agent, delivery_listener);
    bool knew_region = profile_fact(agent->cloud, "region");
    for (size_t i = 0; i < count; i++)
        profile_add_fact(agent->cloud, facts[i].name, facts[i].value);
    if (!agent->supervisor)
        return;
    (void)apply_sampling(agent);
    struct policy policy = policy_of(agent);
    if (!knew_region && policy_is_off_by_region(&policy))
        supervisor_discard_window(agent->supervisor);
}

static void write_metrics(struct delivery_listener *listener, struct buffer *text)
{
    struct agent *agent = CONTAINER_OF(listener, struct agent, delivery_listener);
    if (agent->supervisor)
        agent_metrics_write(agent->supervisor, agent->frequency, text);
}

static void on_tick(struct profile_listener *listener, u64 now)
{
    struct agent *agent = CONTAINER_OF(listener, struct agent, profile_listener);
    if (getenv("WATCHDOG_USEC"))
        systemd_notify("WATCHDOG=1");
    if (agent->ending_since) {
        agent->hurry |= now > agent->ending_since + ENDING_TIME;
    } else if (reload_has_seen_change(&agent->reload) ||
               now > agent->reloaded_at + LESSER(RELOAD_PAUSE, agent->window_length / 2)) {
        agent->reloaded_at = now;
        reload_poll(&agent->reload);
    }
}

static void on_signal(struct watch *watch)
{
    struct agent *agent = CONTAINER_OF(watch, struct agent, signals);
    struct signalfd_siginfo signal;
    if (!signals_take(watch, &signal) || signal.ssi_signo == SIGCHLD)
        return;
    if (signal.ssi_signo == SIGHUP)
        reload_now(&agent->reload);
    else
        agent->ending = true;
}

static int start(struct agent *agent)
{
    const struct settings *settings = &agent->settings;
    int r = supervisor_check_proc();
    if (r == 0)
        r = select_targets(settings, &agent->selection);
    if (r == 0)
        r = signals_watch(&agent->signals);
    if (r == 0 && (r = workers_start()) < 0)
        return log_error(r, "cannot start a thread: %m; raise `ulimit -u`");
    if (r == 0)
        r = delivery_open(&settings->delivery, &agent->delivery_listener, &agent->delivery);
    struct debuginfod_settings debuginfod = settings->debuginfod;
    debuginfod.cache_folder = debuginfod.cache_folder ?: settings->delivery.state_folder;
    if (r == 0)
        r = debuginfod_start(&debuginfod);
    struct sampling sampling = {
        .selection = &agent->selection,
        .sampler = settings->sampler,
        .frequency = settings->frequency,
        .on_cpu = true,
        .off_cpu = settings->off_cpu,
        .starts_paused = true, /* the host may be outside the rollout */
    };
    if (r == 0)
        r = supervisor_start(&sampling, &agent->profile_listener, &agent->supervisor);
    return r < 0 ? r : apply_sampling(agent);
}

static int run(struct agent *agent)
{
    int r = start(agent);
    if (r < 0)
        return r;
    note_cpu_times(agent);
    keep_within_limits(agent);
    const struct settings *settings = &agent->settings;
    log_info("started: %u Hz, windows of %g s, kept in %s, upload destinations: %zu",
             agent->frequency, (double)agent->window_length / SECOND,
             settings->delivery.state_folder, settings->destinations.count);
    systemd_notify("READY=1");
    memory_shed_start_up();
    while (!agent->ending && !supervisor_has_no_targets(agent->supervisor))
        loop_turn();

    agent->ending = true;
    agent->ending_since = clock_now();
    systemd_notify("STOPPING=1");
    close_fd(&agent->window.fd);
    note_cpu_times(agent);
    supervisor_finish(agent->supervisor, &agent->hurry);
    bool delivered = delivery_finish(agent->delivery);
    return agent->given->one_window && !delivered ? -EIO : 0;
}

int command_agent(const struct settings *given)
{
    /* A worker may still be reading into it when we end. */
    static struct agent agent = {
        .reload.on_change = on_file_changed,
        .profile_listener = {take_profile, on_tick},
        .delivery_listener = {on_cloud_facts, on_remote_config, write_metrics},
        .signals = {-1, on_signal},
        .window = {-1, on_window},
    };
    if (given->operands[0]) {
        log_info("agent takes no arguments; give a config file with -c");
        return EXIT_USAGE;
    }
    agent_logs_use(given->json_logs);
    agent.given = given;
    agent.reload.path = config_file_path(given);
    if (config_load(given, &agent.file_text, &agent.settings) < 0)
        return EXIT_USAGE;
    reload_init(&agent.reload, &agent.file_text);
    log_threshold = agent.settings.verbose ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO;
    agent_logs_use(agent.settings.json_logs);
    (void)uname(&agent.system);
    agent.cloud = profile_new(&(struct profile_times){});

    int r = run(&agent);
    supervisor_free(STEAL(agent.supervisor));
    delivery_free(agent.delivery);
    return r == -EINVAL ? EXIT_USAGE : r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
