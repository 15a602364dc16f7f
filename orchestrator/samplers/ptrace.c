/*
 * The ptrace sampler. At each tick, its thread stops those threads that are owed a sample and are
 * running or about to, copies them, and lets them go. A sample weighs what its thread is owed. One
 * that waits for a CPU stops only when it gets one, so several stops may be under way at once.
 */
#include <signal.h>
#include <sys/syscall.h>

#include "native/base/log.h"
#include "orchestrator/samplers/census.h"
#include "orchestrator/samplers/snapshot.h"
#include "orchestrator/samplers/tracee.h"

#define WAKE_SIGNAL SIGRTMIN
#define STOPS_MAX 256
/* Of the threads that were asleep when last looked at, about this many are at each tick. */
#define SLEEPERS_LOOKED_AT 16
#define REFUSAL_GOOD_FOR SECOND
/* A thread that has a CPU stops this soon, which is less than it takes to wake us. */
#define SPIN_TIME (30 * MICROSECOND)
/* A thread that has used this much CPU since it slept is past the call in which it did. */
#define WAKING_TIME (500 * MICROSECOND)
#define NAP (200 * MICROSECOND)
#define ALARM_INTERVAL (10 * MILLISECOND)
#define PAUSED_INTERVAL (250 * MILLISECOND)
#define ENDING_PATIENCE SECOND

struct stop {
    u32 tid;
    u64 turns;
    bool may_be_waking;
    char name[TASK_NAME_BYTES];
};

struct tracer {
    struct inbox inbox;
    struct census census;
    pthread_t thread;
    timer_t timer;
    u64 wanted_period; /* these two are set by the event loop */
    bool must_quit;

    u64 period;
    u32 ticks;
    u32 sleepers;
    struct stop stops[STOPS_MAX];
    size_t stop_count;
    struct snapshot snapshot;
};

static volatile sig_atomic_t must_suspend;

static void on_signal(int signal)
{
    if (signal == SIGTSTP)
        must_suspend = true;
}

static void handle_signal(int signal, void (*handler)(int), int flags)
{
    (void)sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, nullptr);
}

