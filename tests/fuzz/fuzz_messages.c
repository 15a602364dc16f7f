/*
 * Whatever helpers send, the supervisor counts each sample once and finishes its window. It runs
 * here on made-up samples of this process. Each request gets a sound reply, and the plan's damage.
 */
#include <sys/mman.h>
#include <sys/socket.h>

#include "bpf/store.h"
#include "native/base/clock.h"
#include "native/module.h"
#include "orchestrator/outputs/formats.h"
#include "orchestrator/processes/binary.h"
#include "orchestrator/profile/combine.h"
#include "orchestrator/samplers/hot_blocks.h"
#include "orchestrator/supervision/helpers.h"
#include "orchestrator/supervision/questions.h"
#include "orchestrator/supervision/supervisor.h"
#include "orchestrator/supervision/worker.h"
#include "runtimes/attachment.h"
#include "tests/fuzz/damage.h"

#define SAMPLES 4
#define WEIGHT MILLISECOND
#define GENERATED_CODE 0x10000
#define HOW_RESULT 0x1c /* bits of a damage's `how`: if all are set */
#define HOW_CUT 0xe0

enum option {
    OPTION_WHOLE_WALKS = 1,
    OPTION_HUGE = 0x1e, /* if all are set */
};

static struct channel supervisor_end, helper_end;
static struct sampler sampler;
static struct sampler_listener *listener;
static struct hot_blocks *hot_blocks;
static struct request *requests;
static struct job *jobs;
static struct plan plan;
static u64 state;
static u64 weight_taken;

static u64 below(u64 limit)
{
    return fuzz_any(&state) % limit;
}

static int set_period(UNUSED struct sampler *self, UNUSED u64 period)
{
    return 0;
}

static void do_nothing(UNUSED struct sampler *self)
{
}

static u64 none_lost(UNUSED const struct sampler *self)
{
    return 0;
}

static void learn(UNUSED struct sampler *self, const struct sampled_thread *thread,
                  const struct walk_needs *needs)
{
    hot_blocks_learn(hot_blocks, thread, needs);
}

WRAP(int, sampler_open, UNUSED const struct sampling *sampling, struct sampler_listener *given,
     struct sampler **ret)
{
    static struct sampler_kind kind = {
        .name = "made up",
        .free = do_nothing,
        .set_period = set_period,
        .drain = do_nothing,
        .lost = none_lost,
    };
    kind.learn = plan.options & OPTION_WHOLE_WALKS ? learn : nullptr;
    sampler.kind = &kind;
    listener = given;
    *ret = &sampler;
    return 0;
}

WRAP(void, helpers_submit, UNUSED enum runtime_id runtime, struct request *request)
{
    DL_APPEND(requests, request);
}

WRAP(void, workers_submit, struct job *job)
{
    DL_APPEND(jobs, job);
}

WRAP(int, jit_file_open_perf_map, UNUSED const struct process_identity *process)
{
    return fuzz_file((struct span){});
}

/* A damaged question must open nothing. */
WRAP(int, safe_open_in_root, UNUSED int root, UNUSED const char *path)
{
    return -ENOENT;
}

/* It would outlive the run. */
WRAP(struct binary *, binary_vdso, void)
{
    return nullptr;
}

static void put_walked_frames(struct buffer *body, size_t count)
{
    const u64 addresses[] = {(u64)fuzz_one, (u64)elf_version, GENERATED_CODE, 1};
    CLEANUP(buffer_done) struct buffer frames = {};
    for (size_t i = 0; i < count; i++) {
        struct raw_frame frame = {.key = below(4), .extra = 16 * i, .kind = below(2) * below(3)};
        frame.address = frame.kind == RAW_NATIVE ? addresses[below(LENGTH(addresses))] + below(2)
                                                 : below(2) * below(16 * count);
        buffer_append(&frames, &frame, sizeof(frame));
    }
    part_put(body, frames.items, frames.count);
}

static void put_walk(struct buffer *body, enum message_type type)
{
    size_t count = below((plan.options & OPTION_HUGE) == OPTION_HUGE ? 2 * WALK_FRAMES_MAX : 16);
    struct whole_walk_result result = {
        .stack_status = below(2) ? WALK_WHOLE : WALK_NO_RULE,
        .heap_status = below(2) ? WALK_WHOLE : WALK_TOO_DEEP,
        .heap_trust = (u32)below(3),
        .heap_count = (u32)below(count + 1),
        .needs.block_count = 2,
    };
    part_put(body, &result, type == REQUEST_WALK ? sizeof(u32) : sizeof(result));
    put_walked_frames(body, count);
    static const union unwind_rule rules[CHUNK_BYTES + 1];
    struct chunk_id id = {binaries_first()->id, (u32)below(4)};
    PART_PUT(body, id);
    PART_PUT_ARRAY(body, rules, below(8) ? 2 : CHUNK_BYTES + below(2));
}

static void put_reply(struct buffer *body, enum message_type type)
{
    const s32 found[] = {RUNTIME_python, RUNTIME_native, -ENOEXEC, RUNTIME_native};
    const struct attachment attachment = {
        .layout_size = 64,
        .eval_loop_count = 1,
        .eval_loops = {{(u64)fuzz_one, (u64)fuzz_one + 2}},
        .groups_start_early = (u32)below(2),
    };
    if (type == REQUEST_INSPECT) {
        PART_PUT(body, found);
    } else if (type == REQUEST_ATTACH) {
        PART_PUT(body, attachment);
    } else if (type == REQUEST_WALK || type == REQUEST_WHOLE_WALK) {
        put_walk(body, type);
    } else {
        struct frame frame = {.name = "f", .file = "a.c", .kind = FRAME_NATIVE, .inlined = true};
        for (u64 i = below(8) ? 3 : FRAME_INLINED_MAX + 2; i-- > 0;)
            part_put_frame(body, i == 0, &frame);
    }
}

