/* Names batches of runtime, native, kernel and generated frames. */
#include "native/base/clock.h"
#include "native/base/hash.h"
#include "native/go/names.h"
#include "native/jit_map.h"
#include "native/names/debug_file.h"
#include "runtimes/helper/cache.h"
#include "runtimes/helper/modules.h"
#include "runtimes/helper/requests.h"

#define JIT_MAPS_KEPT 16
#define MISS_GOOD_FOR (300 * SECOND)

struct reply_sink {
    struct frame_sink sink;
    struct buffer *reply;
};

struct module_opener {
    struct debug_file_opener opener;
    u32 id;
};

static struct cache function_cache = {.budget = 2 * FUNCTION_BYTES_MAX};

static void add_to_reply(struct frame_sink *sink, size_t index, const struct frame *frame)
{
    part_put_frame(CONTAINER_OF(sink, struct reply_sink, sink)->reply, index, frame);
}

static const struct buffer *function_of(const struct request_context *context, u64 scope,
                                        const struct raw_frame *frame)
{
    struct cache_key key = {{scope, frame->key, frame->type}};
    const struct buffer *cached = cache_find(&function_cache, &key);
    if (cached)
        return cached;
    CLEANUP(buffer_done) struct buffer function = {};
    if (context->runtime->load_function(&context->target, frame, &function) < 0 ||
        function.count > FUNCTION_BYTES_MAX)
        return nullptr;
    return cache_add(&function_cache, &key, function.items, function.count);
}

int handle_name_runtime(struct request_context *context)
{
    u64 scope;
    size_t count;
    PART_TAKE(context->request, scope);
    const struct raw_frame *frames = part_take(context->request, sizeof(*frames), &count);
    if (!context->runtime)
        return -EINVAL;

    struct reply_sink sink = {.sink.add = add_to_reply, .reply = context->reply};
    for (size_t i = 0; i < count; i++) {
        const struct buffer *function = function_of(context, scope, &frames[i]);
        if (function)
            context->runtime->describe(&context->target, function, &frames[i], &sink.sink, i);
    }
    return 0;
}

/* Most binaries have none, and each place that is tried costs a round trip in every window. */
static int open_debug_file(struct debug_file_opener *opener, enum file_root root, const char *path)
{
    static struct cache misses = {.budget = 64 * KIB};
    u32 id = CONTAINER_OF(opener, struct module_opener, opener)->id;
    struct cache_key key = {
        {id, XXH3_64bits_withSeed(path, strlen(path), root), clock_now() / MISS_GOOD_FOR}};
    if (cache_find(&misses, &key))
        return -ENOENT;
    int fd = modules_open_debug_file(id, root, path);
    if (fd == -ENOENT && root != ROOT_SERVER)
        (void)cache_add(&misses, &key, nullptr, 0);
    return fd;
}

int handle_name_native(struct request_context *context)
{
    struct module_opener opener = {.opener.open = open_debug_file};
    size_t count;
    u32 may_read_dwarf;
    PART_TAKE(context->request, opener.id);
    PART_TAKE(context->request, may_read_dwarf);
    const u64 *offsets = part_take(context->request, sizeof(*offsets), &count);

    /* Opened anew, so that its symbol tables leave memory with it. */
    struct module *module;
    int r = modules_open(opener.id, &module);
    if (r < 0)
        return r;
    struct reply_sink sink = {.sink.add = add_to_reply, .reply = context->reply};
    u64 start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool read_dwarf =
        symbols_name(module, offsets, count, may_read_dwarf, &opener.opener, &sink.sink);
    module_free(module);
    memory_trim();
    return read_dwarf ? (int)((clock_read(CLOCK_THREAD_CPUTIME_ID) - start) / MICROSECOND) : 0;
}

int handle_name_source(struct request_context *context)
{
    struct module_opener opener = {.opener.open = open_debug_file};
    PART_TAKE(context->request, opener.id);
    struct module *module;
    int r = modules_get(opener.id, &module);
    if (r < 0)
        return r;
    u32 source = symbols_source(module, &opener.opener);
    PART_PUT(context->reply, source);
    part_put_text(context->reply, build_id_of(module_elf(module)).hex);
    struct span release = go_release(module);
    part_put(context->reply, release.bytes, release.size);
    return 0;
}

int handle_check_debug_file(struct request_context *context)
{
    const char *build_id = part_take_text(context->request);
    (void)elf_version(EV_CURRENT);
    return build_id && debug_file_is_of(context->request->fd, build_id) ? 0 : -ENOEXEC;
}

int handle_name_kernel(struct request_context *context)
{
    size_t count;
    const u64 *addresses = part_take(context->request, sizeof(*addresses), &count);
    if (context->request->fd < 0)
        return -EBADF;
    struct reply_sink sink = {.sink.add = add_to_reply, .reply = context->reply};
    symbols_name_kernel(steal_fd(&context->request->fd), addresses, count, &sink.sink);
    return 0;
}

/* Keeps the maps that were used last, so that their files are read on from where they were left. */
static struct jit_map *jit_map_of(u32 scope, u64 now)
{
    static struct kept_map {
        struct jit_map *map;
        u64 used_at;
        u32 scope;
    } kept[JIT_MAPS_KEPT];
    struct kept_map *chosen = kept;
    for (struct kept_map *each = kept; each < kept + LENGTH(kept) && chosen->scope != scope; each++)
        if (each->scope == scope || each->used_at < chosen->used_at)
            chosen = each;
    if (chosen->scope != scope) {
        jit_map_free(chosen->map);
        *chosen = (struct kept_map){.map = jit_map_new(), .scope = scope};
    }
    chosen->used_at = now;
    return chosen->map;
}

int handle_name_generated(struct request_context *context)
{
    struct generated_naming naming;
    size_t count;
    PART_TAKE(context->request, naming);
    const struct jit_question *questions = part_take(context->request, sizeof(*questions), &count);
    if (!questions)
        return -EBADMSG;
    struct reply_sink sink = {.sink.add = add_to_reply, .reply = context->reply};
    struct jit_map *map = jit_map_of(naming.scope, naming.now);
    jit_map_update(map, context->request->fd, naming.now);
    jit_map_answer(map, context->request->fd, questions, count, naming.is_final, &sink.sink);
    return 0;
}
