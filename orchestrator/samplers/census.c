/*
 * Polling has to be cheap when nothing happens. New tasks are looked for only under the IDs that
 * the namespace has given out since the last look. One clock tells whether a process has run at
 * all, and its threads' clocks are read, the last to run first, only until that time is explained.
 */
#include "orchestrator/samplers/census.h"

#include <fcntl.h>

#include "orchestrator/processes/proc.h"

#define THREADS_MAX 65536
/* With more new IDs than this, listing everything is cheaper. */
#define NEW_IDS_MAX 512
#define TIDY_INTERVAL (250 * MILLISECOND)
#define ACTIVE_FOR (2 * SECOND)

struct counted_thread *census_thread(const struct census *census, u32 tid)
{
    struct counted_thread *thread;
    HASH_FIND(hh, census->threads, &tid, sizeof(tid), thread);
    return thread;
}

static struct counted_process *find_process(const struct census *census, u32 pid)
{
    struct counted_process *process;
    HASH_FIND(hh, census->processes, &pid, sizeof(pid), process);
    return process;
}

static void rest(struct counted_thread *thread)
{
    close_fd(&thread->clock_fd);
    close_fd(&thread->status_fd);
    thread->ran_at = 0;
}

static void drop_thread(struct census *census, struct counted_thread *thread)
{
    rest(thread);
    DL_DELETE(thread->process->threads, thread);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds it */
    HASH_DEL(census->threads, thread);
    free(thread);
}

static void drop_process(struct census *census, struct counted_process *process)
{
    struct counted_thread *thread, *next;
    DL_FOREACH_SAFE(process->threads, thread, next)
        drop_thread(census, thread);
    inbox_put_event(census->inbox, (struct process_event){.type = EVENT_EXIT, .pid = process->pid});
    program_done(&process->program);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds it */
    HASH_DEL(census->processes, process);
    free(process);
}

/* All the time of a newborn is ours to count; of any other, only what comes from now on. */
static void add_thread(struct census *census, struct counted_process *process, u32 tid,
                       bool is_newborn)
{
    if (census_thread(census, tid) || HASH_COUNT(census->threads) >= THREADS_MAX)
        return;
    struct counted_thread *thread = NEW(struct counted_thread);
    *thread =
        (struct counted_thread){.tid = tid, .process = process, .clock_fd = -1, .status_fd = -1};
    if (!is_newborn)
        (void)task_read_clock(process->pid, tid, &thread->clock_fd, &thread->clock);
    rest(thread);
    HASH_ADD(hh, census->threads, tid, sizeof(tid), thread);
    DL_APPEND(process->threads, thread);
}

static void add_threads(struct census *census, struct counted_process *process, bool are_newborn)
{
    CLEANUP(id_list_done) struct id_list tids = {};
    tasks_list(process->pid, &tids);
    ARRAY_FOREACH(tid, tids)
        add_thread(census, process, *tid, are_newborn);
}

static bool read_process_clock(struct counted_process *process)
{
    struct timespec time;
    if (clock_gettime(process->clock, &time) < 0 || clock_time_of(time) < process->cpu_time)
        return false;
    process->unexplained += (s64)(clock_time_of(time) - process->cpu_time);
    process->cpu_time = clock_time_of(time);
    return true;
}

static void add_process(struct census *census, u32 pid, bool is_newborn)
{
    clockid_t clock;
    if (find_process(census, pid) || clock_getcpuclockid((pid_t)pid, &clock) != 0)
        return;
    struct counted_process *process = NEW(struct counted_process);
    *process = (struct counted_process){
        .pid = pid, .clock = clock, .program = {.identity.pid = pid, .stat_fd = -1}};
    HASH_ADD(hh, census->processes, pid, sizeof(pid), process);
    if (!is_newborn && read_process_clock(process))
        process->unexplained = 0;
    add_threads(census, process, is_newborn);
}

/* `is_member` if it is known to be in the cgroup. */
static void consider_process(struct census *census, u32 pid, bool is_member)
{
    AUTO_FD int fd = -1;
    struct task_stat stat;
    /* Our helpers are left out, since stopping them could hold up the sample itself. */
    if (find_process(census, pid) || !task_read_stat(pid, pid, &fd, &stat) ||
        stat.is_kernel_thread || pid == (u32)getpid() || stat.parent == (u32)getpid())
        return;
    bool is_newborn = stat.start_time >= census->started_at;
    bool is_child = is_newborn && find_process(census, stat.parent);
    if (!is_member && !is_child && census->selection->kind != SELECT_ALL)
        return;
    /* One that was moved into the cgroup may have run for long outside. */
    add_process(census, pid, is_newborn && clock_read(CLOCK_BOOTTIME) < stat.start_time + SECOND);
    if (census->selection->kind == SELECT_PIDS)
        inbox_put_event(census->inbox, (struct process_event){
                                           .type = EVENT_FORK, .pid = pid, .parent = stat.parent});
}

