/*
 * Sends a stored profile in pieces, one a request. The samples have a fixed order, so one number
 * says how far it has got, and a later try makes the same piece from there.
 */
#include "native/base/clock.h"
#include "native/base/text.h"
#include "orchestrator/profile/gzip.h"
#include "orchestrator/profile/pprof.h"
#include "orchestrator/upload/settings.h"
#include "orchestrator/upload/uploader/backend.h"
#include "orchestrator/upload/uploader/estimate.h"
#include "orchestrator/upload/uploader/excerpt.h"
#include "orchestrator/upload/uploader/session.h"

#define PROFILE_BYTES_MAX (512 * MIB)
/* Half of Pyroscope's burst. nginx, which often stands before a server, takes no more either. */
#define REQUEST_SIZE_MAX MIB
#define REQUEST_SIZE_MIN (16 * KIB)
/* Pyroscope's limit on a profile, and three quarters of the rate that it allows a tenant. */
#define PIECE_SAMPLES_MAX 16000
#define BYTES_A_SECOND (3 * MIB)

#define STATUS_BAD_REQUEST 400
#define STATUS_TOO_LARGE 413

static const struct backend *const backends[UPLOAD_FORMAT_COUNT] = {
    [UPLOAD_PYROSCOPE] = &pyroscope_backend,
    [UPLOAD_OTLP] = &otlp_backend,
    [UPLOAD_STUDIO] = &studio_backend,
};

struct sending {
    struct session *session;
    const struct task *task;
    const struct backend *backend;
    const struct profile *profile;
    struct selection samples;
    struct report_numbers outcome;
    char *problem;
    size_t size_max;
};

struct request {
    struct buffer body;
    size_t sample_count;
    size_t size; /* as the server counts it */
};

static int read_profile(int fd, struct profile **ret)
{
    CLEANUP(buffer_done) struct buffer stored = {}, plain = {};
    int r = task_file_read(fd, PROFILE_BYTES_MAX, &stored);
    if (r == 0)
        r = gunzip(stored.items, stored.count, PROFILE_BYTES_MAX, &plain);
    buffer_done(&stored);
    return r < 0 ? r : pprof_decode(plain.items, plain.count, ret);
}

static struct selection likely_piece(const struct sending *sending)
{
    size_t done = sending->outcome.samples_done;
    struct selection piece = {sending->samples.items + done,
                              LESSER(sending->samples.count - done, PIECE_SAMPLES_MAX)};
    piece.count = estimate_fitting(sending->profile, piece, sending->backend, sending->size_max);
    return piece;
}

static void make_request(const struct sending *sending, struct request *request)
{
    const struct task_numbers *numbers = &sending->task->numbers;
    struct excerpt_options options = {sending->backend->depth_max, true, numbers->threads,
                                      numbers->pids};
    for (struct selection samples = likely_piece(sending);;) {
        AUTO(profile) *excerpt = excerpt_new(sending->profile, samples, &options);
        /* Pyroscope keeps one profile for each series and time: each sample owns a nanosecond. */
        excerpt->times.start += sending->outcome.samples_done;
        const struct session *session = sending->session;
        struct piece piece = {excerpt, session->host, numbers, session->ticket};
        request->body.count = 0;
        request->sample_count = samples.count;
        request->size = sending->backend->encode(&piece, &request->body);
        if (request->size <= (samples.count > 1 ? sending->size_max : REQUEST_SIZE_MAX))
            return;
        /* Texts are bounded, so even the worst stack fits long before it runs out of frames. */
        if (samples.count > 1)
            samples.count = GREATER(samples.count * sending->size_max / request->size * 7 / 8, 1);
        else
            options.depth_max /= 2;
    }
}

static void set_problem(struct sending *sending, char *problem)
{
    free(sending->problem);
    sending->problem = problem;
}

static void post(struct sending *sending, const struct request *request)
{
    struct session *session = sending->session;
    struct report_numbers *outcome = &sending->outcome;
    struct http_reply reply = http_request(session->http, "POST", &request->body);
    if (reply.status == STATUS_TOO_LARGE && request->sample_count > 1 &&
        request->size > REQUEST_SIZE_MIN) {
        sending->size_max = GREATER(request->size / 2, REQUEST_SIZE_MIN);
        return;
    }

    struct verdict verdict = sending->backend->read_reply(&reply);
    AUTO_FREE char *message = verdict.message;
    free(session->ticket);
    session->ticket = verdict.ticket;
    if (reply.status / 100 == 2 && !verdict.rejected) {
        session->request_size_max = sending->size_max;
    } else {
        set_problem(sending, http_problem(session->http, &reply, message));
        outcome->try_again = !reply.status || sending->backend->is_transient(reply.status);
        outcome->refused |= !outcome->try_again;
        outcome->retry_after = outcome->try_again ? reply.retry_after : 0;
        outcome->suspect = outcome->try_again && reply.status == 500;
    }
    if (!outcome->try_again)
        outcome->samples_done += request->sample_count;
}

