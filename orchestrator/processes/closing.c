#include "orchestrator/processes/closing.h"

#include <pthread.h>

#include "native/base/cleanup.h"
#include "native/base/memory.h"
#include "orchestrator/processes/safe_open.h"
#include "orchestrator/supervision/worker.h"

/* Those on a stalled file system wait for a later round. No more can be opened there meanwhile. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY(int) unclosed, stalled;
static bool is_closing;
static bool has_news;

static int take_next(void)
{
    (void)pthread_mutex_lock(&lock);
    int fd = unclosed.count > 0 ? unclosed.items[--unclosed.count] : -1;
    (void)pthread_mutex_unlock(&lock);
    return fd;
}

static void close_all(UNUSED struct job *job)
{
    for (int fd; (fd = take_next()) >= 0;) {
        if (safe_approach(fd) != -ETIMEDOUT) {
            close_fd(&fd);
            continue;
        }
        (void)pthread_mutex_lock(&lock);
        ARRAY_PUSH(stalled, fd);
        (void)pthread_mutex_unlock(&lock);
    }
}

static void start_round(void);

static void end_round(UNUSED struct job *job)
{
    is_closing = false;
    start_round();
}

static void on_closed(struct job *job)
{
    if (job->was_given_up) {
        has_news = true; /* its file system answers again */
        start_round();
    } else {
        end_round(job);
    }
    free(job);
}

static void start_round(void)
{
    if (is_closing)
        return;
    (void)pthread_mutex_lock(&lock);
    while (has_news && stalled.count > 0)
        ARRAY_PUSH(unclosed, stalled.items[--stalled.count]);
    is_closing = unclosed.count > 0;
    (void)pthread_mutex_unlock(&lock);
    has_news = false;
    if (!is_closing)
        return;
    struct job *job = NEW(struct job);
    *job = (struct job){.run = close_all, .done = on_closed, .give_up = end_round};
    workers_submit(job);
}

void close_on_worker(int *fd)
{
    if (*fd < 0)
        return;
    (void)pthread_mutex_lock(&lock);
    ARRAY_PUSH(unclosed, steal_fd(fd));
    (void)pthread_mutex_unlock(&lock);
    has_news = true;
    start_round();
}
