#include "orchestrator/profile/window.h"

#include "orchestrator/profile/waits.h"

#define STACK_HEAD_BYTES WINDOW_STACK_BYTES(0)
#define NOT_COPIED UINT32_MAX

u32 window_label_set(struct window *window, const struct buffer *labels)
{
    return interner_add(&window->label_sets, labels->count ? labels->items : (const u8 *)"",
                        labels->count)
        ->index;
}

bool window_add(struct window *window, const struct window_stack *stack, size_t depth, u64 weight,
                u64 bytes_max)
{
    size_t size = WINDOW_STACK_BYTES(depth);
    struct interned *entry = window->bytes < bytes_max || depth <= 2
                                 ? interner_add(&window->stacks, stack, size)
                                 : interner_find(&window->stacks, stack, size);
    if (!entry)
        return false;
    if (entry->value == 0)
        window->bytes += sizeof(*entry) + size;
    entry->value += weight;
    return true;
}

struct latency_key {
    u32 stack;
    u32 bucket;
};

void window_add_latency(struct window *window, const struct window_stack *stack, size_t depth,
                        u64 length, u64 count)
{
    const struct interned *entry = interner_find(&window->stacks, stack, WINDOW_STACK_BYTES(depth));
    struct latency_key key = {entry->index, latency_bucket(length)};
    interner_add(&window->latencies, &key, sizeof(key))->value += count;
}

struct conversion {
    const struct window *window;
    const struct catalog *catalog;
    struct profile *profile;
    u32 *copies; /* for each of the catalog's frames, its index in the profile */
    u32 *text_copies;
    struct interner owners; /* by a stack's head; the value is the profile's index, plus 1 */
    ARRAY(u32) frames;
};

static void push_frames(struct conversion *conversion, u32 number)
{
    const struct catalog *catalog = conversion->catalog;
    const struct location *location = catalog_location(catalog, number);
    for (u32 i = 0; i < location->frame_count; i++) {
        u32 index = catalog->frames.items[location->first + i];
        if (conversion->copies[index] == NOT_COPIED)
            conversion->copies[index] = profile_copy_frame(conversion->profile, catalog->names,
                                                           profile_frame_row(catalog->names, index),
                                                           conversion->text_copies);
        ARRAY_PUSH(conversion->frames, conversion->copies[index]);
    }
}

/* The process's name comes last, as the service of one of which nothing else is known. */
static size_t list_labels(const struct window *window, const struct window_stack *stack,
                          struct label labels[static SAMPLE_LABELS_MAX + 1])
{
    const char *at = interner_key(&window->label_sets, stack->label_set);
    const char *end = at + interner_key_size(&window->label_sets, stack->label_set);
    size_t count = 0;
    for (; at < end && count < SAMPLE_LABELS_MAX; count++) {
        labels[count] = (struct label){at, at + strlen(at) + 1};
        at = labels[count].value + strlen(labels[count].value) + 1;
    }
    labels[count] = (struct label){"service", stack->thread.process_name};
    return count + 1;
}

static u32 owner_of(struct conversion *conversion, const struct window_stack *stack)
{
    struct interned *known = interner_add(&conversion->owners, stack, STACK_HEAD_BYTES);
    if (known->value)
        return (u32)known->value - 1;
    const struct sampled_thread *thread = &stack->thread;
    struct label labels[SAMPLE_LABELS_MAX + 1];
    struct sample_owner owner = {
        .process = thread->process_name,
        .thread = thread->thread_name,
        .process_start = thread->process.start_time,
        .pid = thread->process.pid,
        .exec_generation = thread->process.exec_generation,
        .tid = thread->tid,
        .labels = labels,
        .label_count = list_labels(conversion->window, stack, labels),
    };
    known->value = profile_add_owner(conversion->profile, &owner) + 1UL;
    return (u32)known->value - 1;
}

static enum sample_kind add_sample(struct conversion *conversion, const struct interned *entry)
{
    const struct window_stack *stack = (const void *)entry->key;
    const u32 *locations = (const void *)(entry->key + STACK_HEAD_BYTES);
    conversion->frames.count = 0;
    ARRAY_PUSH(conversion->frames, 0); /* room for a wait's marker */
    for (size_t i = 0; i < (entry->size - STACK_HEAD_BYTES) / sizeof(u32); i++)
        push_frames(conversion, locations[i]);

    u32 *frames = conversion->frames.items + 1;
    size_t depth = conversion->frames.count - 1;
    enum sample_kind kind = stack->wait
                                ? wait_classify(conversion->profile, stack->wait, &frames, &depth)
                                : SAMPLE_ON_CPU;
    profile_add_sample_of(conversion->profile, kind, owner_of(conversion, stack), frames, depth,
                          entry->value);
    return kind;
}

struct profile *window_to_profile(const struct window *window, const struct catalog *catalog,
                                  const struct profile_times *times)
{
    size_t size = interner_count(&catalog->names->frames) * sizeof(u32);
    AUTO_FREE u32 *copies = memset(allocate(size), 0xff, size);
    AUTO_FREE u32 *text_copies = allocate(interner_count(&catalog->names->texts) * sizeof(u32));
    struct conversion conversion = {
        .window = window,
        .catalog = catalog,
        .profile = profile_new(times),
        .copies = copies,
        .text_copies = text_copies,
    };
    AUTO_FREE u8 *kinds = allocate(interner_count(&window->stacks));
    ARRAY_FOREACH(entry, window->stacks.entries)
        kinds[(*entry)->index] = add_sample(&conversion, *entry);

    struct latencies latencies = {};
    ARRAY_FOREACH(entry, window->latencies.entries) {
        const struct latency_key *key = (const void *)(*entry)->key;
        latencies.counts[kinds[key->stack]][key->bucket] += (*entry)->value;
    }
    latencies_store(&latencies, conversion.profile);
    ARRAY_FREE(conversion.frames);
    interner_done(&conversion.owners);
    return conversion.profile;
}

void window_done(struct window *window)
{
    interner_done(&window->stacks);
    interner_done(&window->label_sets);
    interner_done(&window->latencies);
    window->bytes = 0;
}
