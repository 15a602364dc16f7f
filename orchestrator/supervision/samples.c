/* Takes in samples, and holds those that must wait for their process or for a helper's walk. */
#include "orchestrator/processes/probe.h"
#include "orchestrator/samplers/store_writer.h"
#include "orchestrator/supervision/state.h"

/*
 * Past this, a sample is counted with what it has rather than held. A process may hold no more than
 * it leaves free, so that one which is stalled does not spoil the samples of others.
 */
#define HELD_BYTES_MAX (32 * MIB)

struct held_sample {
    struct supervisor *supervisor;
    struct process *process;
    struct capture capture;
    struct buffer memory;
    struct walk_cursor cursor;
    struct request request;
    u32 scope; /* of the layout that the request had */
    size_t bytes;
    struct held_sample *prev, *next;
    u64 record[];
};

static struct frame_list stack_of(const struct sample_record *sample)
{
    return (struct frame_list){
        .frames = sample_user_frames(sample) + sample->heap_count,
        .count = sample->stack_count,
        .status = sample->stack_status,
    };
}

/* Counts a sample as the sampler left it. `otherwise` is why a deferred walk gets no further. */
static void add_as_it_is(struct supervisor *supervisor, const struct capture *capture,
                         struct process *process, enum walk_status otherwise)
{
    struct walked_sample walked = {*capture, process, stack_of(capture->sample)};
    if (walked.stack.status == WALK_DEFERRED)
        walked.stack.status = otherwise;
    stacks_add(supervisor, &walked);
}

static struct held_sample *hold(struct supervisor *supervisor, const struct capture *capture,
                                struct process *process)
{
    size_t size = sample_size(capture->sample);
    struct held_sample *held = allocate(sizeof(*held) + size);
    held->supervisor = supervisor;
    held->process = process_hold(process);
    held->bytes = sizeof(*held) + size + capture->memory->count;
    buffer_append(&held->memory, capture->memory->items, capture->memory->count);
    held->capture = (struct capture){
        .sample = memcpy(held->record, capture->sample, size),
        .memory = &held->memory,
        .later_bytes = capture->later_bytes,
    };
    if (capture->cursor)
        held->capture.cursor = memcpy(&held->cursor, capture->cursor, sizeof(held->cursor));
    supervisor->held_bytes += held->bytes;
    process->held_bytes += held->bytes;
    return held;
}

static void held_sample_free(struct held_sample *held)
{
    held->supervisor->held_bytes -= held->bytes;
    held->process->held_bytes -= held->bytes;
    process_release(held->process);
    buffer_done(&held->memory);
    free(held);
}
DEFINE_AUTO(held_sample)

static bool maps_binary(const struct process *process, u32 id)
{
    ARRAY_FOREACH(mapping, process->mappings.list) {
        const struct binary *binary = mapping_binary(mapping);
        if (binary && binary->id == id)
            return true;
    }
    return false;
}

static void store_rules(const struct held_sample *held, struct message *reply)
{
    for (u32 i = 0; i < WALK_DEPTH_MAX && message_has_more(reply); i++) {
        struct chunk_id id;
        size_t count;
        PART_TAKE(reply, id);
        const union unwind_rule *rules = part_take(reply, sizeof(*rules), &count);
        if (count > 0 && count <= CHUNK_BYTES && maps_binary(held->process, id.module))
            store_put_chunk(held->supervisor->store, id.module, id.chunk, rules, count);
    }
}