static void unblock_signal(int signal)
{
    sigset_t signals;
    (void)sigemptyset(&signals);
    (void)sigaddset(&signals, signal);
    (void)pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

/*
 * A thread that had no CPU when it was picked, and stands at the end of a call, may have done
 * nothing but wake up there. Some calls also make the scheduler notice that a turn is over.
 */
static bool was_waiting(const struct stop *stop, const struct stopped_thread *stopped,
                        struct counted_thread *thread)
{
    long call = system_call_of(&stopped->registers);
    bool ends_turns = call == SYS_clock_gettime || call == SYS_getrusage || call == SYS_times ||
                      call == SYS_sched_yield;
    struct task_clock clock;
    return call >= 0 && (stop->may_be_waking || stopped->was_waiting || ends_turns) &&
           (!task_read_clock(thread->process->pid, thread->tid, &thread->clock_fd, &clock) ||
            clock.turns != stop->turns);
}

static void begin_sample(const struct stop *stop, const struct program *program,
                         struct taken_sample *ret)
{
    *ret = (struct taken_sample){
        .record = {.thread = {.process = program->identity, .tid = stop->tid},
                   .heap_status = WALK_WHOLE,
                   .stack_status = program->is_32_bit ? WALK_32_BIT : WALK_DEFERRED},
    };
    memcpy(ret->record.thread.process_name, program->stat.name, TASK_NAME_BYTES);
    memcpy(ret->record.thread.thread_name, stop->name, TASK_NAME_BYTES);
}

static void send_sample(struct tracer *tracer, struct counted_thread *thread,
                        struct taken_sample *sample, bool is_urgent)
{
    /* In whole periods, so that counts need no rounding. The rest is carried over. */
    s64 period = (s64)tracer->period;
    s64 weight = GREATER((thread->owed + period / 2) / period, 1) * period;
    thread->owed -= weight;
    sample->record.weight = (u64)weight;
    sample->record.header.time = clock_now();
    inbox_put_sample(&tracer->inbox, sample, is_urgent);
}

/* The thread stands still from before this until the release, so all else comes after that. */
static bool sample_and_release(struct tracer *tracer, const struct stop *stop,
                               const struct stopped_thread *stopped, struct counted_thread *thread)
{
    struct program *program = &thread->process->program;
    const struct saved_registers *saved = &stopped->registers.saved;
    thread->sleeps++;
    program->is_32_bit = in_32_bit_code(saved);
    if (program->is_32_bit || !tracer->period || was_waiting(stop, stopped, thread))
        return tracee_release(stopped);

    struct taken_sample sample;
    struct walk_needs needs;
    begin_sample(stop, program, &sample);
    CURSOR_LOAD(&sample.cursor, saved);
    sample.cursor.thread_pointer = stopped->registers.thread_pointer;
    hot_blocks_of(tracer->inbox.hot_blocks, &sample.record.thread, &needs);
    snapshot_take(&tracer->snapshot, &sample, program->stat.stack_start, &needs);
    bool is_released = tracee_release(stopped);

    program_expect_code(program, &tracer->inbox, stop->tid, saved->ip);
    if (program->identity.exec_generation == sample.record.thread.process.exec_generation) {
        snapshot_pack(&tracer->snapshot, nullptr, 0, &sample);
        send_sample(tracer, thread, &sample, needs.read_live_memory);
    }
    return is_released;
}

static bool on_stopped(struct tracer *tracer, const struct stopped_thread *stopped)
{
    size_t at = 0;
    while (at < tracer->stop_count && tracer->stops[at].tid != stopped->tid)
        at++;
    /* A thread that execs takes its process's ID. */
    if (at == tracer->stop_count)
        return tracee_release(stopped);

    struct counted_thread *thread = census_thread(&tracer->census, stopped->tid);
    bool is_released = thread && !stopped->has_ended
                           ? sample_and_release(tracer, &tracer->stops[at], stopped, thread)
                           : tracee_release(stopped);
    if (!is_released && !stopped->has_ended)
        return true;
    if (thread)
        thread->is_stopping = false;
    tracer->stops[at] = tracer->stops[--tracer->stop_count];
    return is_released;
}

static void serve_each_stop(struct tracer *tracer)
{
    struct stopped_thread stopped;
    for (size_t i = tracer->stop_count; i-- > 0;)
        if (tracee_find_stopped(tracer->stops[i].tid, WNOHANG, &stopped))
            (void)on_stopped(tracer, &stopped);
}

static void serve_stops(struct tracer *tracer, u64 spin_time)
{
    struct stopped_thread stopped;
    for (u64 deadline = clock_now() + spin_time; tracer->stop_count > 0;)
        if (tracee_find_stopped(0, WNOHANG, &stopped) ? !on_stopped(tracer, &stopped)
                                                      : clock_now() >= deadline)
            return;
}

static void refuse(struct tracer *tracer, struct counted_process *process, int error)
{
    /* A thread that is ending cannot be traced either, so the first refusal proves nothing. */
    u64 now = clock_now();
    if (process->refused_at && now < process->refused_at + 2 * REFUSAL_GOOD_FOR &&
        process->refusals++ == 0)
        inbox_put_refusal(&tracer->inbox, process->pid, error);
    process->refused_at = now;
}

/*
 * A thread without a CPU stands where its last turn ended, which is no fair pick: some calls end
 * turns. So it is taken only if it is owed much, or was running until we took its CPU.
 */
static bool is_due(const struct tracer *tracer, const struct counted_thread *thread, bool has_cpu)
{
    bool is_displaced = thread->last_run * 4 > tracer->period * 3;
    return has_cpu || thread->owed >= (s64)(is_displaced ? tracer->period / 2 : 2 * tracer->period);
}

static void look_at(struct tracer *tracer, struct counted_thread *thread)
{
    struct counted_process *process = thread->process;
    struct task_status status;
    struct task_clock clock;
    if (!task_read_status(process->pid, thread->tid, &thread->status_fd, &status))
        return;
    thread->was_asleep = !status.is_runnable;
    if (thread->was_asleep ||
        !task_read_clock(process->pid, thread->tid, &thread->clock_fd, &clock))
        return;
    if (status.sleeps != thread->sleeps)
        thread->waking_until = clock.cpu_time + WAKING_TIME;
    thread->sleeps = status.sleeps;
    if (!is_due(tracer, thread, clock.turns > status.sleeps + status.preemptions) ||
        !program_check(&process->program, &tracer->inbox, thread->tid, &status))
        return;

    struct stop stop = {thread->tid, clock.turns, clock.cpu_time < thread->waking_until, ""};
    memcpy(stop.name, status.name, TASK_NAME_BYTES);
    int r = 0;
    if (inbox_space_of(&tracer->inbox, &process->program.identity).is_off) {
        thread->owed = -(s64)tracer->period;
    } else if (process->program.is_32_bit) {
        struct taken_sample sample;
        begin_sample(&stop, &process->program, &sample);
        send_sample(tracer, thread, &sample, false);
    } else if ((r = tracee_interrupt(thread->tid)) == 0) {
        thread->is_stopping = true;
        tracer->stops[tracer->stop_count++] = stop;
        serve_stops(tracer, SPIN_TIME);
    } else if (r != -ESRCH) {
        refuse(tracer, process, r);
    }
}

static void on_tick(struct tracer *tracer)
{
    census_update(&tracer->census);
    u32 stride = 1 + tracer->sleepers / SLEEPERS_LOOKED_AT;
    u32 turn = tracer->ticks++;
    tracer->sleepers = 0;
    for (struct counted_process *process = tracer->census.processes; process;
         process = process->hh.next)
        for (struct counted_thread *thread = process->threads; thread && thread->ran_at;
             thread = thread->next) {
            if (thread->ran_at != tracer->census.updated_at)
                thread->last_run = 0;
            if (thread->owed <= 0 || thread->is_stopping || tracer->stop_count == STOPS_MAX)
                continue;
            tracer->sleepers += thread->was_asleep;
            if (!thread->was_asleep || hash_mix(turn, thread->tid) % stride == 0)
                look_at(tracer, thread);
            serve_stops(tracer, 0);
        }
}

/* Returns once a thread has stopped, at `deadline`, or at a signal. */
static void wait_for_stop(struct tracer *tracer, u64 deadline)
{
    /* Only a signal can end the wait. It repeats, in case the first comes just too early. */
    struct itimerspec alarm = {clock_timespec_of(ALARM_INTERVAL), clock_timespec_of(deadline)};
    struct stopped_thread stopped;
    (void)timer_settime(tracer->timer, TIMER_ABSTIME, &alarm, nullptr);
    bool is_found = tracee_find_stopped(0, 0, &stopped);
    bool is_served = is_found && on_stopped(tracer, &stopped);
    (void)timer_settime(tracer->timer, 0, &(struct itimerspec){}, nullptr);
    if (is_served)
        return;
    /* One that stays ended may hide the others, and one may be gone without a word. */
    serve_each_stop(tracer);
    if (clock_now() < deadline)
        (void)usleep(NAP / MICROSECOND);
}

static bool has_news(const struct tracer *tracer)
{
    return must_suspend || __atomic_load_n(&tracer->must_quit, __ATOMIC_ACQUIRE) ||
           __atomic_load_n(&tracer->wanted_period, __ATOMIC_ACQUIRE) != tracer->period;
}

static void wait_until(struct tracer *tracer, u64 deadline)
{
    struct timespec time = clock_timespec_of(deadline);
    while (!has_news(tracer) && clock_now() < deadline)
        if (tracer->stop_count > 0)
            wait_for_stop(tracer, deadline);
        else
            (void)clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, nullptr);
}

