/* gProfiler's Performance Studio: a .col text inside gzipped JSON. */
#include <jansson.h>

#include "orchestrator/outputs/col.h"
#include "orchestrator/profile/gzip.h"
#include "orchestrator/profile/tables.h"
#include "orchestrator/upload/settings.h"
#include "orchestrator/upload/uploader/backend.h"

/* More than we record. */
#define DEPTH_MAX 4096
#define TICKET_BYTES_MAX 64

static int append_json(const char *bytes, size_t size, void *body)
{
    buffer_append(body, bytes, size);
    return 0;
}

static size_t encode(const struct piece *piece, struct buffer *body)
{
    const struct profile *profile = piece->profile;
    const struct col_options options = {
        .host_name = host_name_in(profile, piece->host),
        .agent_start = piece->task->agent_start,
        .omits = piece->task->col_omits,
    };
    AUTO_FREE char *text = nullptr;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        out_of_memory();
    col_write(profile, &options, stream);
    (void)fclose(stream);

    const struct profile_times *times = &profile->times;
    json_auto_t *root =
        json_pack("{s:s, s:s, s:s, s:s, s:s%, s:s}", "start_time", col_time_of(times->start).text,
                  "end_time", col_time_of(times->start + times->duration).text, "spawn_time",
                  col_time_of(options.agent_start).text, "hostname", options.host_name, "profile",
                  text, size, "gpid", piece->ticket ? piece->ticket : "");
    if (json_object_update_new(root, col_metrics(profile, &options)) < 0 ||
        json_dump_callback(root, append_json, body, JSON_COMPACT | COL_JSON_FLAGS) < 0)
        out_of_memory();
    gzip_buffer(body);
    return body->count;
}

/* The server files an agent's uploads under the id that it gave in its last reply. */
static struct verdict read_reply(const struct http_reply *reply)
{
    struct verdict verdict = backend_read_json(reply);
    json_auto_t *root = json_loadb(reply->body, reply->size, 0, nullptr);
    const json_t *id = json_object_get(root, "gpid");
    if (json_integer_value(id) > 0)
        verdict.ticket = format_text("%" JSON_INTEGER_FORMAT, json_integer_value(id));
    else if (json_string_length(id) <= TICKET_BYTES_MAX)
        verdict.ticket = copy_setting(json_string_value(id));
    return verdict;
}

const struct backend studio_backend = {
    .title = "Performance Studio",
    .path = "/api/v2/profiles",
    .content_type = "application/json",
    .content_encoding = "gzip",
    .token_header = "GPROFILER-API-KEY",
    .service_header = "GPROFILER-SERVICE-NAME",
    .health_path = "/api/v1/health_check",
    .depth_max = DEPTH_MAX,
    .frame_size = 16,
    .is_transient = backend_is_passing_fault,
    .encode = encode,
    .read_reply = read_reply,
};
