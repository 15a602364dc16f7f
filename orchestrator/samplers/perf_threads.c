#include "orchestrator/samplers/perf_threads.h"

#include "native/base/clock.h"
#include "orchestrator/samplers/thread_pointer.h"

/* Those that share a place take turns. */
#define PLACES 1021
#define GOOD_FOR SECOND
#define SEARCHES_MAX 3
#define ENDED_NAME "[ended]"

struct known_process {
    u32 pid;
    bool is_selected;
    u64 read_at;
    struct task_stat stat;
};

struct known_thread {
    u32 tid;
    u32 searches;
    u64 thread_pointer;
    struct task_stat stat;
};

struct perf_threads {
    const struct selection *selection;
    const struct inbox *inbox;
    pthread_mutex_t lock; /* held only to copy a place */
    struct known_process processes[PLACES];
    struct known_thread threads[PLACES];
};

struct perf_threads *perf_threads_new(const struct selection *selection, const struct inbox *inbox)
{
    struct perf_threads *table = NEW(struct perf_threads);
    table->selection = selection;
    table->inbox = inbox;
    (void)pthread_mutex_init(&table->lock, nullptr);
    return table;
}

void perf_threads_free(struct perf_threads *table)
{
    free(table);
}

static bool read_stat(u32 pid, u32 tid, struct task_stat *ret)
{
    AUTO_FD int fd = -1;
    return task_read_stat(pid, tid, &fd, ret);
}

static bool is_selected(const struct selection *selection, u32 pid)
{
    if (selection->kind != SELECT_CGROUP)
        return true;
    CLEANUP(id_list_done) struct id_list members = {};
    selection_list_cgroup(selection, &members);
    return id_list_has(&members, pid);
}

/* A thread that has ended, or is between two programs, stays as it was last seen. */
static void renew_thread(struct known_thread *thread, u32 pid, struct thread_facts *facts)
{
    struct task_stat stat;
    if (!read_stat(pid, thread->tid, &stat))
        return;
    facts->cpu = stat.is_runnable ? (int)stat.cpu : -1;
    if (!stat.stack_start && !stat.is_kernel_thread && stat.start_time == thread->stat.start_time)
        return;
    if (stat.start_time != thread->stat.start_time || stat.stack_start != thread->stat.stack_start)
        *thread = (struct known_thread){.tid = thread->tid};
    thread->stat = stat;
}

static void find_thread_pointer(struct known_thread *thread, bool has_runtime)
{
    if (thread->thread_pointer || !thread->stat.stack_start)
        return;
    thread->thread_pointer = thread_pointer_ask(thread->tid);
    if (!thread->thread_pointer && has_runtime && thread->searches < SEARCHES_MAX) {
        thread->searches++;
        thread->thread_pointer = thread_pointer_search(thread->tid);
    }
}

static bool describe(const struct perf_threads *table, struct known_process *process,
                     struct known_thread *thread, struct thread_facts *ret)
{
    u64 now = clock_now();
    bool is_stale = !process->read_at || now > process->read_at + GOOD_FOR;
    if (is_stale) {
        process->read_at = now;
        process->is_selected = is_selected(table->selection, process->pid);
    }
    if (!process->is_selected)
        return false;
    u64 former_stack = thread->stat.stack_start;
    renew_thread(thread, process->pid, ret);
    if (thread->tid == process->pid && thread->stat.start_time)
        process->stat = thread->stat;
    else if (is_stale || thread->stat.stack_start != former_stack)
        (void)read_stat(process->pid, process->pid, &process->stat);

    /* The kernel's events tell one program under a PID from the next. */
    ret->thread.process = (struct process_identity){process->stat.start_time, process->pid, 0};
    struct stored_space space = inbox_space_of(table->inbox, &ret->thread.process);
    if (space.is_off)
        return false;
    find_thread_pointer(thread, space.scope != 0);
    ret->thread.tid = thread->tid;
    memcpy(ret->thread.process_name, process->stat.name, TASK_NAME_BYTES);
    memcpy(ret->thread.thread_name, thread->stat.name, TASK_NAME_BYTES);
    ret->main_stack = thread->stat.stack_start;
    ret->thread_pointer = thread->thread_pointer;
    ret->is_kernel_thread = thread->stat.is_kernel_thread;
    return true;
}

bool perf_threads_find(struct perf_threads *table, u32 pid, u32 tid, struct thread_facts *ret)
{
    (void)pthread_mutex_lock(&table->lock);
    struct known_process process = table->processes[pid % PLACES];
    struct known_thread thread = table->threads[tid % PLACES];
    (void)pthread_mutex_unlock(&table->lock);
    if (process.pid != pid)
        process = (struct known_process){.pid = pid, .stat.name = ENDED_NAME};
    if (thread.tid != tid)
        thread = (struct known_thread){.tid = tid, .stat.name = ENDED_NAME};

    *ret = (struct thread_facts){.cpu = -1};
    bool is_sampled = describe(table, &process, &thread, ret);
    (void)pthread_mutex_lock(&table->lock);
    table->processes[pid % PLACES] = process;
    table->threads[tid % PLACES] = thread;
    (void)pthread_mutex_unlock(&table->lock);
    return is_sampled;
}
