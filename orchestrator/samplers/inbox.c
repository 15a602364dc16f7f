#include "orchestrator/samplers/inbox.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "native/base/clock.h"
#include "native/base/hash.h"
#include "native/base/log.h"

#define BYTES_MAX (16 * MIB)
/* Samples that need nothing of the live process are handled in batches. */
#define BATCH_BYTES (512 * KIB)
#define BATCH_TIME (100 * MILLISECOND)
#define REFUSALS_LOGGED_MAX 8
#define THREAD_NICENESS (-10)
#define THREAD_SLICE (100 * MICROSECOND)
#define THREAD_PATIENCE_SECONDS 3

struct letter {
    enum {
        LETTER_SAMPLE,
        LETTER_EVENT,
        LETTER_REFUSAL
    } kind;
    int error;
    struct letter *prev, *next;
    union {
        struct taken_sample sample;
        struct process_event event;
    };
};

/* The first version of struct sched_attr, whose header does not go with the C library's. */
struct scheduling {
    u32 size, policy;
    u64 flags;
    s32 niceness;
    u32 priority;
    u64 slice, deadline, period;
};

static void on_wake_up(struct watch *watch)
{
    struct sampler_listener *listener = CONTAINER_OF(watch, struct inbox, watch)->listener;
    listener->wake(listener);
}

int inbox_init(struct inbox *inbox, const struct sampler_kind *kind,
               struct sampler_listener *listener)
{
    *inbox = (struct inbox){
        .sampler = {.kind = kind, .store = NEW(struct store)},
        .listener = listener,
        .hot_blocks = hot_blocks_new(),
        .watch = {eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), on_wake_up},
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    int r = inbox->watch.fd < 0 ? or_errno(-1) : loop_watch(&inbox->watch, WATCH_WAKE_UPS);
    return r < 0 ? log_error(r, "cannot set up the %s sampler: %m; raise `ulimit -n`", kind->name)
                 : 0;
}

static void letter_free(struct letter *letter)
{
    if (letter->kind == LETTER_SAMPLE)
        buffer_done(&letter->sample.memory);
    else
        free((void *)letter->event.path);
    free(letter);
}

void inbox_done(struct inbox *inbox)
{
    struct letter *letter, *next;
    DL_FOREACH_SAFE(inbox->letters, letter, next)
        letter_free(letter);
    close_fd(&inbox->watch.fd);
    free(inbox->hot_blocks);
    free(inbox->sampler.store);
}

int inbox_start_thread(pthread_t *ret, void *(*run)(void *), void *argument)
{
    sigset_t all, former;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &former);
    int r = -pthread_create(ret, nullptr, run, argument);
    (void)pthread_sigmask(SIG_SETMASK, &former, nullptr);
    return r < 0 ? log_error(r, "cannot start a thread: %m; raise `ulimit -u`") : 0;
}

