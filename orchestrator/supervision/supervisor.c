#include <sys/resource.h>

#include "native/base/log.h"
#include "orchestrator/debuginfod/debuginfod.h"
#include "orchestrator/samplers/store_writer.h"
#include "orchestrator/supervision/state.h"
#include "orchestrator/supervision/worker.h"

/* Samples that wake no one are read at each tick. A tick costs far more than a sample. */
#define TICK_MIN (500 * MILLISECOND)
#define TICK_MAX (3 * SECOND)
#define TICKS_A_WINDOW 5
static_assert(TICK_MAX < WITHHOLDING_TIME, "we must hear of replaced code in time");
/* How long the end waits for a worker on a stalled file system. */
#define WORKER_PATIENCE (5 * SECOND)

void supervisor_drain(struct supervisor *supervisor)
{
    if (!supervisor->sampler)
        return;
    u64 now = clock_now();
    supervisor->is_draining = true;
    supervisor->sampler->kind->drain(supervisor->sampler);
    supervisor->is_draining = false;
    if (supervisor->has_gathered_new_function)
        naming_ask_gathered(supervisor);
    process_events_deliver(supervisor->events, now);
}

static void on_sample(struct sampler_listener *listener, const struct capture *capture)
{
    struct supervisor *supervisor = CONTAINER_OF(listener, struct supervisor, sampler_listener);
    /* So that the process table stands as it did at the sample. */
    process_events_deliver(supervisor->events, capture->sample->header.time);
    supervisor->counts.kernel_time += capture->sample->cost;
    samples_receive(supervisor, capture);
}

static void on_announced(struct sampler_listener *listener, const struct process_record *record)
{
    struct supervisor *supervisor = CONTAINER_OF(listener, struct supervisor, sampler_listener);
    process_events_deliver(supervisor->events, record->header.time);
    struct process *process =
        processes_match(&supervisor->processes, &record->process, record->header.time);
    prepare_process(supervisor, process);
    process_release(process);
}

static void on_wait_end(struct sampler_listener *listener, const struct wait_end_record *record)
{
    waits_end(CONTAINER_OF(listener, struct supervisor, sampler_listener), record);
}

static void on_sampler_wake(struct sampler_listener *listener)
{
    supervisor_drain(CONTAINER_OF(listener, struct supervisor, sampler_listener));
}

static void on_events_wake(struct process_event_listener *listener)
{
    supervisor_drain(CONTAINER_OF(listener, struct supervisor, event_listener));
}

static void on_map(struct supervisor *supervisor, const struct process_event *event)
{
    struct process_table *processes = &supervisor->processes;
    const struct process *process = processes_find(processes, event->pid);
    if (!process)
        return;
    struct mapping mapping = {
        .start = event->start,
        .end = event->start + event->size,
        .file_offset = event->file_offset,
        .file = mapped_file_new(event->device, event->inode, event->path),
    };
    processes_on_map(processes, event->pid, &mapping, event->time);
    /* The sampler must not walk a file by another's rules, or keep off what now has a runtime. */
    const struct mapping *added = mappings_find(&process->mappings, mapping.start);
    if (mapping.file && process->identified &&
        (process->verdict.is_off || (added && added->replaced_at == event->time)))
        store_bind(supervisor->store, &process->identity, 0);
    mapped_file_release(mapping.file);
}

static void on_event(struct process_event_listener *listener, const struct process_event *event)
{
    struct supervisor *supervisor = CONTAINER_OF(listener, struct supervisor, event_listener);
    struct process_table *processes = &supervisor->processes;
    const struct sampler *sampler = supervisor->sampler;
    if (event->type == EVENT_LOST) {
        supervisor->counts.events_lost++;
        processes_retire_all(processes);
    } else if (event->type == EVENT_MAP) {
        on_map(supervisor, event);
    } else if (event->type == EVENT_EXIT) {
        processes_on_exit(processes, event->pid, event->time);
    } else if (event->type == EVENT_FORK) {
        /* The child's own mark is set a moment after this event. */
        if (sampler->kind->may_select(sampler, event->parent))
            processes_on_fork(processes, event->parent, event->pid, event->time);
    } else if (sampler->kind->may_select(sampler, event->pid)) {
        processes_on_exec(processes, event->pid, event->time);
    }
}

static void on_retire(struct process_table *table, struct process *process)
{
    if (process->identified)
        store_bind(CONTAINER_OF(table, struct supervisor, processes)->store, &process->identity, 0);
}

static void close_spare_binaries(struct supervisor *supervisor, u64 now)
{
    for (struct binary *binary = binaries_first(), *next; binary; binary = next) {
        next = binaries_next(binary);
        if (binary_is_spare(binary, now) && binary->unnamed.count > 0)
            naming_ask_native(supervisor, binary);
        else if (binary_is_spare(binary, now))
            binary_close(binary);
    }
}

void supervisor_set_pace(struct supervisor *supervisor)
{
    /* A process that is off sends no samples, which would tell us that it has loaded a runtime. */
    bool is_watchful = supervisor->any_off || generated_is_followed(supervisor);
    u64 length = is_watchful ? 0 : supervisor->window_length / TICKS_A_WINDOW;
    length = LESSER(GREATER(length, TICK_MIN), TICK_MAX);
    if (length != supervisor->tick_length)
        (void)loop_set_timer(&supervisor->tick, length);
    supervisor->tick_length = length;
}

void supervisor_expect_windows(struct supervisor *supervisor, u64 length)
{
    supervisor->window_length = length;
    supervisor_set_pace(supervisor);
}

