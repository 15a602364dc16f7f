/*
 * Names Java frames. A compiled frame's position leads, through its nmethod's table of PcDescs, to
 * a chain of scopes: one for each inlined method, innermost first. An nmethod may inline hundreds
 * of methods, so they are read only when a sample needs them, and shared between nmethods.
 */
#include "runtimes/java/names.h"

#include "runtimes/helper/cache.h"
#include "runtimes/java/keys.h"
#include "runtimes/java/methods.h"
#include "runtimes/java/streams.h"

#define STUB_NAME_MAX 64
#define LEVEL_C2 4

enum nmethod_table {
    TABLE_PCS,
    TABLE_SCOPES,
    TABLE_METADATA,
    TABLE_COUNT,
};

/* Followed by the tables. */
struct loaded_nmethod {
    u64 method;
    u32 table_sizes[TABLE_COUNT];
    enum frame_tier tier;
};

struct scope {
    u64 method;
    s32 bytecode_index;
};

static struct cache loaded_methods = {.budget = MIB};
/* A method outlives the nmethods that hold it, so within one of those its key cannot change. */
static struct cache method_keys = {.budget = 256 * KIB};

static bool nmethod_is_alive(const struct java_offsets *at, const struct raw_frame *frame)
{
    struct walk *walk = walk_current();
    return walk_read_scratch(walk, at->nmethod_size, frame->address) &&
           java_nmethod_key(walk, at, frame->address) == frame->key;
}

static u64 key_of_method_in(const struct java_layout *layout, const struct raw_frame *nmethod,
                            u64 method)
{
    struct cache_key place = {{layout->instance, nmethod->key, method}};
    const struct buffer *known = cache_find(&method_keys, &place);
    if (known)
        return *(const u64 *)known->items;
    u64 key = java_method_key(method, true);
    if (!key || !nmethod_is_alive(&layout->offsets, nmethod))
        return 0;
    (void)cache_add(&method_keys, &place, &key, sizeof(key));
    return key;
}

/* Valid until the next call. NULL if it cannot be read. */
static const struct buffer *method_in(const struct target *target, const struct raw_frame *nmethod,
                                      u64 method)
{
    const struct java_layout *layout = target->layout;
    u64 key = key_of_method_in(layout, nmethod, method);
    struct cache_key place = {{layout->instance, key}};
    const struct buffer *known = cache_find(&loaded_methods, &place);
    if (known || !key)
        return known;
    CLEANUP(buffer_done) struct buffer loaded = {};
    if (java_method_load(target, method, key, &loaded) < 0)
        return nullptr;
    return cache_add(&loaded_methods, &place, loaded.items, loaded.count);
}

/* The nmethod's header is in the scratch area. */
static void find_tables(const struct walk *walk, const struct java_offsets *at, u64 nmethod,
                        struct address_range ret[TABLE_COUNT])
{
    bool are_apart = at->nmethod_immutable_data != JAVA_ABSENT;
    u64 base = are_apart ? scratch_u64(walk, at->nmethod_immutable_data) : nmethod;
    u64 pcs = base + scratch_u32(walk, at->nmethod_pcs);
    u64 scopes = java_place_in(walk, at->nmethod_scopes, base);
    u64 end =
        base + scratch_u32(walk, are_apart ? at->nmethod_immutable_size : at->nmethod_dependencies);
    ret[TABLE_PCS] = (struct address_range){pcs, are_apart ? scopes : end};
    ret[TABLE_SCOPES] = (struct address_range){scopes, are_apart ? end : pcs};

    struct address_range *metadata = &ret[TABLE_METADATA];
    if (at->blob_mutable_data != JAVA_ABSENT) {
        u64 data = scratch_u64(walk, at->blob_mutable_data);
        metadata->start = data + scratch_u32(walk, at->blob_relocation_size);
        metadata->end = data + scratch_u32(walk, at->blob_mutable_size);
    } else if (are_apart) {
        metadata->start =
            nmethod + scratch_u32(walk, at->blob_data) + scratch_u16(walk, at->nmethod_metadata);
        metadata->end = nmethod + scratch_u32(walk, at->blob_size);
    } else {
        metadata->start = nmethod + scratch_u32(walk, at->nmethod_metadata);
        metadata->end = scopes;
    }
}

static enum frame_tier tier_of(const struct walk *walk, const struct java_offsets *at)
{
    u8 level = scratch_u8(walk, at->nmethod_level);
    return level == 0 ? TIER_NONE : level < LEVEL_C2 ? TIER_BASELINE : TIER_OPTIMISED;
}

static int load_nmethod(const struct target *target, const struct raw_frame *frame,
                        struct buffer *ret)
{
    const struct java_offsets *at = &((const struct java_layout *)target->layout)->offsets;
    const struct walk *walk = walk_current();
    if (!nmethod_is_alive(at, frame))
        return -ESTALE;
    struct loaded_nmethod header = {
        .method = scratch_u64(walk, at->nmethod_method),
        .tier = tier_of(walk, at),
    };
    struct address_range tables[TABLE_COUNT];
    find_tables(walk, at, frame->address, tables);

