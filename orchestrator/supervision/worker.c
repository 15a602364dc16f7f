#include "orchestrator/supervision/worker.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "native/base/cleanup.h"
#include "native/base/hash.h"
#include "orchestrator/supervision/loop.h"

/* Threads are added only while all are busy, so that a stalled file system holds up no others. */
#define THREADS_MAX 8

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct job *queued;
    struct job *finished;
    struct watch watch;
    size_t threads;
    size_t unfinished; /* submitted, and not yet done() */
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};

static void *work(UNUSED void *argument)
{
    for (;;) {
        (void)pthread_mutex_lock(&pool.lock);
        while (!pool.queued)
            (void)pthread_cond_wait(&pool.has_work, &pool.lock);
        struct job *job = pool.queued;
        DL_DELETE(pool.queued, job);
        (void)pthread_mutex_unlock(&pool.lock);

        job->run(job);

        (void)pthread_mutex_lock(&pool.lock);
        DL_APPEND(pool.finished, job);
        (void)pthread_mutex_unlock(&pool.lock);
        (void)eventfd_write(pool.watch.fd, 1);
    }
    return NULL;
}

static int add_thread(void)
{
    pthread_t thread;
    int r = -pthread_create(&thread, NULL, work, NULL);
    if (r == 0)
        pool.threads++;
    return r;
}

static void collect(struct watch *watch)
{
    loop_acknowledge(watch);
    (void)pthread_mutex_lock(&pool.lock);
    struct job *finished = STEAL(pool.finished);
    (void)pthread_mutex_unlock(&pool.lock);

    struct job *job, *next;
    DL_FOREACH_SAFE(finished, job, next) {
        pool.unfinished--;
        job->done(job);
    }
}

int workers_start(void)
{
    if (pool.threads > 0)
        return 0;
    pool.watch = (struct watch){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .ready = collect};
    int r = or_errno(pool.watch.fd);
    if (r >= 0)
        r = loop_watch(&pool.watch, WATCH_READABLE);
    return r < 0 ? r : add_thread();
}

void workers_submit(struct job *job)
{
    if (++pool.unfinished > pool.threads && pool.threads < THREADS_MAX)
        (void)add_thread();
    (void)pthread_mutex_lock(&pool.lock);
    DL_APPEND(pool.queued, job);
    (void)pthread_mutex_unlock(&pool.lock);
    (void)pthread_cond_signal(&pool.has_work);
}

bool workers_are_idle(void)
{
    return pool.unfinished == 0;
}