static bool consider_task(struct census *census, u32 tid)
{
    u32 pid;
    if (proc_status_number(tid, "Tgid:", &pid) < 0)
        return false;
    struct counted_process *process = find_process(census, pid);
    if (process)
        add_thread(census, process, tid, true);
    else if (pid == tid)
        consider_process(census, pid, false);
    return true;
}

static void list_everything(struct census *census)
{
    struct counted_process *process, *next;
    HASH_ITER(hh, census->processes, process, next)
        add_threads(census, process, true);
    CLEANUP(id_list_done) struct id_list pids = {};
    if (census->selection->kind != SELECT_CGROUP)
        tasks_list(0, &pids);
    ARRAY_FOREACH(pid, pids)
        consider_process(census, *pid, false);
}

static u32 read_last_pid(const struct census *census)
{
    char text[16] = "";
    return pread(census->last_pid_fd, text, sizeof(text) - 1, 0) > 0
               ? (u32)strtoul(text, nullptr, 10)
               : 0;
}

static void find_newborns(struct census *census, u64 now)
{
    ARRAY_FOREACH(tid, census->unborn)
        (void)consider_task(census, *tid);
    census->unborn.count = 0;

    u32 last = read_last_pid(census);
    if (last && last - census->last_pid <= NEW_IDS_MAX) {
        while (census->last_pid < last)
            if (!consider_task(census, ++census->last_pid))
                ARRAY_PUSH(census->unborn, census->last_pid);
    } else if (now > census->listed_at + TIDY_INTERVAL) {
        census->listed_at = now;
        census->last_pid = last;
        list_everything(census);
    }
}

static void tidy(struct census *census, u64 now)
{
    enum selection_kind kind = census->selection->kind;
    CLEANUP(id_list_done) struct id_list members = {};
    if (kind == SELECT_CGROUP)
        selection_list_cgroup(census->selection, &members);
    struct counted_process *process, *next;
    HASH_ITER(hh, census->processes, process, next)
        if ((kind == SELECT_CGROUP && !id_list_has(&members, process->pid)) ||
            (kind == SELECT_PIDS && proc_has_ended(process->pid)))
            drop_process(census, process);
    ARRAY_FOREACH(pid, members)
        consider_process(census, *pid, true);

    for (struct counted_thread *thread = census->threads; thread; thread = thread->hh.next)
        if (thread->ran_at && now > thread->ran_at + ACTIVE_FOR)
            rest(thread);
    census->tidied_at = now;
}

static void explain(struct census *census, struct counted_process *process, u64 now)
{
    struct counted_thread *thread, *next;
    DL_FOREACH_SAFE(process->threads, thread, next) {
        if (process->unexplained <= 0)
            return;
        u64 before = thread->clock.cpu_time;
        bool is_there =
            task_read_clock(process->pid, thread->tid, &thread->clock_fd, &thread->clock);
        if (!is_there && thread->tid != process->pid) {
            drop_thread(census, thread);
        } else if (thread->clock.cpu_time > before) {
            thread->last_run = thread->clock.cpu_time - before;
            thread->owed += (s64)thread->last_run;
            process->unexplained -= (s64)thread->last_run;
            thread->ran_at = now;
            DL_DELETE(process->threads, thread);
            DL_PREPEND(process->threads, thread);
        } else if (!thread->ran_at) {
            rest(thread);
        }
    }
    /* The rest was used by threads that have ended. */
    process->unexplained = LESSER(process->unexplained, 0);
}

void census_update(struct census *census)
{
    u64 now = census->updated_at = clock_now();
    find_newborns(census, now);
    if (now > census->tidied_at + TIDY_INTERVAL)
        tidy(census, now);
    struct counted_process *process, *next;
    HASH_ITER(hh, census->processes, process, next)
        if (read_process_clock(process))
            explain(census, process, now);
        else
            drop_process(census, process);
}

void census_forget_owed(struct census *census)
{
    census_update(census);
    for (struct counted_thread *thread = census->threads; thread; thread = thread->hh.next)
        thread->owed = 0;
}

void census_init(struct census *census, const struct selection *selection, struct inbox *inbox)
{
    /* Start times are cut down to the clock's tick. */
    u64 now = clock_read(CLOCK_BOOTTIME);
    *census = (struct census){
        .selection = selection,
        .inbox = inbox,
        .last_pid_fd = open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC),
        .started_at = now - now % (SECOND / (u64)sysconf(_SC_CLK_TCK)),
    };
    census->last_pid = read_last_pid(census);
    ARRAY_FOREACH(pid, selection->pids)
        add_process(census, *pid, false);
    if (selection->kind == SELECT_ALL)
        list_everything(census);
}

void census_done(struct census *census)
{
    struct counted_process *process, *next;
    HASH_ITER(hh, census->processes, process, next)
        drop_process(census, process);
    close_fd(&census->last_pid_fd);
    id_list_done(&census->unborn);
}
