/*
 * Has helpers name new locations. A runtime's function may be freed at any moment, so it is asked
 * for at once; a new place in a known one can wait for the next tick. Native and kernel addresses
 * wait longer, and are named in one pass over each symbol table.
 *
 * A pass over DWARF costs by the binary's size, however few the addresses. So after the first, such
 * passes are spaced out by their cost. Between them, new addresses get their function's name at
 * once, and their lines and inlined calls with the next. Addresses whose debug file is still being
 * downloaded are named twice in the same way.
 */
#include <fcntl.h>

#include "native/symbols.h"
#include "orchestrator/debuginfod/debuginfod.h"
#include "orchestrator/profile/gaps.h"
#include "orchestrator/samplers/store_writer.h"
#include "orchestrator/supervision/reaches.h"
#include "orchestrator/supervision/state.h"

/* A function that could not be read may be in a later sample, or in another process. */
#define RUNTIME_ATTEMPTS_MAX 8
/* One binary's DWARF may take this part of the time. */
#define DWARF_TIME_PARTS 10000
#define DWARF_PAUSE_MAX (3600 * SECOND)
/* Without a debug file, with it, and with the one that dwz split from that. */
#define NATIVE_ROUNDS_MAX 3

struct naming {
    struct request request;
    struct supervisor *supervisor;
    struct catalog *catalog;
    u32 window;
    ARRAY(u32) locations;
    struct binary *binary;
    u32 may_read_dwarf;
    bool is_rough;
    u32 rounds; /* of asking */
    struct download_waiter waiter;
};

struct runtime_naming {
    struct naming naming;
    struct process *process;
    ARRAY(struct raw_frame) frames;
};

static void naming_begin(struct naming *naming, struct supervisor *supervisor)
{
    naming->supervisor = supervisor;
    naming->catalog = supervisor->catalog;
    naming->window = windows_await_names(supervisor);
}

static void naming_end(struct naming *naming)
{
    ARRAY_FREE(naming->locations);
    windows_got_names(naming->supervisor, naming->window);
}

/* Takes the frames in a reply, and gives `stand_in` to the locations that got none. */
static void take_names(struct naming *naming, struct message *reply, struct frame stand_in)
{
    struct catalog *catalog = naming->catalog;
    struct frame frame;
    struct binary *binary = catalog == naming->supervisor->catalog ? naming->binary : nullptr;
    for (size_t index; part_take_frame(reply, &index, &frame) && index < naming->locations.count;) {
        catalog_name(catalog, naming->locations.items[index], &frame);
        if (binary)
            reaches_note(binary, catalog, naming->locations.items[index], &frame);
    }
    if (binary)
        reaches_sort(binary);
    ARRAY_FOREACH(number, naming->locations) {
        catalog_location(catalog, *number)->asked = false;
        catalog_name_for_now(catalog, *number, &stand_in);
    }
}

static bool wants_first_name(struct location *location)
{
    bool wants = location->frame_count == 0 && !location->asked;
    location->asked |= wants;
    return wants;
}

struct location_sink {
    struct frame_sink sink;
    struct catalog *catalog;
    u32 number;
};

static void name_location(struct frame_sink *sink, UNUSED size_t index, const struct frame *frame)
{
    const struct location_sink *to = CONTAINER_OF(sink, struct location_sink, sink);
    catalog_name(to->catalog, to->number, frame);
}

u32 naming_kernel(struct supervisor *supervisor, u64 address)
{
    struct location_key key = {.kind = LOCATION_KERNEL, .key = address};
    u32 number = catalog_locate(supervisor->catalog, &key);
    if (!wants_first_name(catalog_location(supervisor->catalog, number)))
        return number;
    struct sampler *sampler = supervisor->sampler;
    const char *printed =
        sampler->kind->kernel_symbol ? sampler->kind->kernel_symbol(sampler, address) : nullptr;
    struct location_sink sink = {{name_location}, supervisor->catalog, number};
    if (printed)
        symbols_name_printed(printed, &sink.sink);
    else
        ARRAY_PUSH(supervisor->unnamed_kernel, number);
    return number;
}

u32 naming_native(struct supervisor *supervisor, struct binary *binary, u64 file_offset)
{
    struct location_key key = {.kind = LOCATION_NATIVE, .scope = binary->id, .key = file_offset};
    u32 number = catalog_locate(supervisor->catalog, &key);
    if (wants_first_name(catalog_location(supervisor->catalog, number)))
        ARRAY_PUSH(binary->unnamed, number);
    return number;
}

static int compare_addresses(const void *a, const void *b, void *catalog)
{
    return COMPARE(catalog_key(catalog, *(const u32 *)a)->key,
                   catalog_key(catalog, *(const u32 *)b)->key);
}

