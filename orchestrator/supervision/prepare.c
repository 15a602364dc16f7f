/*
 * Finds out what a process's samples need, in one pass of up to three steps: a worker opens its
 * files, the native helper looks for a runtime in new ones, and that runtime's helper works out
 * its layout. The result goes to the sampler, and the samples that have waited go on.
 */
#include "native/base/log.h"
#include "orchestrator/processes/probe.h"
#include "orchestrator/samplers/store_writer.h"
#include "orchestrator/supervision/state.h"
#include "orchestrator/supervision/worker.h"

/* A runtime that is starting up is asked again after a delay that doubles. */
#define ATTACH_DELAY_FIRST (4 * MILLISECOND)
#define ATTACH_DOUBLINGS_MAX 11
/* For this many attempts, each of its samples wakes the supervisor. */
#define ATTACH_IMPATIENT_ATTEMPTS 8
/* See ATTACHMENT_DOUBT(). */
#define ATTACH_DOUBTS_MAX 4
/* So that the reason is told soon, however long the runtime took to start. */
#define ATTACH_DOUBT_DOUBLINGS_MAX 5
#define REFUSALS_LOGGED_MAX 256
/* After this many probes of one pass were overdue, the next opens no files. */
#define OVERDUE_PROBES_MAX 2

struct probing {
    struct job job;
    struct probe probe;
    struct preparation *preparation;
};

struct preparation {
    struct supervisor *supervisor;
    struct process *process;
    u64 covers_until;
    u32 overdue_probes;
    struct request request;
    ARRAY(u32) inspected;
    enum runtime_id runtime;
    bool memory_is_denied;
    struct preparation *prev, *next;
};

void request_put_target(struct request *request, struct process *process, bool with_ranges,
                        const struct buffer *copies)
{
    const struct attachment *attachment = process->layout ? &process->layout->attachment : nullptr;
    CLEANUP(buffer_done) struct buffer ranges = {};
    if (with_ranges)
        mappings_to_ranges(&process->mappings, UINT64_MAX, false, &ranges);
    part_put(&request->body, attachment ? attachment->layout : nullptr,
             attachment ? attachment->layout_size : 0);
    part_put(&request->body, ranges.items, ranges.count);
    part_put(&request->body, copies ? copies->items : nullptr, copies ? copies->count : 0);
    request->crashes = &process->helper_crashes;
    request->fd = attachment ? process->memory : -1;
}

static bool is_starting(const struct process *process)
{
    return process->attach_again_at && process->attach_attempts < ATTACH_IMPATIENT_ATTEMPTS;
}

/*
 * A JIT's frames are on the stack, so a copy can be walked once the layout is known. While a
 * runtime is starting, its generated code is therefore withheld from the sampler, and each copy
 * waits for an attempt that is later than itself.
 */
bool prepare_awaits_layout(const struct process *process)
{
    return is_starting(process) && mappings_have_generated_code(&process->mappings);
}

static void put_space(struct store *store, struct process *process, u64 now)
{
    const struct layout *layout = process->layout;
    process->space_good_for = UINT64_MAX;
    if (process->verdict.is_off) {
        process->space = store_put_space(store, (struct stored_space){.is_off = true}, nullptr, 0,
                                         &(struct buffer){});
        return;
    }
    struct stored_space space = {
        .scope = layout ? layout->scope : 0,
        .runtime = layout ? layout->runtime : RUNTIME_native,
        .impatient = is_starting(process),
    };
    CLEANUP(buffer_done) struct buffer ranges = {};
    mappings_to_ranges(&process->mappings, now, is_starting(process), &ranges);
    process->space = store_put_space(store, space, layout ? layout->attachment.layout : nullptr,
                                     layout ? layout->attachment.layout_size : 0, &ranges);

    ARRAY_FOREACH(mapping, process->mappings.list) {
        if (now < mapping->withheld_until)
            process->space_good_for = LESSER(process->space_good_for, mapping->withheld_until);
        else if (mapping->file || !is_starting(process))
            mapping->was_published = true;
    }
}

void prepare_publish(struct supervisor *supervisor, struct process *process, u64 time)
{
    if (process->retired || !process->has_all_mappings || !supervisor->store)
        return;
    if (time > process->space_good_for || !store_space_is_fresh(supervisor->store, process->space))
        put_space(supervisor->store, process, time);
    store_bind(supervisor->store, &process->identity, process->space);
    if (process->verdict.is_off && !supervisor->any_off) {
        supervisor->any_off = true;
        supervisor_set_pace(supervisor);
    }
}

