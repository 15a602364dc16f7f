/* Finishes a walk that the sampler could not, and replies with the rules that it lacked. */
#include "runtimes/helper/deferred_walk.h"

#include "native/rules.h"
#include "native/user_walk.h"
#include "runtimes/helper/cache.h"
#include "runtimes/helper/modules.h"
#include "runtimes/walkers.h"

/* Spares the work when a program is run again and again: each first sample is deferred. */
static struct cache chunk_cache = {.budget = MIB};

static int compare_with_range(const void *address, const void *item)
{
    const struct code_range *range = item;
    return *(const u64 *)address < range->start ? -1 : *(const u64 *)address >= range->end;
}

static const struct buffer *chunk_rules(struct deferred_walk *walk, struct chunk_id id)
{
    struct cache_key key = {{id.module, id.chunk}};
    const struct buffer *rules = cache_find(&chunk_cache, &key);
    /* The first chunk is the one that the sampler missed. Other cached ones it has had before. */
    if (rules && walk->chunks.count > 0)
        return rules;
    if (!rules) {
        static union unwind_rule made[CHUNK_BYTES];
        struct module *module;
        if (modules_get(id.module, &module) < 0)
            return nullptr;
        size_t count = rules_for_chunk(module, id.chunk, made);
        rules = cache_add(&chunk_cache, &key, made, count * sizeof(*made));
    }
    PART_PUT(&walk->chunks, id);
    part_put(&walk->chunks, rules->items, rules->count);
    return rules;
}

static const struct code_range *find_range(struct rule_source *source, u64 address)
{
    const struct target *target = CONTAINER_OF(source, struct deferred_walk, source)->target;
    return bsearch(&address, target->ranges, target->range_count, sizeof(*target->ranges),
                   compare_with_range);
}

static enum walk_status find_rule(struct rule_source *source, u64 address, union unwind_rule *ret)
{
    struct deferred_walk *walk = CONTAINER_OF(source, struct deferred_walk, source);
    const struct code_range *range = find_range(source, address);
    if (!range)
        return WALK_NOT_CODE;

    u64 offset = address - range->start + range->file_offset;
    struct chunk_id id = {.module = range->module, .chunk = (u32)(offset / CHUNK_BYTES)};
    const struct buffer *chunk = code_range_has_rules(range) ? chunk_rules(walk, id) : nullptr;
    if (!chunk) {
        walk->lacked_file = range->module != MODULE_ANONYMOUS;
        *ret = code_range_default_rule(range);
        return WALK_ON;
    }
    const union unwind_rule *rules = (const void *)chunk->items;
    size_t at = chunk->count / sizeof(*rules) - 1;
    while (at > 0 && rules[at].start > offset % CHUNK_BYTES)
        at--;
    *ret = rules[at];
    return WALK_ON;
}

struct deferred_walk deferred_walk_begin(const struct target *target)
{
    return (struct deferred_walk){.source = {find_rule, find_range}, .target = target};
}

u32 deferred_walk_status(const struct deferred_walk *walk, int status)
{
    return status == WALK_NO_RULE && walk->lacked_file ? WALK_PROCESS_GONE : (u32)status;
}

int handle_walk(struct request_context *context)
{
    struct deferred_walk walk = deferred_walk_begin(&context->target);
    struct user_walk *user = context->walk;
    user->rules = &walk.source;
    PART_TAKE(context->request, user->walk.cursor);

    u32 status = deferred_walk_status(&walk, walk_stack(context->runtime_id));
    PART_PUT(context->reply, status);
    PART_PUT_ARRAY(context->reply, user->frames, user->walk.frame_count);
    buffer_append(context->reply, walk.chunks.items, walk.chunks.count);
    buffer_done(&walk.chunks);
    return 0;
}