static void let_all_go(struct tracer *tracer)
{
    for (u64 deadline = clock_now() + ENDING_PATIENCE;
         tracer->stop_count > 0 && clock_now() < deadline;)
        wait_for_stop(tracer, deadline);
}

/* Ctrl-Z must not catch us holding a thread. */
static void suspend(struct tracer *tracer)
{
    let_all_go(tracer);
    must_suspend = false;
    handle_signal(SIGTSTP, SIG_DFL, 0);
    (void)raise(SIGTSTP);
    handle_signal(SIGTSTP, on_signal, SA_RESTART);
    census_forget_owed(&tracer->census);
}

static void *trace(void *argument)
{
    struct tracer *tracer = argument;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = WAKE_SIGNAL};
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_MONOTONIC, &event, &tracer->timer) < 0) {
        inbox_put_refusal(&tracer->inbox, (u32)getpid(), or_errno(-1));
        return nullptr;
    }
    (void)pthread_setname_np(pthread_self(), "weave-ptrace");
    inbox_hasten_thread();
    unblock_signal(SIGTSTP);
    unblock_signal(WAKE_SIGNAL);
    for (u64 tick = clock_now(); !__atomic_load_n(&tracer->must_quit, __ATOMIC_ACQUIRE);) {
        if (must_suspend)
            suspend(tracer);
        /* In a pause, the end of the targets must still be noticed. */
        if (tracer->period)
            on_tick(tracer);
        else
            census_forget_owed(&tracer->census);
        tracer->period = __atomic_load_n(&tracer->wanted_period, __ATOMIC_ACQUIRE);
        u64 interval = tracer->period ? tracer->period : PAUSED_INTERVAL;
        u64 now = clock_now();
        tick = now + interval - (now - LESSER(tick, now)) % interval;
        wait_until(tracer, tick);
    }
    let_all_go(tracer);
    (void)timer_delete(tracer->timer);
    return nullptr;
}

