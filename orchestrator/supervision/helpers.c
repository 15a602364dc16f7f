#include "orchestrator/supervision/helpers.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "native/base/cleanup.h"
#include "native/base/clock.h"
#include "native/base/hash.h"
#include "native/base/log.h"
#include "orchestrator/processes/proc.h"
#include "orchestrator/supervision/child.h"
#include "orchestrator/supervision/file_servers.h"
#include "orchestrator/supervision/loop.h"
#include "orchestrator/supervision/questions.h"

/* To start one costs as much as hundreds of samples. */
#define IDLE_TIME (300 * SECOND)
#define DYING_TIME (2 * SECOND)
#define REPLY_TIME (15 * SECOND)
/* A binary may come with gigabytes of DWARF. */
#define NATIVE_NAMING_TIME (120 * SECOND)
/* Asleep with no progress, it is waiting for a page of a file whose server does not answer. */
#define STALL_TIME (2 * SECOND)
/* A request gets a second helper, in case the first died of something else. */
#define ATTEMPTS_MAX 2
/* After this many deaths between two ticks, the rest of the queue fails. */
#define DEATHS_MAX 4

enum fault {
    FAULT_DIED,
    FAULT_FAILED,
    FAULT_HUNG,
    FAULT_STALLED
};

struct helper {
    pid_t pid; /* 0 if not running */
    struct watch watch;
    struct channel channel;
    struct request *queue;
    bool busy; /* with the first of the queue */
    u64 since; /* that it has been busy, or idle */
    u64 cpu_time, progressed_at;
    u32 recent_deaths;
    struct question *question; /* that a worker is answering */
};

static struct helper helpers[RUNTIME_COUNT];
static struct helper set_aside; /* never runs: its queue fails at each tick */
static ARRAY(pid_t) unreaped;
static u64 restarts;

static const char *name_of(const struct helper *helper)
{
    return runtime_facts[helper - helpers].folder;
}

static void end(struct helper *helper)
{
    if (!helper->pid)
        return;
    (void)kill(helper->pid, SIGKILL);
    ARRAY_PUSH(unreaped, helper->pid);
    question_abandon(&helper->question);
    close_fd(&helper->channel.socket);
    close_fd(&helper->channel.body);
    helper->pid = 0;
    helper->busy = false;
}

static void complete_first(struct helper *helper, struct message *reply)
{
    struct request *request = helper->queue;
    DL_DELETE(helper->queue, request);
    buffer_done(&request->body);
    request->done(request, reply);
}

static void fail_first(struct helper *helper)
{
    complete_first(helper, &(struct message){.result = -EPIPE, .fd = -1, .malformed = true});
}

static void on_message(struct watch *watch);

