#include "orchestrator/supervision/worker.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "native/base/cleanup.h"
#include "native/base/clock.h"
#include "native/base/hash.h"
#include "orchestrator/supervision/loop.h"
#include "orchestrator/supervision/spawner.h"

/* Threads are added only while all are busy. Those that are overdue come on top. */
#define THREADS_MAX 8
/* Past this, every place counts as stuck, which leaves the threads to our own files. */
#define OVERDUE_MAX 256
#define PLACE_PATIENCE (2 * SECOND)
/* Longer, so that a job which has waited for a place in vain can still end. */
#define JOB_PATIENCE (3 * SECOND)
/* For a job that keeps getting on, behind a slow server or on a starved machine. */
#define SLOW_JOB_PATIENCE (30 * SECOND)

struct place {
    enum place_kind kind; /* 0 for none */
    u64 id;
};

struct worker {
    struct job *job;
    u64 started_at;
    u64 progressed_at;
    struct place place;
    struct worker *prev, *next;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    pthread_cond_t place_is_free;
    struct job *queued;
    struct job *finished;
    struct worker *busy;
    struct watch watch;
    size_t threads;
    size_t unfinished; /* submitted, and not yet done() */
    size_t overdue;    /* of those */
} pool = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .has_work = PTHREAD_COND_INITIALIZER,
    .place_is_free = PTHREAD_COND_INITIALIZER,
};

static __thread struct worker self;

static void leave_place(void)
{
    if (self.place.kind)
        (void)pthread_cond_broadcast(&pool.place_is_free);
    self.place.kind = 0;
}

static const struct worker *worker_at(struct place place)
{
    const struct worker *worker;
    DL_FOREACH(pool.busy, worker)
        if (worker->place.kind == place.kind && worker->place.id == place.id)
            break;
    return worker;
}

static int await_place(struct place place)
{
    for (const struct worker *other; (other = worker_at(place));) {
        u64 deadline =
            LESSER(other->progressed_at + PLACE_PATIENCE, self.started_at + SLOW_JOB_PATIENCE);
        self.progressed_at = clock_now();
        if (self.progressed_at >= deadline)
            return -ETIMEDOUT;
        struct timespec until = clock_timespec_of(deadline);
        (void)pthread_cond_clockwait(&pool.place_is_free, &pool.lock, CLOCK_MONOTONIC, &until);
    }
    return pool.overdue < OVERDUE_MAX ? 0 : -ETIMEDOUT;
}

int worker_enter(enum place_kind kind, u64 id)
{
    struct place place = {kind, id};
    (void)pthread_mutex_lock(&pool.lock);
    leave_place();
    int r = await_place(place);
    if (r == 0)
        self.place = place;
    self.progressed_at = clock_now();
    (void)pthread_mutex_unlock(&pool.lock);
    return r;
}

static void *work(UNUSED void *argument)
{
    (void)pthread_detach(pthread_self());
    (void)pthread_mutex_lock(&pool.lock);
    while (pool.threads <= THREADS_MAX + pool.overdue) {
        while (!pool.queued)
            (void)pthread_cond_wait(&pool.has_work, &pool.lock);
        u64 now = clock_now();
        self = (struct worker){.job = pool.queued, .started_at = now, .progressed_at = now};
        DL_DELETE(pool.queued, self.job);
        DL_APPEND(pool.busy, &self);
        (void)pthread_mutex_unlock(&pool.lock);

        self.job->run(self.job);

        (void)pthread_mutex_lock(&pool.lock);
        leave_place();
        DL_DELETE(pool.busy, &self);
        DL_APPEND(pool.finished, self.job);
        (void)pthread_mutex_unlock(&pool.lock);
        (void)eventfd_write(pool.watch.fd, 1);
        (void)pthread_mutex_lock(&pool.lock);
    }
    pool.threads--;
    (void)pthread_mutex_unlock(&pool.lock);
    return nullptr;
}

/* With the lock held. */
static int add_threads(size_t jobs)
{
    for (; pool.threads < LESSER(jobs, THREADS_MAX + pool.overdue); pool.threads++) {
        pthread_t thread;
        int r = -pthread_create(&thread, nullptr, work, nullptr);
        if (r < 0)
            return r;
    }
    return 0;
}

static void collect(struct watch *watch)
{
    loop_acknowledge(watch);
    (void)pthread_mutex_lock(&pool.lock);
    struct job *job, *next, *finished = STEAL(pool.finished);
    DL_FOREACH(finished, job)
        pool.overdue -= job->is_overdue;
    (void)pthread_mutex_unlock(&pool.lock);

    DL_FOREACH_SAFE(finished, job, next) {
        pool.unfinished--;
        job->done(job);
    }
}

int workers_start(void)
{
    if (pool.watch.ready)
        return 0;
    spawner_start();
    pool.watch = (struct watch){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .ready = collect};
    int r = or_errno(pool.watch.fd);
    if (r >= 0)
        r = loop_watch(&pool.watch, WATCH_READABLE);
    (void)pthread_mutex_lock(&pool.lock);
    r = r < 0 ? r : add_threads(1);
    (void)pthread_mutex_unlock(&pool.lock);
    return r;
}

void workers_submit(struct job *job)
{
    job->is_overdue = job->was_given_up = false;
    (void)pthread_mutex_lock(&pool.lock);
    DL_APPEND(pool.queued, job);
    (void)add_threads(++pool.unfinished);
    (void)pthread_mutex_unlock(&pool.lock);
    (void)pthread_cond_signal(&pool.has_work);
}

bool workers_are_idle(void)
{
    return pool.unfinished == pool.overdue;
}

static void replace_overdue(u64 now)
{
    const struct worker *worker;
    DL_FOREACH(pool.busy, worker)
        if (!worker->job->is_overdue && now > worker->started_at + JOB_PATIENCE) {
            worker->job->is_overdue = true;
            pool.overdue++;
        }
    (void)add_threads(pool.unfinished);
}

static struct job *take_stuck(u64 now)
{
    const struct worker *worker;
    (void)pthread_mutex_lock(&pool.lock);
    replace_overdue(now);
    DL_FOREACH(pool.busy, worker)
        if (!worker->job->was_given_up && (now > worker->progressed_at + JOB_PATIENCE ||
                                           now > worker->started_at + SLOW_JOB_PATIENCE))
            break;
    struct job *job = worker ? worker->job : nullptr;
    if (job)
        job->was_given_up = true;
    (void)pthread_mutex_unlock(&pool.lock);
    return job;
}

void workers_tick(u64 now)
{
    for (struct job *job; pool.unfinished > 0 && (job = take_stuck(now));)
        if (job->give_up)
            job->give_up(job);
}
