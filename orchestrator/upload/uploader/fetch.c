/* The two things that are fetched: the remote config, and a cloud's facts about this machine. */
#include "native/base/clock.h"
#include "native/base/text.h"
#include "orchestrator/upload/settings.h"
#include "orchestrator/upload/uploader/backend.h"
#include "orchestrator/upload/uploader/session.h"

#define STATUS_OK 200
#define STATUS_NOT_MODIFIED 304

/* The same link-local address in each of the clouds. */
#define METADATA_ADDRESS "169.254.169.254:80"
#define METADATA_TIME_MAX (2 * SECOND)
#define GCP_PATH(name) "/computeMetadata/v1/instance/" name
#define AZURE_PATH(name) "/metadata/instance/compute/" name "?api-version=2021-02-01&format=text"

static char *config_problem(const struct http *http, const struct http_reply *reply)
{
    if (reply->status == STATUS_NOT_MODIFIED)
        return nullptr;
    if (reply->status == STATUS_OK && !reply->complete && reply->size == REMOTE_CONFIG_BYTES_MAX)
        return duplicate_text("it is over 1 MiB; check config-url");
    if (reply->status != STATUS_OK || !reply->complete)
        return http_problem(http, reply, nullptr);
    if (strlen(reply->body) < reply->size)
        return duplicate_text("it is binary or UTF-16; save it as UTF-8");
    return nullptr;
}

void fetch_config(struct session *session, const struct task *task, const struct task_files *files)
{
    struct report report = {};
    AUTO_FREE char *problem =
        http_aim(session->http, &(struct http_target){&task->server, files, .title = "the server",
                                                      .reply_max = REMOTE_CONFIG_BYTES_MAX});
    if (!problem) {
        http_add_header(session->http, "If-None-Match", task->detail);
        struct http_reply reply = http_request(session->http, "GET", nullptr);
        problem = config_problem(session->http, &reply);
        report.numbers.try_again = !reply.status || backend_is_passing_fault(reply.status);
        report.numbers.retry_after = reply.retry_after;
        if (!problem && reply.status == STATUS_OK) {
            report.results[0] = http_reply_header(session->http, "ETag");
            report.results[1] = reply.body;
        }
    }
    report.problem = problem;
    (void)report_send(&session->channel, &report);
}

enum {
    REGION,
    INSTANCE_TYPE,
    LIFECYCLE
};

static const struct cloud_service {
    const char *cloud;
    const char *token_path;
    struct label header; /* with a `token_path`, its value is the token */
    const char *paths[REPORT_RESULTS_MAX];
    bool gives_zone;
} services[] = {
    {"aws",
     "/latest/api/token",
     {"X-aws-ec2-metadata-token", nullptr},
     {"/latest/meta-data/placement/region", "/latest/meta-data/instance-type",
      "/latest/meta-data/instance-life-cycle"},
     false},
    {"gcp",
     nullptr,
     {"Metadata-Flavor", "Google"},
     {GCP_PATH("zone"), GCP_PATH("machine-type"), GCP_PATH("scheduling/preemptible")},
     true},
    {"azure",
     nullptr,
     {"Metadata", "true"},
     {AZURE_PATH("location"), AZURE_PATH("vmSize"), AZURE_PATH("priority")},
     false},
};

/* Returns the answer, or NULL and a problem. The caller frees either. */
static char *ask(struct http *http, const char *address, const char *path, struct label header,
                 const struct buffer *body, char **ret_problem)
{
    AUTO_FREE char *url = format_text("http://%s%s", address ? address : METADATA_ADDRESS, path);
    const struct destination_settings server = {.url = url, .proxy = "off"};
    *ret_problem = http_aim(http, &(struct http_target){&server, .title = "the service",
                                                        .time_max = METADATA_TIME_MAX});
    if (*ret_problem)
        return nullptr;
    http_add_header(http, header.name, header.value);
    struct http_reply reply = http_request(http, body ? "PUT" : "GET", body);
    if (reply.status == STATUS_OK && reply.complete)
        return format_text("%.*s", (int)strcspn(reply.body, "\r\n"), reply.body);
    *ret_problem = http_problem(http, &reply, nullptr);
    return nullptr;
}

static const char *lifecycle_of(const char *answer)
{
    static const char *const spot[] = {"spot", "true", "low"};
    for (size_t i = 0; i < LENGTH(spot); i++)
        if (strcasecmp(answer, spot[i]) == 0)
            return "spot";
    return "on-demand";
}

void ask_cloud(struct session *session, const struct task *task,
               UNUSED const struct task_files *files)
{
    const struct cloud_service *service = services;
    while (service < services + LENGTH(services) - 1 && !same_setting(service->cloud, task->detail))
        service++;
    const char *address = task->server.url;
    AUTO_FREE char *token = nullptr, *problem = nullptr;
    /* A token may not reach a container, where the older way without one may still be allowed. */
    if (service->token_path)
        token = ask(session->http, address, service->token_path,
                    (struct label){"X-aws-ec2-metadata-token-ttl-seconds", "60"},
                    &(struct buffer){}, &problem);
    free(STEAL(problem));

    struct label header = {service->header.name, token ? token : service->header.value};
    char *answers[REPORT_RESULTS_MAX] = {nullptr};
    struct report report = {};
    for (size_t i = 0; i < REPORT_RESULTS_MAX && !problem; i++) {
        answers[i] = ask(session->http, address, service->paths[i], header, nullptr, &problem);
        /* GCP puts the project's number before a name. */
        report.results[i] = answers[i] ? text_file_name(answers[i]) : nullptr;
    }
    char *zone = service->gives_zone && answers[REGION] ? strrchr(answers[REGION], '-') : nullptr;
    if (zone)
        *zone = '\0';
    if (answers[LIFECYCLE])
        report.results[LIFECYCLE] = lifecycle_of(answers[LIFECYCLE]);
    report.problem = problem;
    (void)report_send(&session->channel, &report);
    for (size_t i = 0; i < REPORT_RESULTS_MAX; i++)
        free(answers[i]);
}