static void on_walked(struct request *request, struct message *reply)
{
    static struct raw_frame frames[WALK_FRAMES_MAX];
    AUTO(held_sample) *held = CONTAINER_OF(request, struct held_sample, request);
    u32 status;
    size_t count;
    PART_TAKE(reply, status);
    const struct raw_frame *rest = part_take(reply, sizeof(*rest), &count);
    if (reply->malformed || status >= WALK_STATUS_COUNT) {
        add_as_it_is(held->supervisor, &held->capture, held->process, WALK_HELPER_FAILED);
        return;
    }
    store_rules(held, reply);

    struct frame_list start = stack_of(held->capture.sample);
    size_t room = WALK_DEPTH_MAX - LESSER(start.count, WALK_DEPTH_MAX);
    if (count > room) {
        count = room;
        status = WALK_TOO_DEEP;
    }
    memcpy(frames, start.frames, start.count * sizeof(*frames));
    memcpy(frames + start.count, rest, count * sizeof(*frames));
    struct walked_sample walked = {
        held->capture, held->process, {frames, start.count + count, status}};
    stacks_add(held->supervisor, &walked);
}

static void on_walked_whole(struct request *request, struct message *reply)
{
    AUTO(held_sample) *held = CONTAINER_OF(request, struct held_sample, request);
    if (!whole_walk_add(held->supervisor, &held->capture, held->process, held->scope, reply))
        add_as_it_is(held->supervisor, &held->capture, held->process, WALK_HELPER_FAILED);
}

static void go_on(struct held_sample *held)
{
    struct process *process = held->process;
    if (!held->capture.cursor || !process->has_all_mappings || process->verdict.is_off) {
        add_as_it_is(held->supervisor, &held->capture, process, WALK_PROCESS_GONE);
        held_sample_free(held);
        return;
    }
    held->supervisor->counts.deferred++;
    held->request = (struct request){.type = REQUEST_WALK, .done = on_walked};
    request_put_target(&held->request, process, true, &held->memory);
    PART_PUT(&held->request.body, held->cursor);
    if (held->supervisor->sampler->kind->learn) {
        held->scope = process->layout ? process->layout->scope : 0;
        held->request.done = on_walked_whole;
        whole_walk_ask(&held->request, &held->capture);
    }
    helpers_submit(process->layout ? process->layout->runtime : RUNTIME_native, &held->request);
}

static u64 time_of(const struct held_sample *held)
{
    return held->capture.sample->header.time;
}

void samples_release(struct process *process, u64 time)
{
    struct held_sample *held, *next;
    DL_FOREACH_SAFE(process->waiting, held, next) {
        if (time_of(held) > time)
            continue;
        DL_DELETE(process->waiting, held);
        go_on(held);
    }
}

u64 samples_last_waiting(const struct process *process)
{
    return process->waiting ? time_of(process->waiting->prev) : 0;
}

void samples_receive(struct supervisor *supervisor, const struct capture *capture)
{
    const struct sample_record *sample = capture->sample;
    if (sample->is_kernel_thread) {
        add_as_it_is(supervisor, capture, nullptr, WALK_WHOLE);
        return;
    }
    struct process *process =
        processes_match(&supervisor->processes, &sample->thread.process, sample->header.time);
    process->sampled_tid = sample->thread.tid;
    if (sample->wait)
        waits_begin(supervisor, sample, process);
    if (process->prepared && !process->preparing) {
        u64 time = sample->header.time;
        (void)verdict_of(supervisor, process);
        if ((process->attach_again_at && time > process->attach_again_at) ||
            (capture->cursor && prepare_awaits_layout(process)) || probe_is_due(process, time))
            process->prepared = false;
    }

    bool is_ready = process->prepared && !process->preparing;
    if (is_ready)
        prepare_publish(supervisor, process, sample->header.time);
    if ((is_ready && !capture->cursor) ||
        supervisor->held_bytes + process->held_bytes > HELD_BYTES_MAX) {
        add_as_it_is(supervisor, capture, process, WALK_OVERLOADED);
        if (!is_ready)
            prepare_process(supervisor, process);
    } else if (is_ready) {
        go_on(hold(supervisor, capture, process));
    } else {
        struct held_sample *held = hold(supervisor, capture, process);
        DL_APPEND(process->waiting, held);
        prepare_process(supervisor, process);
    }
    process_release(process);
}
