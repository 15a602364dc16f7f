/*
 * Each service is a series. Its samples are cut into pieces that fit the server's default limits,
 * and pieces share requests, since the server may hold each request until its next flush.
 */
#include "native/base/clock.h"
#include "orchestrator/profile/gzip.h"
#include "orchestrator/profile/pprof.h"
#include "orchestrator/profile/tables.h"
#include "orchestrator/upload/excerpt.h"
#include "orchestrator/upload/http.h"
#include "orchestrator/upload/pyroscope.pb-c.h"

#define DEPTH_MAX 1000
#define PIECE_SAMPLES_MAX 16000
/* Unzipped. Half of the burst, and three quarters of the rate, that a tenant is allowed. */
#define REQUEST_SIZE_MAX MIB
#define BYTES_A_SECOND (3 * MIB)
/* The server refuses what is over an hour old, as the start of a long recording may be. */
#define AGE_MAX (30 * 60 * SECOND)

struct push {
    struct http *http;
    const struct profile *profile;
    const struct host *host;
    struct buffer request;
    size_t unzipped_size; /* of the pieces in `request` */
    u64 next_request_at;
};

static int flush(struct push *push)
{
    if (push->request.count == 0)
        return 0;
    /* A refusal for rate may follow a partial success, which a retry would count twice. */
    u64 now = clock_now();
    if (now < push->next_request_at)
        http_pause(push->next_request_at - now);
    int r = http_post(push->http, &push->request);
    push->next_request_at = clock_now() + push->unzipped_size * SECOND / BYTES_A_SECOND;
    push->request.count = push->unzipped_size = 0;
    return r;
}

/* Requests merge when they are joined. */
static void append_series(struct push *push, const char *service, const struct buffer *pprof)
{
    const ProtobufCMessage base = PROTOBUF_C_MESSAGE_INIT(&pyroscope__label__descriptor);
    Pyroscope__Label *labels[] = {
        &(Pyroscope__Label){base, "__name__", "process_cpu"},
        &(Pyroscope__Label){base, "service_name", (char *)service},
        &(Pyroscope__Label){base, "host_id", (char *)push->host->id},
        &(Pyroscope__Label){base, "hostname", (char *)push->host->name},
    };
    Pyroscope__Payload payload = PYROSCOPE__PAYLOAD__INIT;
    payload.pprof = (ProtobufCBinaryData){pprof->count, pprof->items};
    Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
    series.labels = labels;
    series.n_labels = LENGTH(labels);
    series.payloads = (Pyroscope__Payload *[]){&payload};
    series.n_payloads = 1;
    Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;
    request.series = (Pyroscope__Series *[]){&series};
    request.n_series = 1;

    struct buffer *bytes = &push->request;
    ARRAY_RESERVE(*bytes, bytes->count + pyroscope__request__get_packed_size(&request));
    bytes->count += pyroscope__request__pack(&request, bytes->items + bytes->count);
}

/* Encodes as many of the samples as fit in one piece, `count` at most, and returns how many. */
static size_t encode_piece(const struct profile *profile, const u32 *samples, size_t count,
                           const struct profile_times *times, struct buffer *pprof)
{
    for (size_t depth = DEPTH_MAX;;) {
        AUTO(profile) *piece = excerpt_new(profile, samples, count, depth, times);
        pprof->count = 0;
        pprof_encode(piece, PPROF_TIME_ONLY, pprof);
        if (pprof->count <= REQUEST_SIZE_MAX)
            return count;
        /* Texts are bounded, so even the worst stack fits long before it runs out of frames. */
        if (count > 1)
            count /= 2;
        else
            depth /= 2;
    }
}

static u32 service_of(const struct profile *profile, u32 sample)
{
    return profile_sample(profile, sample).owner->process;
}

static int send_service(struct push *push, const u32 *samples, size_t count)
{
    u32 service = service_of(push->profile, samples[0]);
    struct profile_times times = push->profile->times;
    if (times.duration > AGE_MAX)
        times.start += times.duration - AGE_MAX;

    for (size_t done = 0, fitted = PIECE_SAMPLES_MAX; done < count; done += fitted) {
        CLEANUP(buffer_done) struct buffer pprof = {0};
        size_t wanted = LESSER(count - done, LESSER(fitted + fitted / 4 + 1, PIECE_SAMPLES_MAX));
        fitted = encode_piece(push->profile, samples + done, wanted, &times, &pprof);
        int r = push->unzipped_size + pprof.count > REQUEST_SIZE_MAX ? flush(push) : 0;
        if (r < 0)
            return r;
        push->unzipped_size += pprof.count;
        gzip_buffer(&pprof);
        append_series(push, service ? profile_text(push->profile, service) : UNKNOWN_NAME, &pprof);
        /* The server keeps one profile for each series and time. */
        times.start += MILLISECOND;
    }
    return 0;
}

static int by_service(const void *left, const void *right, void *profile)
{
    return COMPARE(service_of(profile, *(const u32 *)left),
                   service_of(profile, *(const u32 *)right));
}

static int send_profile(struct http *http, const struct profile *profile, const struct host *host)
{
    u32 count = interner_count(&profile->samples);
    AUTO_FREE u32 *samples = allocate(count * sizeof(u32));
    for (u32 i = 0; i < count; i++)
        samples[i] = i;
    qsort_r(samples, count, sizeof(u32), by_service, (void *)profile);

    struct push push = {.http = http, .profile = profile, .host = host};
    int r = 0;
    for (u32 first = 0, end = 0; first < count && r == 0; first = end) {
        u32 service = service_of(profile, samples[first]);
        while (end < count && service_of(profile, samples[end]) == service)
            end++;
        r = send_service(&push, samples + first, end - first);
    }
    if (r == 0)
        r = flush(&push);
    buffer_done(&push.request);
    return r;
}

static bool is_transient(long status)
{
    return status == 408 || status == 429 || status / 100 == 5;
}

const struct backend pyroscope_backend = {
    .name = "Pyroscope",
    .path = "/push.v1.PusherService/Push",
    .content_type = "application/proto",
    .is_transient = is_transient,
    .send = send_profile,
};
