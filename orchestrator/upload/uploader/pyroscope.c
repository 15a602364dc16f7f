/* Pyroscope's push API: a series, with a pprof of its own, for each owner. */
#include "native/base/clock.h"
#include "orchestrator/profile/gzip.h"
#include "orchestrator/profile/pprof.h"
#include "orchestrator/upload/uploader/backend.h"
#include "orchestrator/upload/uploader/excerpt.h"
#include "orchestrator/upload/uploader/pyroscope.pb-c.h"

#define DEPTH_MAX 1000
/* The server refuses what is over an hour old, as the start of a long recording may be. */
#define AGE_MAX (30 * 60 * SECOND)

/* Requests merge when they are joined. */
static void append_series(struct buffer *body, const struct series *all, const struct buffer *pprof)
{
    const ProtobufCMessage base = PROTOBUF_C_MESSAGE_INIT(&pyroscope__label__descriptor);
    Pyroscope__Label labels[SERIES_LABELS_MAX], *pointers[SERIES_LABELS_MAX];
    for (size_t i = 0; i < all->count; i++) {
        labels[i] =
            (Pyroscope__Label){base, (char *)all->labels[i].name, (char *)all->labels[i].value};
        pointers[i] = &labels[i];
    }
    Pyroscope__Payload payload = PYROSCOPE__PAYLOAD__INIT;
    payload.pprof = (ProtobufCBinaryData){pprof->count, pprof->items};
    Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
    series.labels = pointers;
    series.n_labels = all->count;
    series.payloads = (Pyroscope__Payload *[]){&payload};
    series.n_payloads = 1;
    Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;
    request.series = (Pyroscope__Series *[]){&series};
    request.n_series = 1;

    ARRAY_RESERVE(*body, body->count + pyroscope__request__get_packed_size(&request));
    body->count += pyroscope__request__pack(&request, body->items + body->count);
}

static size_t encode(const struct piece *piece, struct buffer *body)
{
    static const struct label spellings[] = {{"service", "service_name"}, {}};
    static const struct excerpt_options bare = {.depth_max = DEPTH_MAX};
    const struct profile *profile = piece->profile;
    struct selection all = select_by_owner(profile);
    size_t unzipped = 0;
    for (size_t at = 0; at < all.count;) {
        struct selection run = same_owner(profile, all, at);
        AUTO(profile) *part = excerpt_new(profile, run, &bare);
        part->times.start += at + part->times.duration - LESSER(part->times.duration, AGE_MAX);
        CLEANUP(buffer_done) struct buffer pprof = {};
        pprof_encode(part, PPROF_TIME_ONLY, &pprof);
        unzipped += pprof.count;
        gzip_buffer(&pprof);

        struct series series = {.labels = {{"__name__", "process_cpu"}}, .count = 1};
        series_fill(&series, profile, profile_sample(profile, run.items[0]).owner, piece->host,
                    spellings);
        size_t before = body->count;
        append_series(body, &series, &pprof);
        /* Labels count too. */
        unzipped += body->count - before - pprof.count;
        at += run.count;
    }
    free(all.items);
    return GREATER(unzipped, body->count);
}

const struct backend pyroscope_backend = {
    .title = "Pyroscope",
    .path = "/push.v1.PusherService/Push",
    .content_type = "application/proto",
    .depth_max = DEPTH_MAX,
    .frame_size = 3,
    .has_tables_per_series = true,
    .is_transient = backend_is_passing_fault,
    .encode = encode,
    .read_reply = backend_read_json,
};