static void plan_next_pass(struct naming *naming, int microseconds)
{
    struct binary *binary = naming->binary;
    if (microseconds > 0)
        binary->dwarf_again_at =
            clock_now() +
            LESSER((u64)microseconds * MICROSECOND * DWARF_TIME_PARTS, DWARF_PAUSE_MAX);
    binary->download = binary->wanted_download;
    binary->wanted_download = 0;
    bool may_work_later = microseconds == -ETIMEDOUT ||
                          (microseconds == -EPIPE && binary->helper_crashes < CRASHES_MAX);
    naming->is_rough = !naming->may_read_dwarf || binary->download || may_work_later;
    if (naming->is_rough)
        ARRAY_FOREACH(number, naming->locations)
            catalog_location(naming->catalog, *number)->stand_in = true;
}

static void end_addresses(struct naming *naming)
{
    if (naming->is_rough && naming->catalog == naming->supervisor->catalog)
        ARRAY_FOREACH(number, naming->locations)
            ARRAY_PUSH(naming->binary->rough, *number);
    binary_release(naming->binary);
    naming_end(naming);
    free(naming);
}

static void on_addresses_named(struct request *request, struct message *reply)
{
    struct naming *naming = CONTAINER_OF(request, struct naming, request);
    char name[FRAME_TEXT_MAX];
    take_names(naming, reply,
               naming->binary ? gap_unreadable_file(naming->binary->path, name)
                              : gap_unnamed(FRAME_KERNEL));
    close_fd(&request->fd);
    if (naming->binary)
        plan_next_pass(naming, reply->result);
    if (naming->binary && naming->binary->download)
        debuginfod_await(naming->binary->download, &naming->waiter);
    else
        end_addresses(naming);
}

static void submit_addresses(struct naming *naming)
{
    struct request *request = &naming->request;
    struct binary *binary = naming->binary;
    *request = (struct request){.type = REQUEST_NAME_NATIVE, .fd = -1, .done = on_addresses_named};
    if (binary) {
        request->crashes = &binary->helper_crashes;
        PART_PUT(&request->body, binary->id);
        PART_PUT(&request->body, naming->may_read_dwarf);
    } else {
        request->type = REQUEST_NAME_KERNEL;
        request->fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    }

    size_t count = naming->locations.count;
    AUTO_FREE u64 *addresses = allocate(count * sizeof(*addresses));
    for (size_t i = 0; i < count; i++)
        addresses[i] = catalog_key(naming->catalog, naming->locations.items[i])->key;
    PART_PUT_ARRAY(&request->body, addresses, count);
    naming->rounds++;
    helpers_submit(RUNTIME_native, request);
}

static void on_download_ended(struct download_waiter *waiter, bool has_come)
{
    struct naming *naming = CONTAINER_OF(waiter, struct naming, waiter);
    if (has_come && naming->rounds < NATIVE_ROUNDS_MAX)
        submit_addresses(naming);
    else
        end_addresses(naming);
}

static bool may_read_dwarf(const struct supervisor *supervisor, const struct binary *binary)
{
    return clock_now() >= binary->dwarf_again_at || supervisor->open.number == 0;
}

/* Takes `numbers`. `binary` is NULL for the kernel. */
static void ask_for_addresses(struct supervisor *supervisor, struct binary *binary, u32 *numbers,
                              size_t count)
{
    struct naming *naming = NEW(struct naming);
    naming_begin(naming, supervisor);
    qsort_r(numbers, count, sizeof(*numbers), compare_addresses, supervisor->catalog);
    naming->locations.items = numbers;
    naming->locations.count = count;
    naming->waiter.wake = on_download_ended;
    if (binary) {
        naming->binary = binary_hold(binary);
        naming->may_read_dwarf = may_read_dwarf(supervisor, binary);
    }
    submit_addresses(naming);
}

static void name_within_reaches(struct catalog *catalog, struct binary *binary)
{
    size_t kept = 0;
    ARRAY_FOREACH(number, binary->unnamed) {
        if (!reaches_name(binary, catalog, *number)) {
            binary->unnamed.items[kept++] = *number;
            continue;
        }
        struct location *location = catalog_location(catalog, *number);
        location->asked = false;
        location->stand_in = binary->dwarf_again_at != 0;
        if (location->stand_in)
            ARRAY_PUSH(binary->rough, *number);
    }
    binary->unnamed.count = kept;
}

