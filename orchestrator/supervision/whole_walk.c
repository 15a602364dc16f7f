/* Has a helper walk all of a sample that the perf or ptrace sampler has only copied. */
#include "runtimes/helper/whole_walk.h"
#include "bpf/store.h"
#include "orchestrator/supervision/state.h"

void whole_walk_ask(struct request *request, const struct capture *capture)
{
    struct snapshot_facts facts = {capture->sample->header.time, capture->later_bytes};
    request->type = REQUEST_WHOLE_WALK;
    PART_PUT(&request->body, facts);
}

bool whole_walk_add(struct supervisor *supervisor, const struct capture *capture,
                    struct process *process, u32 scope, struct message *reply)
{
    static u64 words[WORDS_IN(struct sample_record) + KERNEL_FRAMES_MAX +
                     WALK_HEAP_FRAMES_MAX * RAW_FRAME_WORDS];
    struct whole_walk_result result;
    size_t count;
    PART_TAKE(reply, result);
    const struct raw_frame *frames = part_take(reply, sizeof(*frames), &count);
    if (reply->malformed || result.stack_status >= WALK_STATUS_COUNT ||
        result.heap_status >= WALK_STATUS_COUNT || result.heap_count > count ||
        result.heap_count > WALK_HEAP_FRAMES_MAX)
        return false;

    struct merge_input lists = {
        .heap = {frames, result.heap_count, result.heap_status},
        .stack = {frames + result.heap_count, count - result.heap_count, result.stack_status},
        .attachment = process->layout ? &process->layout->attachment : nullptr,
    };
    if (lists.stack.count > WALK_DEPTH_MAX)
        lists.stack = (struct frame_list){lists.stack.frames, WALK_DEPTH_MAX, WALK_TOO_DEEP};
    struct sample_record *sample = memcpy(words, capture->sample, sample_size(capture->sample));
    if (scope && (result.heap_trust == HEAP_OF_THE_SAMPLE ||
                  (result.heap_trust == HEAP_READ_LATER && merge_lists_match(&lists)))) {
        sample->scope = scope;
        sample->heap_count = (u16)result.heap_count;
        sample->heap_status = (u8)result.heap_status;
        memcpy((void *)sample_user_frames(sample), frames, result.heap_count * sizeof(*frames));
    }

    /* A runtime that is starting up has to be asked again soon. */
    result.needs.read_live_memory |= process->attach_again_at != 0;
    supervisor->sampler->kind->learn(supervisor->sampler, &sample->thread, &result.needs);
    struct walked_sample walked = {*capture, process, lists.stack};
    walked.capture.sample = sample;
    stacks_add(supervisor, &walked);
    return true;
}