static void finish(struct preparation *preparation)
{
    struct supervisor *supervisor = preparation->supervisor;
    struct process *process = preparation->process;
    if (!process->layout && !process->attach_again_at)
        close_fd(&process->memory);
    prepare_publish(supervisor, process, clock_now());
    samples_release(process, process->prepared ? UINT64_MAX : preparation->covers_until);

    process->preparing = false;
    DL_DELETE(supervisor->preparations, preparation);
    ARRAY_FREE(preparation->inspected);
    free(preparation);
    if (process->waiting)
        prepare_process(supervisor, process);
    process_release(process);
}

static void log_refusal(struct preparation *preparation, const char *remark)
{
    if (!preparation->supervisor->sampler) {
        free(preparation->process->refusal);
        preparation->process->refusal = duplicate_text(remark);
        return;
    }
    struct interner *logged = &preparation->supervisor->refusals_logged;
    AUTO_FREE char *text = format_text("%s, but gets only native frames: %s",
                                       runtime_facts[preparation->runtime].title, remark);
    if (interner_count(logged) < REFUSALS_LOGGED_MAX &&
        interner_add(logged, text, strlen(text))->value++ == 0)
        log_info("process %u runs %s", preparation->process->identity.pid, text);
}

static bool is_worth_asking_again(const struct process *process, int result)
{
    return result == -EAGAIN ||
           (result == -EINPROGRESS && process->attach_doubts < ATTACH_DOUBTS_MAX);
}

static void on_attached(struct request *request, struct message *reply)
{
    struct preparation *preparation = CONTAINER_OF(request, struct preparation, request);
    struct process *process = preparation->process;
    AUTO_FREE struct layout *layout = NEW(struct layout);
    struct attachment *attachment = &layout->attachment;
    PART_TAKE(reply, *attachment);
    attachment->remark[sizeof(attachment->remark) - 1] = '\0';
    bool is_sound = !reply->malformed && attachment->layout_size <= sizeof(attachment->layout) &&
                    attachment->eval_loop_count <= EVAL_LOOPS_MAX;

    u64 was_due_at = process->attach_again_at;
    process->attach_again_at = 0;
    if (is_sound && reply->result == 0) {
        log_debug("process %u runs %s %s", process->identity.pid,
                  runtime_facts[preparation->runtime].title, attachment->remark);
        layout->references = 1;
        layout->scope = ++preparation->supervisor->last_scope;
        layout->runtime = preparation->runtime;
        process->layout = STEAL(layout);
    } else if (is_sound
                   ? is_worth_asking_again(process, reply->result)
                   : process->helper_crashes < CRASHES_MAX && preparation->supervisor->sampler) {
        u32 doublings = LESSER(process->attach_attempts, reply->result == -EINPROGRESS
                                                             ? ATTACH_DOUBT_DOUBLINGS_MAX
                                                             : ATTACH_DOUBLINGS_MAX);
        bool was_early = clock_now() < was_due_at;
        process->attach_again_at =
            was_early ? was_due_at : clock_now() + (ATTACH_DELAY_FIRST << doublings);
        process->attach_attempts += !was_early;
        process->attach_doubts += !was_early && reply->result == -EINPROGRESS;
        if (prepare_awaits_layout(process) &&
            samples_last_waiting(process) > preparation->covers_until)
            process->prepared = false;
    } else {
        process->runtime_refused = true;
        if (!process->retired)
            log_refusal(preparation, is_sound ? attachment->remark : "its helper failed");
    }
    if (!was_due_at || !process->attach_again_at ||
        process->attach_attempts == ATTACH_IMPATIENT_ATTEMPTS)
        process->space_good_for = 0;
    finish(preparation);
}