void inbox_hasten_thread(void)
{
    /* Only root may be less nice. From Linux 6.12, anyone who asks for short turns goes first. */
    (void)setpriority(PRIO_PROCESS, 0, THREAD_NICENESS);
    struct scheduling scheduling = {
        .size = sizeof(scheduling),
        .niceness = getpriority(PRIO_PROCESS, 0),
        .slice = THREAD_SLICE,
    };
    (void)syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

bool inbox_join_thread(pthread_t thread)
{
    struct timespec deadline = {.tv_sec = time(nullptr) + THREAD_PATIENCE_SECONDS};
    return !thread || pthread_timedjoin_np(thread, nullptr, &deadline) == 0;
}

static void put(struct inbox *inbox, struct letter *letter, bool is_urgent)
{
    bool is_sample = letter->kind == LETTER_SAMPLE;
    u64 now = clock_now();
    (void)pthread_mutex_lock(&inbox->lock);
    if (!inbox->letters)
        inbox->oldest = now;
    if (is_sample && inbox->bytes > BYTES_MAX) {
        inbox->lost++;
        letter_free(letter);
    } else {
        inbox->bytes += sizeof(*letter) + (is_sample ? letter->sample.memory.count : 0);
        DL_APPEND(inbox->letters, letter);
    }
    is_urgent |= inbox->bytes > BATCH_BYTES || now > inbox->oldest + BATCH_TIME;
    (void)pthread_mutex_unlock(&inbox->lock);
    if (is_urgent)
        (void)eventfd_write(inbox->watch.fd, 1);
}

void inbox_put_sample(struct inbox *inbox, struct taken_sample *sample, bool is_urgent)
{
    struct letter *letter = NEW(struct letter);
    letter->sample = *sample;
    letter->sample.cursor.process = process_hash(&sample->record.thread.process);
    sample->memory = (struct buffer){};
    put(inbox, letter, is_urgent);
}

static struct letter *letter_about(struct process_event event)
{
    struct letter *letter = NEW(struct letter);
    letter->kind = LETTER_EVENT;
    letter->event = event;
    letter->event.time = clock_now();
    letter->event.path = event.path ? duplicate_text(event.path) : nullptr;
    return letter;
}

void inbox_put_event(struct inbox *inbox, struct process_event event)
{
    put(inbox, letter_about(event), false);
}

void inbox_put_refusal(struct inbox *inbox, u32 pid, int error)
{
    struct letter *letter = letter_about((struct process_event){.pid = pid});
    letter->kind = LETTER_REFUSAL;
    letter->error = error;
    put(inbox, letter, false);
}

void inbox_count_lost(struct inbox *inbox, u64 count)
{
    (void)pthread_mutex_lock(&inbox->lock);
    inbox->lost += count;
    (void)pthread_mutex_unlock(&inbox->lock);
}

struct stored_space inbox_space_of(const struct inbox *inbox,
                                   const struct process_identity *process)
{
    u32 position = store_find_space(inbox->sampler.store, process);
    return position ? *store_space_at(inbox->sampler.store, position) : (struct stored_space){};
}

static void hand_over(struct inbox *inbox, const struct letter *letter)
{
    struct sampler_listener *listener = inbox->listener;
    if (letter->kind == LETTER_SAMPLE) {
        const struct taken_sample *sample = &letter->sample;
        struct capture capture = {
            .sample = &sample->record,
            .cursor = sample->record.stack_status == WALK_DEFERRED ? &sample->cursor : nullptr,
            .memory = &sample->memory,
            .later_bytes = sample->later_bytes,
        };
        listener->handle(listener, &capture);
    } else if (letter->kind == LETTER_EVENT) {
        listener->events->handle(listener->events, &letter->event);
    } else if (inbox->refusals++ < REFUSALS_LOGGED_MAX) {
        (void)log_error(letter->error,
                        "cannot sample process %u: %m; end any debugger that traces it, or run "
                        "with CAP_SYS_PTRACE",
                        letter->event.pid);
    }
}

void inbox_drain(struct sampler *sampler)
{
    struct inbox *inbox = CONTAINER_OF(sampler, struct inbox, sampler);
    (void)pthread_mutex_lock(&inbox->lock);
    struct letter *letters = STEAL(inbox->letters), *letter, *next;
    inbox->bytes = 0;
    (void)pthread_mutex_unlock(&inbox->lock);
    DL_FOREACH_SAFE(letters, letter, next) {
        hand_over(inbox, letter);
        letter_free(letter);
    }
}

void inbox_learn(struct sampler *sampler, const struct sampled_thread *thread,
                 const struct walk_needs *needs)
{
    hot_blocks_learn(CONTAINER_OF(sampler, struct inbox, sampler)->hot_blocks, thread, needs);
}

bool inbox_may_select(UNUSED const struct sampler *sampler, UNUSED u32 pid)
{
    return true;
}

u64 inbox_lost(const struct sampler *sampler)
{
    return __atomic_load_n(&CONTAINER_OF(sampler, struct inbox, sampler)->lost, __ATOMIC_RELAXED);
}
