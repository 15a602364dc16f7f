/*
 * Whatever a process's memory holds, and however it changes between two reads, its helper works out
 * a layout, walks a sample and names the frames with replies that the supervisor accepts.
 */
#include "runtimes/helper/requests.h"
#include "runtimes/helper/whole_walk.h"
#include "tests/fuzz/playback.h"

/* Outer frames are the same in most samples, and Node's lie in long scripts. */
#define FRAMES_NAMED 6

struct exchange {
    struct message request, reply;
    int result;
};

static struct buffer *files;
static struct recording *recordings;
static size_t recording_count;

static void exchange_done(struct exchange *exchange)
{
    buffer_done(&exchange->request.body);
    buffer_done(&exchange->reply.body);
}

static void serve(int (*handle)(struct request_context *), enum runtime_id runtime,
                  const struct target *target, struct exchange *exchange)
{
    static struct user_walk walk;
    struct request_context context = {
        .runtime_id = runtime,
        .runtime = runtimes[runtime],
        .request = &exchange->request,
        .reply = &exchange->reply.body,
        .target = *target,
        .walk = &walk,
    };
    user_walk_begin(&walk, &context.target.memory, target->layout);
    exchange->result = handle(&context);
}

static bool attach(const struct recording *recording, struct attachment *ret)
{
    static const u64 no_layout[WALK_LAYOUT_BYTES / WORD_BYTES];
    CLEANUP(exchange_done) struct exchange exchange = {};
    struct target target = recording->attached.target;
    target.layout = no_layout;
    PART_PUT(&exchange.request.body, recording->binary);
    serve(handle_attach, recording->runtime, &target, &exchange);
    PART_TAKE(&exchange.reply, *ret);
    REQUIRE(!exchange.reply.malformed && ret->eval_loop_count <= EVAL_LOOPS_MAX);
    REQUIRE(exchange.result == -EAGAIN || ret->remark[0]);
    return exchange.result == 0;
}

/* Appends the runtime's frames to `found`. */
static void walk(const struct moment *sample, const struct plan *plan, const void *layout,
                 struct buffer *found)
{
    CLEANUP(exchange_done) struct exchange exchange = {};
    struct target target = sample->target;
    target.layout = layout;
    struct walk_cursor cursor = sample->cursor;
    playback_damage(&cursor.pc, sizeof(cursor.pc));
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        playback_damage(&cursor.registers[i], WORD_BYTES);
    playback_damage(&cursor.thread_pointer, WORD_BYTES);
    struct snapshot_facts facts = {.time = has(plan, OPTION_FRESH) ? INT64_MAX : 0};
    PART_PUT(&exchange.request.body, cursor);
    PART_PUT(&exchange.request.body, facts);

    bool is_deferred = has(plan, OPTION_DEFERRED);
    serve(is_deferred ? handle_walk : handle_whole_walk, sample->recording->runtime, &target,
          &exchange);
    struct whole_walk_result result = {};
    size_t count;
    part_take_value(&exchange.reply, &result, is_deferred ? sizeof(u32) : sizeof(result));
    const struct raw_frame *frames = part_take(&exchange.reply, sizeof(*frames), &count);
    REQUIRE(exchange.result == 0 && !exchange.reply.malformed);
    REQUIRE(result.stack_status < WALK_STATUS_COUNT && result.heap_status < WALK_STATUS_COUNT);
    REQUIRE(result.heap_count <= count && result.heap_count <= WALK_HEAP_FRAMES_MAX);
    for (size_t i = 0; i < count; i++)
        if (frames[i].kind == RAW_RUNTIME)
            buffer_append(found, &frames[i], sizeof(*frames));
}

/* Returns how many names there were. */
static size_t name(enum runtime_id runtime, const void *layout, const struct buffer *frames)
{
    CLEANUP(exchange_done) struct exchange exchange = {};
    const u64 scope = 1;
    PART_PUT(&exchange.request.body, scope);
    part_put(&exchange.request.body, frames->items, frames->count);
    serve(handle_name_runtime, runtime,
          &(struct target){.memory.fd = PLAYBACK_MEMORY, .layout = layout}, &exchange);
    size_t count = 0, index;
    for (struct frame frame; part_take_frame(&exchange.reply, &index, &frame); count++)
        REQUIRE(index < frames->count / sizeof(struct raw_frame));
    REQUIRE(exchange.result == 0 && !exchange.reply.malformed);
    return count;
}

static size_t walk_and_name(const struct moment *sample, const struct plan *plan,
                            const struct attachment *attachment, u32 ret_reads[PHASE_COUNT])
{
    AUTO_FREE void *layout = duplicate(attachment->layout, sizeof(attachment->layout));
    CLEANUP(buffer_done) struct buffer frames = {};
    const u32 *reads = playback_enter(sample, PHASE_WALK);
    walk(sample, plan, layout, &frames);
    ret_reads[PHASE_WALK] = *reads;
    if (!has(plan, OPTION_NAME_ALL))
        frames.count = LESSER(frames.count, FRAMES_NAMED * sizeof(struct raw_frame));
    reads = playback_enter(sample, PHASE_NAME);
    size_t names = name(sample->recording->runtime, layout, &frames);
    ret_reads[PHASE_NAME] = *reads;
    return names;
}

/* Counts the reads of a sound run, and fails if that does not get as far as names. */
static void rehearse(struct recording *recording)
{
    static const struct plan sound;
    for (int round = 0; round < 2; round++) { /* the first reads more, to make indexes */
        playback_begin(&sound);
        const u32 *reads = playback_enter(&recording->attached, PHASE_ATTACH);
        REQUIRE(attach(recording, &recording->attachment));
        recording->attached.sound_reads[PHASE_ATTACH] = *reads;
        playback_end();
    }
    size_t named = 0;
    ARRAY_FOREACH(sample, recording->samples) {
        playback_begin(&sound);
        named += walk_and_name(sample, &sound, &recording->attachment, sample->sound_reads) > 0;
        playback_end();
    }
    (void)fprintf(stderr, "%s %s: %zu samples, %zu with names\n",
                  runtime_facts[recording->runtime].title, recording->attachment.remark,
                  recording->samples.count, named);
    REQUIRE(named > 0);
}

void fuzz_prepare(void)
{
    recording_count = fuzz_load_seeds(&files);
    recordings = allocate(recording_count * sizeof(*recordings));
    for (size_t i = 0; i < recording_count; i++) {
        playback_load(files[i], &recordings[i]);
        rehearse(&recordings[i]);
    }
}

void fuzz_one(struct span input)
{
    struct plan plan = plan_of(input);
    const struct recording *recording = &recordings[plan.seed % recording_count];
    struct attachment attachment = recording->attachment;
    playback_begin(&plan);
    if (has(&plan, OPTION_ATTACH))
        (void)playback_enter(&recording->attached, PHASE_ATTACH);
    if (!has(&plan, OPTION_ATTACH) || attach(recording, &attachment))
        (void)walk_and_name(&recording->samples.items[plan.spot % recording->samples.count], &plan,
                            &attachment, (u32[PHASE_COUNT]){});
    playback_end();
}