void naming_ask_native(struct supervisor *supervisor, struct binary *binary)
{
    if (!binary->download && !(binary->dwarf_again_at && may_read_dwarf(supervisor, binary)))
        name_within_reaches(supervisor->catalog, binary);
    if (binary->rough.count > 0 && clock_now() >= binary->dwarf_again_at &&
        !debuginfod_is_pending(binary->download)) {
        ARRAY_FOREACH(number, binary->rough)
            ARRAY_PUSH(binary->unnamed, *number);
        ARRAY_FREE(binary->rough);
    }
    if (binary->unnamed.count > 0)
        ask_for_addresses(supervisor, binary, STEAL(binary->unnamed.items), binary->unnamed.count);
    ARRAY_FREE(binary->unnamed);
}

void naming_ask_kernel(struct supervisor *supervisor)
{
    if (supervisor->unnamed_kernel.count > 0)
        ask_for_addresses(supervisor, nullptr, STEAL(supervisor->unnamed_kernel.items),
                          supervisor->unnamed_kernel.count);
    ARRAY_FREE(supervisor->unnamed_kernel);
}

static bool is_settled(const struct location *location)
{
    return location->frame_count > 0 &&
           (!location->stand_in || location->attempts >= RUNTIME_ATTEMPTS_MAX);
}

u32 naming_runtime(struct supervisor *supervisor, const struct walked_sample *walked,
                   const struct raw_frame *frame, struct runtime_naming **batch)
{
    struct location_key key = {
        .kind = LOCATION_RUNTIME,
        .scope = walked->process->layout->scope,
        .key = frame->key,
        .position = frame->position,
        .type = frame->type,
    };
    u32 number = catalog_locate(supervisor->catalog, &key);
    struct location *location = catalog_location(supervisor->catalog, number);
    if (is_settled(location)) {
        if (walked->capture.sample->wants_names)
            store_mark_named(supervisor->store, key.scope, key.key);
    } else if (!location->asked) {
        if (!*batch) {
            *batch = NEW(struct runtime_naming);
            naming_begin(&(*batch)->naming, supervisor);
        }
        location->asked = true;
        location->attempts++;
        ARRAY_PUSH((*batch)->naming.locations, number);
        ARRAY_PUSH((*batch)->frames, *frame);
    }
    return number;
}

static void on_runtime_named(struct request *request, struct message *reply)
{
    AUTO_FREE struct runtime_naming *batch =
        CONTAINER_OF(request, struct runtime_naming, naming.request);
    struct supervisor *supervisor = batch->naming.supervisor;
    const struct layout *layout = batch->process->layout;
    take_names(&batch->naming, reply, gap_unnamed(runtime_facts[layout->runtime].kind));
    ARRAY_FOREACH(number, batch->naming.locations)
        if (is_settled(catalog_location(batch->naming.catalog, *number)))
            store_mark_named(supervisor->store, layout->scope,
                             catalog_key(batch->naming.catalog, *number)->key);
    process_release(batch->process);
    naming_end(&batch->naming);
}

/* `copies` may be NULL. */
static void submit_runtime(struct runtime_naming *batch, const struct buffer *copies)
{
    const struct layout *layout = batch->process->layout;
    struct request *request = &batch->naming.request;
    u64 scope = layout->scope;
    *request = (struct request){.type = REQUEST_NAME_RUNTIME, .done = on_runtime_named};
    request_put_target(request, batch->process, false, copies);
    PART_PUT(&request->body, scope);
    PART_PUT_ARRAY(&request->body, batch->frames.items, batch->frames.count);
    ARRAY_FREE(batch->frames);
    helpers_submit(layout->runtime, request);
}

static void join(struct runtime_naming *earlier, struct runtime_naming *batch)
{
    for (size_t i = 0; i < batch->frames.count; i++) {
        ARRAY_PUSH(earlier->naming.locations, batch->naming.locations.items[i]);
        ARRAY_PUSH(earlier->frames, batch->frames.items[i]);
    }
    ARRAY_FREE(batch->frames);
    naming_end(&batch->naming);
    free(batch);
}

void naming_ask_runtime(struct runtime_naming *batch, const struct walked_sample *walked)
{
    struct supervisor *supervisor = batch->naming.supervisor;
    struct process *process = walked->process;
    supervisor->has_gathered_new_function |= walked->capture.sample->wants_names;
    bool may_wait = supervisor->is_draining && walked->capture.memory->count == 0;
    if (may_wait && process->gathered) {
        join(process->gathered, batch);
        return;
    }
    batch->process = process_hold(process);
    if (!may_wait) {
        submit_runtime(batch, walked->capture.memory);
        return;
    }
    process->gathered = batch;
    ARRAY_PUSH(supervisor->gathering, process);
}

void naming_ask_gathered(struct supervisor *supervisor)
{
    ARRAY_FOREACH(process, supervisor->gathering)
        submit_runtime(STEAL((*process)->gathered), nullptr);
    ARRAY_FREE(supervisor->gathering);
    supervisor->has_gathered_new_function = false;
}
