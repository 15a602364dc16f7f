#include "orchestrator/supervision/examine.h"

#include "orchestrator/supervision/state.h"
#include "orchestrator/supervision/worker.h"

#define TICK (100 * MILLISECOND)
#define PATIENCE (10 * SECOND)
/* A runtime that is starting up gets a tick for each. */
#define ATTACH_ATTEMPTS_MAX 10

struct inquiry {
    struct request request;
    struct binary_names names;
    int result;
    bool is_over;
};

static struct supervisor supervisor = {.policy_version = 1, .tick.fd = -1};

static void on_tick(struct watch *watch)
{
    loop_acknowledge(watch);
    workers_tick(clock_now());
    helpers_tick(clock_now());
}

int examine_start(void)
{
    supervisor.tick.ready = on_tick;
    int r = workers_start();
    return r < 0 ? r : loop_watch_timer(&supervisor.tick, TICK);
}

void examine_stop(void)
{
    helpers_stop();
    processes_retire_all(&supervisor.processes);
    close_fd(&supervisor.tick.fd);
}

const struct process *examine_process(u32 pid)
{
    struct process *process = processes_add(&supervisor.processes, pid, 0);
    for (u64 deadline = clock_now() + PATIENCE;; loop_turn()) {
        prepare_process(&supervisor, process);
        while (process->preparing && clock_now() < deadline)
            loop_turn();
        if (process->preparing || !process->attach_again_at ||
            process->attach_attempts >= ATTACH_ATTEMPTS_MAX)
            return process;
    }
}

static void on_reply(struct request *request, struct message *reply)
{
    struct inquiry *inquiry = CONTAINER_OF(request, struct inquiry, request);
    struct build_id *id = &inquiry->names.build_id;
    u32 source;
    PART_TAKE(reply, source);
    const char *hex = part_take_text(reply);
    size_t length;
    const char *release = part_take(reply, 1, &length);
    inquiry->is_over = true;
    if (!hex || source >= NAME_SOURCE_COUNT) {
        inquiry->result = reply->result < 0 ? reply->result : -EBADMSG;
        return;
    }
    if (length > 0)
        memcpy(inquiry->names.go_release, release,
               LESSER(length, sizeof(inquiry->names.go_release) - 1));
    inquiry->names.source = (enum name_source)source;
    (void)snprintf(id->hex, sizeof(id->hex), "%.*s", (int)strspn(hex, "0123456789abcdef"), hex);
}

int examine_binary(const struct binary *binary, struct binary_names *ret)
{
    struct inquiry inquiry = {.request = {.type = REQUEST_NAME_SOURCE, .fd = -1, .done = on_reply}};
    PART_PUT(&inquiry.request.body, binary->id);
    helpers_submit(RUNTIME_native, &inquiry.request);
    while (!inquiry.is_over)
        loop_turn();
    if (inquiry.result == 0)
        *ret = inquiry.names;
    return inquiry.result;
}