/* Each damage's place is a type of message, and it strikes at all of that type. */
static int send_damaged(enum message_type type, enum message_type place, struct buffer *body,
                        struct message *ret)
{
    int result = 0;
    for (const struct damage *damage = plan.damages; damage < plan.damages + plan.count; damage++) {
        if (damage->place % MESSAGE_RESULT != place || body->count == 0)
            continue;
        struct patch patch = damage_patch(damage, (struct span){body->items, body->count});
        if ((damage->how & HOW_RESULT) == HOW_RESULT)
            result = (int)damage->value;
        else if ((damage->how & HOW_CUT) == HOW_CUT)
            body->count = patch.offset;
        else
            memcpy(body->items + patch.offset, &patch.bytes, patch.size);
    }
    REQUIRE(channel_send(&helper_end, type, result, body, -1) == 0);
    return channel_receive(&supervisor_end, ret);
}

static void run_jobs(void)
{
    for (struct job *job; (job = jobs);) {
        DL_DELETE(jobs, job);
        job->run(job);
        job->done(job);
    }
}

static void ask(enum message_type type)
{
    CLEANUP(buffer_done) struct buffer body = {};
    CLEANUP(message_done) struct message question = {.fd = -1}, answer = {.fd = -1};
    struct question *pending = nullptr;
    u32 root = (u32)below(3);
    PART_PUT(&body, binaries_first()->id);
    PART_PUT(&body, root);
    part_put_text(&body, "0123abcd");
    REQUIRE(send_damaged(type, type, &body, &question) == 0);
    if (question_answer(&supervisor_end, &question, &pending) < 0)
        return;
    run_jobs();
    REQUIRE(!pending && channel_receive(&helper_end, &answer) == 0);
}

static void serve_all(void)
{
    run_jobs();
    for (struct request *request; (request = requests); run_jobs()) {
        CLEANUP(buffer_done) struct buffer body = {};
        CLEANUP(message_done) struct message reply = {.fd = -1};
        DL_DELETE(requests, request);
        buffer_done(&request->body);
        if (request->type == REQUEST_NAME_NATIVE)
            ask(below(2) ? QUESTION_MODULE : QUESTION_DEBUG_FILE);
        put_reply(&body, request->type);
        REQUIRE(send_damaged(MESSAGE_RESULT, request->type, &body, &reply) == 0);
        request->done(request, &reply);
    }
}

static void take_sample(void)
{
    struct {
        struct sample_record sample;
        u64 kernel_frame;
    } record = {
        .sample = {.header.time = clock_now(), .weight = WEIGHT, .kernel_count = 1},
        .kernel_frame = -PAGE_BYTES,
    };
    record.sample.thread.process.pid = record.sample.thread.tid = (u32)getpid();
    record.sample.stack_status = WALK_DEFERRED;
    const struct capture capture = {
        .sample = &record.sample,
        .cursor = &(struct walk_cursor){},
        .memory = &(struct buffer){},
    };
    listener->handle(listener, &capture);
}

static void take_profile(UNUSED struct profile_listener *self, struct profile *profile)
{
    weight_taken += profile_weight(profile);
    folded_write(profile, fuzz_nowhere);
    profile_free(profile);
}

void fuzz_prepare(void)
{
    int sockets[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, sockets) == 0);
    supervisor_end = (struct channel){sockets[0], fuzz_file((struct span){})};
    helper_end = (struct channel){sockets[1], supervisor_end.body};
    hot_blocks = hot_blocks_new();
    sampler.store = mmap(nullptr, sizeof(struct store), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mmap((void *)GENERATED_CODE, PAGE_BYTES, PROT_READ | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != MAP_FAILED);
}

static void profile_one_window(void)
{
    const struct sampling sampling = {
        .selection = &(struct selection){}, .frequency = 99, .on_cpu = true};
    struct profile_listener taker = {.take = take_profile};
    AUTO(supervisor) *supervisor = nullptr;
    REQUIRE(supervisor_start(&sampling, &taker, &supervisor) == 0);
    for (size_t i = 0; i < SAMPLES; i++) {
        take_sample();
        serve_all();
    }
    supervisor_close_window(supervisor);
    serve_all();
    REQUIRE(supervisor_counts(supervisor).samples == SAMPLES && weight_taken == SAMPLES * WEIGHT);

    /* What is kept of a JIT goes only after its process and its last question. */
    listener->events->handle(listener->events, &(struct process_event){.type = EVENT_LOST});
    for (int i = 0; i < 2; i++) {
        supervisor_close_window(supervisor);
        serve_all();
    }
}

void fuzz_one(struct span input)
{
    plan = plan_of(input);
    state = plan.spot + 1;
    weight_taken = 0;
    profile_one_window();
    for (struct binary *binary; (binary = binaries_first()); binary_close(binary))
        REQUIRE(binary->references == 0);
    REQUIRE(madvise(sampler.store, sizeof(struct store), MADV_DONTNEED) == 0);
}