    buffer_append(ret, &header, sizeof(header));
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        /* A native method's wrapper has none. Without one, a frame is that of the outer method. */
        u64 size = tables[i].end - tables[i].start;
        if (size <= FUNCTION_BYTES_MAX - ret->count &&
            memory_append(&target->memory, ret, size, tables[i].start))
            header.table_sizes[i] = (u32)size;
    }
    memcpy(ret->items, &header, sizeof(header));
    return method_in(target, frame, header.method) && nmethod_is_alive(at, frame) ? 0 : -ESTALE;
}

static int load_stub_name(const struct target *target, u64 address, struct buffer *ret)
{
    size_t size = LESSER(STUB_NAME_MAX, PAGE_BYTES - address % PAGE_BYTES);
    if (!memory_append(&target->memory, ret, size, address) || !ret->items[0])
        return -ESTALE;
    (void)memory_append(&target->memory, ret, STUB_NAME_MAX - size, address + size);
    buffer_append(ret, "", 1);
    return 0;
}

int java_load_function(const struct target *target, const struct raw_frame *frame,
                       struct buffer *ret)
{
    switch (frame->type) {
    case JAVA_INTERPRETED:
        return java_method_load(target, frame->address, frame->key, ret);
    case JAVA_COMPILED:
        return load_nmethod(target, frame, ret);
    case JAVA_STUB:
        return load_stub_name(target, frame->address, ret);
    default:
        return 0;
    }
}

/* A PcDesc is at the end of the code that it describes. Yields 0 if none follows the position. */
static u32 innermost_scope(const struct java_offsets *at, struct span pcs, u32 position)
{
    u64 low = 0, high = position && at->pc_size ? pcs.size / at->pc_size : 0;
    if (high == 0)
        return 0;
    while (low < high) {
        u64 middle = (low + high) / 2;
        if (span_s32(pcs, middle * at->pc_size + at->pc_offset) < (s32)position)
            low = middle + 1;
        else
            high = middle;
    }
    return span_u32(pcs, low * at->pc_size + at->pc_scope);
}

/* Yields how many scopes there are. The last is always the nmethod's own method. */
static size_t find_scopes(const struct java_layout *layout, const struct buffer *function,
                          u32 position, struct scope ret[FRAME_INLINED_MAX])
{
    const struct loaded_nmethod *header = (const void *)function->items;
    struct span tables[TABLE_COUNT];
    const u8 *next = (const u8 *)(header + 1);
    for (size_t i = 0; i < TABLE_COUNT; next += header->table_sizes[i++])
        tables[i] = (struct span){next, header->table_sizes[i]};

    size_t count = 0;
    u32 offset = innermost_scope(&layout->offsets, tables[TABLE_PCS], position);
    for (; offset && count < FRAME_INLINED_MAX; count++) {
        struct java_stream stream = {span_from(tables[TABLE_SCOPES], offset), layout->version,
                                     false};
        offset = java_stream_number(&stream);
        /* Both count from one. */
        u64 method_number = java_stream_number(&stream);
        ret[count].method = span_u64(tables[TABLE_METADATA], (method_number - 1) * WORD_BYTES);
        ret[count].bytecode_index = (s32)(java_stream_number(&stream) - 1);
    }
    if (count > 0 && !offset && ret[count - 1].method == header->method)
        return count;
    ret[0] = (struct scope){.method = header->method};
    return 1;
}

static void describe_compiled(const struct target *target, const struct buffer *function,
                              const struct raw_frame *frame, struct frame_sink *sink, size_t index)
{
    struct scope scopes[FRAME_INLINED_MAX];
    size_t count = find_scopes(target->layout, function, frame->position, scopes);
    /* With no frames at all, the supervisor asks again at a later sample. */
    if (!method_in(target, frame, scopes[count - 1].method))
        return;
    for (size_t i = 0; i < count; i++) {
        const struct buffer *method = method_in(target, frame, scopes[i].method);
        struct frame named = {
            .kind = FRAME_JAVA,
            .name = "[unknown]",
            .note = "the inlined method was unloaded, or its process ended, before it was named",
        };
        if (method)
            named = java_method_frame(target, method, scopes[i].bytecode_index);
        named.tier = ((const struct loaded_nmethod *)function->items)->tier;
        named.inlined = i + 1 < count;
        sink->add(sink, index, &named);
    }
}

void java_describe(const struct target *target, const struct buffer *function,
                   const struct raw_frame *frame, struct frame_sink *sink, size_t index)
{
    struct frame named;
    switch (frame->type) {
    case JAVA_COMPILED:
        describe_compiled(target, function, frame, sink, index);
        return;
    case JAVA_INTERPRETED:
        named = java_method_frame(target, function, (s32)frame->position);
        named.tier = TIER_INTERPRETED;
        break;
    case JAVA_STUB:
        named = (struct frame){
            .kind = FRAME_NATIVE,
            .name = (const char *)function->items,
            .module = "[HotSpot stubs]",
        };
        break;
    case JAVA_NATIVE_MISSED:
        named = (struct frame){
            .name = "[native frames missed]",
            .note = "native code could not be unwound, so the walk went on from its Java caller",
        };
        break;
    default:
        named = (struct frame){
            .name = "[runtime frames missed]",
            .note = "the virtual thread's outer frames were in the heap, and could not be read",
        };
    }
    sink->add(sink, index, &named);
}