static void attach(struct preparation *preparation)
{
    struct process *process = preparation->process;
    const struct binary *binary = process_runtime_binary(process);
    verdict_renew(preparation->supervisor, process);
    preparation->runtime = binary ? (enum runtime_id)binary->runtime : RUNTIME_native;
    if (binary && preparation->memory_is_denied && !process->verdict.is_off)
        log_refusal(preparation, "its memory cannot be opened; run as its user, or with "
                                 "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
    if (!binary || process->verdict.is_off || process->layout || process->runtime_refused ||
        process->memory < 0) {
        process->attach_again_at = 0;
        finish(preparation);
        return;
    }
    struct request *request = &preparation->request;
    *request = (struct request){.type = REQUEST_ATTACH, .done = on_attached};
    request_put_target(request, process, true, nullptr);
    request->fd = process->memory;
    PART_PUT(&request->body, binary->id);
    helpers_submit(preparation->runtime, request);
}

static void on_inspected(struct request *request, struct message *reply)
{
    struct preparation *preparation = CONTAINER_OF(request, struct preparation, request);
    size_t count;
    const s32 *runtimes = part_take(reply, sizeof(*runtimes), &count);
    for (size_t i = 0; i < preparation->inspected.count; i++) {
        struct binary *binary = binary_by_id(preparation->inspected.items[i]);
        s32 runtime = i < count && runtimes[i] < RUNTIME_COUNT ? runtimes[i] : RUNTIME_native;
        /* JITs map their code from files too. */
        binary->runtime = runtime == -ENOEXEC ? RUNTIME_NOT_ELF : GREATER(runtime, RUNTIME_native);
        if (reply->result == -EPIPE && ++binary->failed_inspections < CRASHES_MAX) {
            binary->runtime = RUNTIME_NOT_INSPECTED;
            preparation->process->prepared = false;
        } else if (runtime == -ETIMEDOUT) {
            binary->runtime = RUNTIME_NOT_INSPECTED;
            probe_again_later(preparation->process);
        }
        binary_release(binary);
    }
    preparation->process->space_good_for = 0;
    attach(preparation);
}

static void inspect(struct preparation *preparation)
{
    const struct binary *last = nullptr;
    ARRAY_FOREACH(mapping, preparation->process->mappings.list) {
        struct binary *binary = mapping_binary(mapping);
        if (binary && binary != last && binary->runtime == RUNTIME_NOT_INSPECTED) {
            last = binary_hold(binary);
            ARRAY_PUSH(preparation->inspected, binary->id);
        }
    }
    if (!last) {
        attach(preparation);
        return;
    }
    struct request *request = &preparation->request;
    *request = (struct request){.type = REQUEST_INSPECT, .fd = -1, .done = on_inspected};
    PART_PUT_ARRAY(&request->body, preparation->inspected.items, preparation->inspected.count);
    helpers_submit(RUNTIME_native, request);
}

static void run_probe(struct job *job)
{
    probe_run(&CONTAINER_OF(job, struct probing, job)->probe);
}

static void on_probed(struct job *job)
{
    AUTO_FREE struct probing *probing = CONTAINER_OF(job, struct probing, job);
    struct preparation *preparation = probing->preparation;
    if (!preparation) {
        probe_discard(&probing->probe);
        return;
    }
    struct process *process = preparation->process;
    supervisor_drain(preparation->supervisor);
    if (!probing->probe.found_process && !process->retired)
        processes_on_exit(&preparation->supervisor->processes, process->identity.pid, clock_now());
    preparation->memory_is_denied = probing->probe.memory == -EACCES;
    probe_apply(&probing->probe, process);
    inspect(preparation);
}

static void start_probe(struct preparation *preparation);

/* The next probe keeps away from where this one is stuck. */
static void probe_anew(struct job *job)
{
    struct probing *probing = CONTAINER_OF(job, struct probing, job);
    struct preparation *preparation = STEAL(probing->preparation);
    static bool is_logged;
    if (!is_logged || log_threshold >= LOG_LEVEL_DEBUG)
        log_info(
            "a file system of process %u does not answer; its files get no names until it does",
            preparation->process->identity.pid);
    is_logged = true;
    probing->probe.skips_files = true;
    preparation->overdue_probes++;
    start_probe(preparation);
}

static void start_probe(struct preparation *preparation)
{
    AUTO_FREE struct probing *probing = NEW(struct probing);
    if (!probe_plan(&probing->probe, preparation->process)) {
        inspect(preparation);
        return;
    }
    bool is_last = preparation->overdue_probes == OVERDUE_PROBES_MAX;
    probing->probe.skips_files = is_last;
    probing->preparation = preparation;
    probing->job = (struct job){
        .run = run_probe, .done = on_probed, .give_up = is_last ? nullptr : probe_anew};
    workers_submit(&STEAL(probing)->job);
}

void prepare_process(struct supervisor *supervisor, struct process *process)
{
    if (process->preparing)
        return;
    struct preparation *preparation = NEW(struct preparation);
    preparation->supervisor = supervisor;
    preparation->process = process_hold(process);
    preparation->covers_until = samples_last_waiting(process);
    DL_APPEND(supervisor->preparations, preparation);

    /* A file that is mapped during the pass clears `prepared` again. */
    process->preparing = true;
    process->prepared = true;
    start_probe(preparation);
}

void prepare_abandon_all(struct supervisor *supervisor)
{
    struct preparation *preparation;
    DL_FOREACH(supervisor->preparations, preparation)
        samples_release(preparation->process, UINT64_MAX);
}
