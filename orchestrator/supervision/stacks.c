/* Makes one stack of a sample's kernel, native and runtime frames, and adds it to the window. */
#include "orchestrator/profile/gaps.h"
#include "orchestrator/supervision/state.h"

/* Cuts the stack at the first frame that the process table cannot vouch for. */
static void cut_unsure(const struct walked_sample *walked, struct frame_list *stack)
{
    const struct process *process = walked->process;
    const struct sample_record *sample = walked->capture.sample;
    for (size_t i = 0; i < stack->count; i++) {
        const struct raw_frame *frame = &stack->frames[i];
        if (frame->kind != RAW_NATIVE) {
            if (frame->kind == RAW_RUNTIME && process->layout)
                continue;
            *stack = (struct frame_list){stack->frames, i, WALK_PROCESS_GONE};
            return;
        }
        const struct mapping *mapping = process->mappings.any_replaced
                                            ? mappings_find(&process->mappings, frame->address)
                                            : nullptr;
        if (!mapping || !mapping->replaced_at)
            continue;
        /* Its code has gone since the sample; or it is new, and was left by the old one's rule. */
        bool has_gone = sample->header.time < mapping->replaced_at;
        if (has_gone ||
            (i < sample->stack_count && sample->header.time < mapping->withheld_until)) {
            *stack = (struct frame_list){stack->frames, i + !has_gone, WALK_CODE_REPLACED};
            return;
        }
    }
}

static void merge_user_frames(const struct walked_sample *walked, struct merged *ret)
{
    const struct sample_record *sample = walked->capture.sample;
    const struct layout *layout = walked->process ? walked->process->layout : nullptr;
    struct merge_input input = {.stack = walked->stack, .heap.status = WALK_WHOLE};
    if (walked->process)
        cut_unsure(walked, &input.stack);
    if (layout) {
        input.attachment = &layout->attachment;
        input.heap_was_walked = sample->scope != 0;
        input.heap = (struct frame_list){sample_user_frames(sample), sample->heap_count,
                                         sample->heap_status};
    }
    merge(&input, ret);
}

static u32 locate_fixed(struct supervisor *supervisor, struct frame frame)
{
    return catalog_fixed(supervisor->catalog, &frame);
}

/* `*mapping` is that of the frame before, which is most often this frame's too. */
static u32 locate_native(struct supervisor *supervisor, const struct walked_sample *walked,
                         u64 address, const struct mapping **mapping)
{
    if (!*mapping || address < (*mapping)->start || address >= (*mapping)->end)
        *mapping = mappings_find(&walked->process->mappings, address);
    if (!*mapping)
        return locate_fixed(supervisor, gap_unnamed(FRAME_NATIVE));
    struct binary *binary = mapping_binary(*mapping);
    if (binary)
        return naming_native(supervisor, binary,
                             address - (*mapping)->start + (*mapping)->file_offset);
    char name[FRAME_TEXT_MAX];
    if (mapping_is_unreadable(*mapping))
        return locate_fixed(supervisor, gap_unreadable_file((*mapping)->file->path, name));
    return generated_locate(supervisor, walked->process, address,
                            walked->capture.sample->header.time);
}

static size_t locate_user_frames(struct supervisor *supervisor, const struct walked_sample *walked,
                                 const struct merged *merged, u32 *locations)
{
    const struct mapping *mapping = nullptr;
    struct runtime_naming *batch = nullptr;
    bool runtime_missed = false;
    for (size_t i = 0; i < merged->count; i++) {
        const struct raw_frame *frame = merged->frames[i].frame;
        runtime_missed |= merged->frames[i].marker == MARKER_RUNTIME_MISSED;
        if (!frame)
            locations[i] = locate_fixed(supervisor, gap_marker(merged->frames[i].marker));
        else if (frame->kind == RAW_NATIVE)
            locations[i] = locate_native(supervisor, walked, frame->address, &mapping);
        else
            locations[i] = naming_runtime(supervisor, walked, frame, &batch);
    }
    if (batch)
        naming_ask_runtime(batch, walked);
    supervisor->counts.runtime_missed += runtime_missed;
    return merged->count;
}

/* The kernel leaves an earlier name's bytes behind the NUL. */
static void clean_name(char name[TASK_NAME_BYTES])
{
    size_t length = strnlen(name, TASK_NAME_BYTES - 1);
    memset(name + length, 0, TASK_NAME_BYTES - length);
}

void stacks_add(struct supervisor *supervisor, const struct walked_sample *walked)
{
    static struct merged merged;
    static struct window_stack stack;
    const struct sample_record *sample = walked->capture.sample;
    const struct verdict *verdict = verdict_of(supervisor, walked->process);
    if (verdict->is_off) {
        if (sample->wait)
            waits_take_stack(supervisor, sample, nullptr, 0);
        bool is_unread = walked->process && !walked->process->workload_read_at;
        ++*(is_unread ? &supervisor->counts.lost : &supervisor->counts.discarded);
        return;
    }
    struct window *window = &supervisor->open.on_cpu;
    stack.label_set = window_label_set(window, &verdict->labels);
    stack.thread = sample->thread;
    clean_name(stack.thread.process_name);
    clean_name(stack.thread.thread_name);

    /* All but the first are return addresses, which may lie just past their function. */
    size_t depth = 0;
    for (; depth < sample->kernel_count; depth++)
        stack.locations[depth] =
            naming_kernel(supervisor, sample_kernel_frames(sample)[depth] - (depth > 0));
    merge_user_frames(walked, &merged);
    depth += locate_user_frames(supervisor, walked, &merged, stack.locations + depth);
    enum walk_status status = merged.status;
    if (status != WALK_WHOLE)
        stack.locations[depth++] = locate_fixed(supervisor, gap_truncated(status));

    if (sample->wait) {
        waits_take_stack(supervisor, sample, &stack, depth);
    } else if (!window_add(window, &stack, depth, sample->weight, supervisor->window_bytes_max)) {
        status = WALK_OVERLOADED;
        stack.locations[1] = locate_fixed(supervisor, gap_truncated(status));
        (void)window_add(window, &stack, 2, sample->weight, supervisor->window_bytes_max);
    }
    supervisor->counts.samples++;
    supervisor->counts.by_status[status]++;
}