static void send_pieces(struct sending *sending)
{
    while (sending->outcome.samples_done < sending->samples.count) {
        struct request request = {};
        make_request(sending, &request);
        post(sending, &request);
        buffer_done(&request.body);
        if (sending->outcome.try_again || sending->outcome.samples_done == sending->samples.count)
            return;
        struct report progress = {.kind = REPORT_PROGRESS, .numbers = sending->outcome};
        if (report_send(&sending->session->channel, &progress) < 0)
            return;
        /* A refusal for rate may follow a partial success, which a retry would count twice. */
        (void)usleep((useconds_t)(request.size * (SECOND / MICROSECOND) / BYTES_A_SECOND));
    }
}

static char *aim(struct http *http, const struct backend *backend,
                 const struct destination_settings *server, const struct task_files *files)
{
    char *problem =
        http_aim(http, &(struct http_target){server, files, backend->title, backend->path,
                                             backend->token_header, 0, 0});
    http_add_header(http, "Content-Type", backend->content_type);
    http_add_header(http, "Content-Encoding", backend->content_encoding);
    if (backend->service_header)
        http_add_header(http, backend->service_header, server->service);
    return problem;
}

static char *check(struct http *http, const struct backend *backend)
{
    CLEANUP(buffer_done) struct buffer nothing = {};
    buffer_append(&nothing, backend->empty_request.bytes, backend->empty_request.size);
    if (backend->content_encoding)
        gzip_buffer(&nothing);
    struct http_reply reply = backend->health_path ? http_request(http, "GET", nullptr)
                                                   : http_request(http, "POST", &nothing);
    struct verdict verdict = backend->read_reply(&reply);
    AUTO_FREE char *message = verdict.message;
    free(verdict.ticket);
    /* Pyroscope objects that there are none, which shows that it would take some. */
    bool wants_profiles = reply.status == STATUS_BAD_REQUEST && !backend->health_path && message &&
                          strstr(message, "profiles");
    return reply.status / 100 == 2 || wants_profiles ? nullptr
                                                     : http_problem(http, &reply, message);
}

void check_backend(struct session *session, const struct task *task, const struct task_files *files)
{
    struct backend backend = *backends[upload_format_of(task->server.format)];
    struct destination_settings server = task->server;
    AUTO_FREE char *base = duplicate_text(server.url);
    if (backend.health_path) {
        if (text_ends_with(base, backend.path))
            base[strlen(base) - strlen(backend.path)] = '\0';
        server.url = base;
        backend.path = backend.health_path;
        backend.content_encoding = nullptr;
    }
    AUTO_FREE char *problem = aim(session->http, &backend, &server, files);
    if (!problem)
        problem = check(session->http, &backend);
    (void)report_send(&session->channel, &(struct report){.problem = problem});
}

void send_profile(struct session *session, const struct task *task, const struct task_files *files)
{
    struct sending sending = {
        .session = session,
        .task = task,
        .backend = backends[upload_format_of(task->server.format)],
        .outcome.samples_done = task->numbers.samples_done,
        .size_max = session->request_size_max ? session->request_size_max : REQUEST_SIZE_MAX,
    };
    AUTO(profile) *profile = nullptr;
    sending.problem = aim(session->http, sending.backend, &task->server, files);
    int r = sending.problem ? 0 : read_profile(files->fds[TASK_SUBJECT], &profile);
    if (sending.problem) {
        sending.outcome.try_again = true;
    } else if (r < 0) {
        sending.outcome.damaged = true;
        sending.problem =
            duplicate_text(r == -ENOTSUP ? "its file is from another version of stackweave"
                           : r == -EFBIG ? "it is over 512 MiB; make the window shorter"
                                         : "its file is damaged; check the state folder's disk");
    } else {
        sending.profile = profile;
        sending.samples = select_by_owner(profile);
        send_pieces(&sending);
    }
    (void)report_send(&session->channel,
                      &(struct report){.numbers = sending.outcome, .problem = sending.problem});
    free(sending.samples.items);
    free(sending.problem);
}
