/* Has the uploader ask each configured server, all at once, with requests that hold no profile. */
#include "native/base/cleanup.h"
#include "orchestrator/doctor/checks.h"
#include "orchestrator/upload/lane.h"
#include "orchestrator/upload/settings.h"

/* No build has it, so a working server says that it lacks it. */
#define NO_BUILD "0000000000000000000000000000000000000000"

struct call {
    struct lane lane;
    char *name;
    char *problem;
    bool was_refused;
};

static void on_report(struct lane *lane, const struct report *report)
{
    struct call *call = CONTAINER_OF(lane, struct call, lane);
    if (report->kind != REPORT_FINAL)
        return;
    const char *remote_config = report->results[1];
    call->problem =
        remote_config ? remote_config_problem(remote_config) : copy_setting(report->problem);
    call->was_refused = report->numbers.refused;
}

static void call_start(struct call *call, const char *name, const struct task *task)
{
    static const struct lane_hooks hooks = {.on_report = on_report};
    call->name = duplicate_text(name);
    if (lane_init(&call->lane, &hooks) < 0)
        call->problem = duplicate_text("out of descriptors; raise `ulimit -n`");
    else
        lane_run(&call->lane, task, NO_SUBJECT);
}

static void call_await(const struct call *call)
{
    while (call->lane.state == LANE_RUNNING)
        loop_turn();
}

static void call_done(struct call *call)
{
    lane_done(&call->lane);
    free(call->name);
    free(call->problem);
}

static void ask_debuginfod(struct call *call, const char *url, const char *build_id)
{
    call_start(call, "debuginfod",
               &(struct task){{.kind = TASK_FETCH_DEBUG_FILE}, {.url = url}, build_id});
}

int debuginfod_has(const char *url, const char *build_id)
{
    CLEANUP(call_done) struct call call = {};
    ask_debuginfod(&call, url, build_id);
    call_await(&call);
    return call.problem ? -EIO : !call.was_refused;
}

bool check_backends(json_t *list, const struct settings *agent)
{
    const struct delivery_settings *delivery = &agent->delivery;
    AUTO_FREE struct call *calls = allocate((agent->destinations.count + 2) * sizeof(*calls));
    size_t count = 0;
    ARRAY_FOREACH(destination, agent->destinations) {
        AUTO_FREE char *name = format_text("upload %s", destination->name);
        call_start(&calls[count++], name,
                   &(struct task){{.kind = TASK_CHECK}, *destination, nullptr});
    }
    if (delivery->config_url)
        call_start(&calls[count++], "config-url",
                   &(struct task){.numbers.kind = TASK_FETCH_CONFIG,
                                  .server = {.url = delivery->config_url,
                                             .token_file = delivery->config_token_file,
                                             .ca_file = delivery->config_ca_file}});
    if (agent->debuginfod.url)
        ask_debuginfod(&calls[count++], agent->debuginfod.url, NO_BUILD);

    for (size_t i = 0; i < count; i++) {
        call_await(&calls[i]);
        finding_add(list, calls[i].problem ? HEALTH_PROBLEM : HEALTH_OK, calls[i].name, "%s",
                    calls[i].problem ?: "answers");
    }
    bool has_debuginfod = agent->debuginfod.url && !calls[count - 1].problem;
    for (size_t i = 0; i < count; i++)
        call_done(&calls[i]);
    return has_debuginfod;
}