static void on_tick(struct watch *watch)
{
    struct supervisor *supervisor = CONTAINER_OF(watch, struct supervisor, tick);
    u64 now = clock_now();
    loop_acknowledge(watch);
    supervisor_drain(supervisor);
    naming_ask_gathered(supervisor);
    waits_count_ended(supervisor);
    verdicts_tick(supervisor, now);
    processes_sweep(&supervisor->processes, now - TICK_MIN / 4);
    generated_ask(supervisor, now, GENERATED_WHEN_DUE);
    close_spare_binaries(supervisor, now);
    cpu_watch_check(&supervisor->cpus, now, sampler_add_cpu, supervisor->sampler);
    workers_tick(now);
    helpers_tick(now);
    debuginfod_tick(now);
    supervisor_set_pace(supervisor);
    if (supervisor->listener->tick)
        supervisor->listener->tick(supervisor->listener, now);
}

int supervisor_check_proc(void)
{
    char link[16] = "";
    if (readlink("/proc/self", link, sizeof(link) - 1) < 0 || strtol(link, nullptr, 10) != getpid())
        return log_error(-ENOENT, "/proc does not show our PID namespace; mount its own there "
                                  "(unshare --mount-proc)");
    return 0;
}

/* Each binary and each runtime's process takes a descriptor. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int supervisor_set_frequency(struct supervisor *supervisor, u32 frequency)
{
    u64 period = frequency ? SECOND / frequency : 0;
    /* Counts are rounded, and a longer period would make nothing of the earlier samples. */
    u64 *shortest = &supervisor->open.times.period;
    if (period) {
        supervisor->period = period;
        *shortest = *shortest ? LESSER(*shortest, period) : period;
    }
    return supervisor->sampler->kind->set_period(supervisor->sampler, period);
}

int supervisor_start(const struct sampling *sampling, struct profile_listener *listener,
                     struct supervisor **ret)
{
    const struct selection *selection = sampling->selection;
    AUTO(supervisor) *supervisor = NEW(struct supervisor);
    supervisor->listener = listener;
    supervisor->policy_version = 1;
    supervisor->tick_length = TICK_MIN;
    supervisor->on_cpu = sampling->on_cpu;
    supervisor->off_cpu = sampling->off_cpu;
    supervisor->sampler_listener = (struct sampler_listener){
        on_sampler_wake, on_sample, on_announced, on_wait_end, &supervisor->event_listener};
    supervisor->event_listener = (struct process_event_listener){on_events_wake, on_event};
    supervisor->tick = (struct watch){.fd = -1, .ready = on_tick};
    supervisor->processes.on_retire = on_retire;
    supervisor->selects_pids = selection->kind == SELECT_PIDS;
    raise_descriptor_limit();
    cpu_watch_init(&supervisor->cpus);

    int r = sampler_open(sampling, &supervisor->sampler_listener, &supervisor->sampler);
    if (r < 0)
        return r;
    supervisor->store = supervisor->sampler->store;
    supervisor->events = supervisor->sampler->events;
    r = workers_start();
    if (r == 0)
        r = loop_watch_timer(&supervisor->tick, TICK_MIN);
    if (r < 0)
        return log_error(r, "cannot set up the event loop: %m; raise `ulimit -n` and `ulimit -u`");

    ARRAY_FOREACH(pid, selection->pids)
        (void)processes_add(&supervisor->processes, *pid, 0);
    windows_start(supervisor);
    r = sampling->starts_paused ? 0 : supervisor_set_frequency(supervisor, sampling->frequency);
    if (r == 0)
        *ret = STEAL(supervisor);
    return r;
}

void supervisor_free(struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    debuginfod_stop();
    helpers_stop();
    waits_done(&supervisor->waits);
    processes_retire_all(&supervisor->processes);
    close_fd(&supervisor->tick.fd);
    cpu_watch_done(&supervisor->cpus);
    if (supervisor->sampler)
        supervisor->sampler->kind->free(supervisor->sampler);
    windows_done(supervisor);
    buffer_done(&supervisor->kernel_verdict.labels);
    interner_done(&supervisor->refusals_logged);
    ARRAY_FREE(supervisor->unnamed_kernel);
    free(supervisor);
}

struct supervisor_counts supervisor_counts(const struct supervisor *supervisor)
{
    struct supervisor_counts counts = supervisor->counts;
    counts.lost += supervisor->sampler->kind->lost(supervisor->sampler);
    return counts;
}

bool supervisor_has_no_targets(const struct supervisor *supervisor)
{
    /* After lost events the table may lack a process that lives. */
    return supervisor->selects_pids && !supervisor->processes.by_pid &&
           supervisor->counts.events_lost == 0;
}

static void settle(const bool *hurry)
{
    u64 deadline = clock_now() + WORKER_PATIENCE;
    while (!*hurry && (!helpers_are_idle() || debuginfod_is_awaited() ||
                       (!workers_are_idle() && clock_now() < deadline)))
        loop_turn();
    if (*hurry) {
        debuginfod_stop();
        helpers_stop();
    }
}

void supervisor_finish(struct supervisor *supervisor, const bool *hurry)
{
    (void)supervisor_set_frequency(supervisor, 0);
    supervisor_expect_windows(supervisor, 0);
    u64 now = clock_now();
    supervisor_drain(supervisor);
    naming_ask_gathered(supervisor);
    settle(hurry);
    prepare_abandon_all(supervisor);
    settle(hurry);
    windows_close(supervisor, now, true);
    settle(hurry);
    debuginfod_stop();
    helpers_stop();
}