static int start(struct helper *helper)
{
    int sockets[2];
    AUTO_FD int body = memfd_create("stackweave-messages", MFD_CLOEXEC);
    if (body < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return log_error(-errno, "cannot start the %s helper: %m; raise `ulimit -n`",
                         name_of(helper));
    AUTO_FD int ours = sockets[0];
    AUTO_FD int theirs = sockets[1];
    helper->watch = (struct watch){.fd = ours, .ready = on_message};
    int r = or_errno(fcntl(ours, F_SETFL, O_NONBLOCK));
    if (r == 0)
        r = loop_watch(&helper->watch, WATCH_READABLE);
    if (r == 0)
        r = child_start((const char *[]){"stackweave-helper", name_of(helper), nullptr}, nullptr,
                        (int[]){theirs, body}, 2, &helper->pid);
    if (r < 0)
        return r;
    helper->channel = (struct channel){.socket = steal_fd(&ours), .body = steal_fd(&body)};
    return 0;
}

static bool is_set_aside(const struct request *request)
{
    return request->crashes && *request->crashes >= CRASHES_MAX;
}

/* Whatever goes wrong here is dealt with at the next event or tick. */
static void send_next(struct helper *helper)
{
    struct request *request;
    while ((request = helper->queue) && !helper->busy && is_set_aside(request)) {
        DL_DELETE(helper->queue, request);
        DL_APPEND(set_aside.queue, request);
    }
    if (helper->busy || !request || helper->recent_deaths >= DEATHS_MAX)
        return;
    if (!helper->pid && start(helper) < 0) {
        helper->recent_deaths = DEATHS_MAX;
        return;
    }
    helper->busy = true;
    helper->since = helper->progressed_at = clock_now();
    request->attempts++;
    if (channel_send(&helper->channel, request->type, 0, &request->body, request->fd) < 0)
        (void)kill(helper->pid, SIGKILL);
}

static void replace(struct helper *helper, enum fault fault)
{
    static const char *const wordings[] = {
        [FAULT_DIED] = "died",
        [FAULT_FAILED] = "failed",
        [FAULT_HUNG] = "hung",
        [FAULT_STALLED] = "waits for a file system that does not answer",
    };
    bool was_busy = helper->busy;
    if (restarts++ == 0 || log_threshold >= LOG_LEVEL_DEBUG)
        log_info("the %s helper %s and is restarted; some frames may lack names", name_of(helper),
                 wordings[fault]);
    helper->recent_deaths++;
    u32 *crashes = was_busy && fault != FAULT_STALLED ? helper->queue->crashes : nullptr;
    if (crashes && ++*crashes == CRASHES_MAX)
        log_info("the %s helper fails on one process or binary again and again, which is set aside",
                 name_of(helper));
    end(helper);
    if (was_busy && (fault == FAULT_HUNG || helper->queue->attempts >= ATTEMPTS_MAX))
        fail_first(helper);
    send_next(helper);
}

static void on_message(struct watch *watch)
{
    struct helper *helper = CONTAINER_OF(watch, struct helper, watch);
    CLEANUP(message_done) struct message message = {.fd = -1};
    int r = channel_receive(&helper->channel, &message);
    if (r == -EAGAIN)
        return;
    if (r < 0 || !helper->busy || helper->question) {
        replace(helper, FAULT_DIED);
    } else if (message.type != MESSAGE_RESULT) {
        if (question_answer(&helper->channel, &message, &helper->question) < 0)
            replace(helper, FAULT_FAILED);
    } else {
        /* Still busy during done(), so that what it submits waits its turn. */
        complete_first(helper, &message);
        helper->busy = false;
        helper->since = clock_now();
        send_next(helper);
    }
}

void helpers_submit(enum runtime_id runtime, struct request *request)
{
    DL_APPEND(helpers[runtime].queue, request);
    send_next(&helpers[runtime]);
}

bool helpers_are_idle(void)
{
    for (size_t i = 0; i < LENGTH(helpers); i++)
        if (helpers[i].queue)
            return false;
    return !set_aside.queue;
}

u64 helpers_restarts(void)
{
    return restarts;
}

static void reap(void)
{
    size_t kept = 0;
    ARRAY_FOREACH(pid, unreaped)
        if (waitpid(*pid, nullptr, WNOHANG) == 0)
            unreaped.items[kept++] = *pid;
    unreaped.count = kept;
}

static bool has_stalled(struct helper *helper, u64 now)
{
    clockid_t clock;
    if (now < helper->progressed_at + STALL_TIME / 2 ||
        clock_getcpuclockid(helper->pid, &clock) != 0)
        return false;
    u64 cpu_time = clock_read(clock);
    if (cpu_time != helper->cpu_time || helper->question || !proc_is_asleep((u32)helper->pid))
        helper->progressed_at = now;
    helper->cpu_time = cpu_time;
    return now >= helper->progressed_at + STALL_TIME;
}

static void check(struct helper *helper, u64 now)
{
    if (helper->recent_deaths >= DEATHS_MAX)
        while (helper->queue)
            fail_first(helper);
    helper->recent_deaths = 0;

    if (!helper->busy && now > helper->since + IDLE_TIME)
        end(helper);
    if (!helper->busy || !helper->queue)
        return;
    if (now > helper->since +
                  (helper->queue->type == REQUEST_NAME_NATIVE ? NATIVE_NAMING_TIME : REPLY_TIME))
        replace(helper, FAULT_HUNG);
    else if (has_stalled(helper, now) &&
             file_servers_blame(helper->since - LESSER(helper->since, 2 * HELPER_MAPS_FOR),
                                helper->pid))
        replace(helper, FAULT_STALLED);
}

void helpers_tick(u64 now)
{
    for (size_t i = 0; i < LENGTH(helpers); i++)
        check(&helpers[i], now);
    while (set_aside.queue)
        fail_first(&set_aside);
    reap();
}

void helpers_end_idle(void)
{
    for (size_t i = 0; i < LENGTH(helpers); i++)
        if (!helpers[i].queue)
            end(&helpers[i]);
}

void helpers_stop(void)
{
    for (size_t i = 0; i < LENGTH(helpers); i++) {
        end(&helpers[i]);
        helpers[i].recent_deaths = DEATHS_MAX;
    }
    /* A failure may submit to another helper. */
    while (!helpers_are_idle()) {
        for (size_t i = 0; i < LENGTH(helpers); i++)
            if (helpers[i].queue)
                fail_first(&helpers[i]);
        if (set_aside.queue)
            fail_first(&set_aside);
    }
    /* One that is stuck in a file system cannot die. */
    u64 deadline = clock_now() + DYING_TIME;
    for (reap(); unreaped.count > 0 && clock_now() < deadline; reap())
        (void)usleep(500);
}