static struct tracer *tracer_of(const struct sampler *sampler)
{
    return CONTAINER_OF(sampler, struct tracer, inbox.sampler);
}

static void free_tracer(struct sampler *sampler)
{
    struct tracer *tracer = tracer_of(sampler);
    __atomic_store_n(&tracer->must_quit, true, __ATOMIC_RELEASE);
    if (tracer->thread) {
        (void)pthread_kill(tracer->thread, WAKE_SIGNAL);
        if (!inbox_join_thread(tracer->thread))
            return;
        handle_signal(SIGTSTP, SIG_DFL, 0);
    }
    census_done(&tracer->census);
    inbox_done(&tracer->inbox);
    free(tracer);
}

static int check_rights(const struct selection *selection)
{
    int r = tracee_check((u32)getpid());
    if (r < 0)
        return log_error(r, "cannot use ptrace: %m; allow ptrace() and process_vm_readv(), as a "
                            "container with CAP_SYS_PTRACE does");
    ARRAY_FOREACH(pid, selection->pids)
        if ((r = tracee_check(*pid)) < 0)
            return log_error(r,
                             "cannot trace process %u: %m; run as root (sudo) or with "
                             "CAP_SYS_PTRACE, or start it with `stackweave record --`",
                             *pid);
    AUTO_FD int fd = -1;
    struct task_clock clock;
    if (!task_read_clock((u32)getpid(), (u32)getpid(), &fd, &clock) || !clock.turns)
        return log_error(-ENOTSUP, "/proc shows no schedstat, by which the ptrace sampler weighs "
                                   "threads; use a kernel with CONFIG_SCHED_INFO");
    return 0;
}

static int open_tracer(const struct sampling *sampling, struct sampler_listener *listener,
                       struct sampler **ret)
{
    int r = check_rights(sampling->selection);
    if (r < 0)
        return r;
    struct tracer *tracer = NEW(struct tracer);
    r = inbox_init(&tracer->inbox, &ptrace_sampler, listener);
    census_init(&tracer->census, sampling->selection, &tracer->inbox);
    if (r < 0) {
        free_tracer(&tracer->inbox.sampler);
        return r;
    }
    tracer->inbox.sampler.lacks = "it stops a running thread for the moment of each sample, there "
                                  "are no kernel frames, and --off-cpu is not available";
    *ret = &tracer->inbox.sampler;
    return 0;
}

static int set_period(struct sampler *sampler, u64 period)
{
    struct tracer *tracer = tracer_of(sampler);
    if (__atomic_exchange_n(&tracer->wanted_period, period, __ATOMIC_ACQ_REL) == period)
        return 0;
    if (tracer->thread)
        return -pthread_kill(tracer->thread, WAKE_SIGNAL);
    handle_signal(WAKE_SIGNAL, on_signal, 0);
    handle_signal(SIGTSTP, on_signal, SA_RESTART);
    /* Or each stop would wake the event loop. */
    handle_signal(SIGCHLD, SIG_DFL, SA_NOCLDSTOP);
    return inbox_start_thread(&tracer->thread, trace, tracer);
}

const struct sampler_kind ptrace_sampler = {
    .name = "ptrace",
    .stops_threads = true,
    .open = open_tracer,
    .free = free_tracer,
    .set_period = set_period,
    .drain = inbox_drain,
    .learn = inbox_learn,
    .may_select = inbox_may_select,
    .lost = inbox_lost,
};
