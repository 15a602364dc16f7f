#include "tests/fuzz/playback.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "native/base/clock.h"
#include "native/rules.h"
#include "runtimes/helper/cache.h"
#include "runtimes/helper/protocol.h"
#include "tests/fuzz/recording.h"

/* Bits of a damage's `how`. */
#define HOW_NAMING 4
#define HOW_FLEETING 8
#define HOW_FAILING 0xf0 /* if all are set */

#define RECENT_READS 64

struct page {
    u64 address;
    u32 time;
    const u8 *bytes;
};

static ARRAY(const char *) module_paths;
static ARRAY(struct cache *) caches;
static u32 asked_module;

static struct {
    const struct plan *plan;
    const struct moment *moment;
    enum phase phase;
    bool damages_attachment;
    u32 reads;
    u32 due[DAMAGES_MAX]; /* the read that each damage waits for */
    u64 recent[RECENT_READS];
    struct patch lasting[DAMAGES_MAX]; /* whose offsets are addresses */
    size_t lasting_count;
} now;

static int compare_pages(const void *one, const void *other)
{
    const struct page *a = one, *b = other;
    return COMPARE(a->address, b->address) ?: COMPARE(a->time, b->time);
}

/* Modules get numbers that differ between recordings. */
static void take_ranges(struct message *file, u32 first_module, struct target *ret)
{
    struct code_range *ranges = (void *)part_take(file, sizeof(*ranges), &ret->range_count);
    for (size_t i = 0; i < ret->range_count; i++)
        ranges[i].module += code_range_has_rules(&ranges[i]) ? first_module : 0;
    ret->ranges = ranges;
}

static void add_module(u64 id, const char *path)
{
    while (module_paths.count <= id)
        ARRAY_PUSH(module_paths, "");
    module_paths.items[id] = path;
}

void playback_load(struct buffer file, struct recording *ret)
{
    struct message parts = {.body = file};
    u32 first_module = (u32)module_paths.count;
    for (u32 time = 0; message_has_more(&parts); time++) {
        struct recorded entry;
        struct moment moment = {ret, time, .target.memory.fd = PLAYBACK_MEMORY};
        struct process_memory *memory = &moment.target.memory;
        PART_TAKE(&parts, entry);
        if (entry.kind == RECORDED_PAGE) {
            const u8 *bytes = part_take(&parts, PAGE_BYTES, &(size_t){});
            ARRAY_PUSH(ret->pages, (struct page){entry.number, time, bytes});
        } else if (entry.kind == RECORDED_MODULE) {
            add_module(first_module + entry.number, part_take_text(&parts));
        } else if (entry.kind == RECORDED_ATTACHMENT) {
            take_ranges(&parts, first_module, &moment.target);
            ret->attached = moment;
            ret->runtime = entry.runtime;
            ret->binary = first_module + (u32)entry.number;
        } else {
            take_ranges(&parts, first_module, &moment.target);
            memory->copies = part_take(&parts, 1, &memory->copies_size);
            PART_TAKE(&parts, moment.cursor);
            ARRAY_PUSH(ret->samples, moment);
        }
    }
    REQUIRE(!parts.malformed && ret->runtime && ret->samples.count > 0 && ret->pages.count > 0);
    qsort(ret->pages.items, ret->pages.count, sizeof(struct page), compare_pages);
}

void playback_begin(const struct plan *plan)
{
    memset(&now, 0, sizeof(now));
    now.plan = plan;
}

const u32 *playback_enter(const struct moment *moment, enum phase phase)
{
    now.moment = moment;
    now.phase = phase;
    now.damages_attachment |= phase == PHASE_ATTACH;
    now.reads = 0;
    for (size_t i = 0; i < now.plan->count; i++) {
        const struct damage *damage = &now.plan->damages[i];
        enum phase wanted = now.damages_attachment     ? PHASE_ATTACH
                            : damage->how & HOW_NAMING ? PHASE_NAME
                                                       : PHASE_WALK;
        /* Damage may lead to reads that a sound process never gets to. */
        u32 reads = moment->sound_reads[phase] + 2 * (u32)i + 1;
        now.due[i] = wanted == phase ? damage->place % reads : UINT32_MAX;
    }
    return &now.reads;
}

/* The page as it last was by now, else as it first was. */
static const u8 *page_at(u64 address)
{
    const struct page *pages = now.moment->recording->pages.items;
    const struct page wanted = {address, now.moment->time, nullptr};
    size_t count = now.moment->recording->pages.count, low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_pages(&pages[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > 0 && pages[low - 1].address == address)
        return pages[low - 1].bytes;
    if (low < count && pages[low].address == address)
        return pages[low].bytes;
    return has(now.plan, OPTION_FILL_GAPS) && count
               ? pages[(hash_mix(address, 1) >> 32) % count].bytes
               : nullptr;
}

static bool damage_one(const struct damage *damage, u8 *bytes, size_t size, u64 address)
{
    if ((damage->how & HOW_FAILING) == HOW_FAILING)
        return false;
    struct patch patch = damage_patch(damage, (struct span){bytes, size});
    /* A pointer to what was read a moment ago makes a cycle, or an object of the wrong type. */
    if (damage->how % DAMAGE_WAYS == DAMAGE_COPY && patch.size == WORD_BYTES && damage->value & 1)
        patch.bytes = (now.recent[(now.reads - damage->value / 2 % 16) % RECENT_READS] & -8UL) |
                      (bytes[patch.offset] & 7);
    memcpy(bytes + patch.offset, &patch.bytes, patch.size);
    patch.offset += address;
    if (address && !(damage->how & HOW_FLEETING))
        now.lasting[now.lasting_count++] = patch;
    return true;
}

/* Returns whether the read succeeds. */
static bool damage_read(u8 *bytes, size_t size, u64 address)
{
    for (const struct patch *patch = now.lasting; patch < now.lasting + now.lasting_count; patch++)
        for (u64 i = 0; address && i < patch->size; i++)
            if (patch->offset + i - address < size)
                bytes[patch->offset + i - address] = (u8)(patch->bytes >> 8 * i);
    bool succeeds = true;
    now.recent[now.reads % RECENT_READS] = address;
    for (size_t i = 0; size > 0 && i < now.plan->count; i++)
        if (now.due[i] == now.reads)
            succeeds &= damage_one(&now.plan->damages[i], bytes, size, address);
    now.reads++;
    return succeeds;
}

void playback_damage(void *bytes, size_t size)
{
    (void)damage_read(bytes, size, 0);
}

WRAP(ssize_t, pread, int fd, void *into, size_t size, off_t offset)
{
    if (fd != PLAYBACK_MEMORY)
        return __real_pread(fd, into, size, offset);
    for (u64 done = 0, part; done < size; done += part) {
        u64 within = ((u64)offset + done) % PAGE_BYTES;
        const u8 *page = page_at((u64)offset + done - within);
        if (!page)
            return -1;
        part = LESSER(size - done, PAGE_BYTES - within);
        memcpy((u8 *)into + done, page + within, part);
    }
    return damage_read(into, size, (u64)offset) ? (ssize_t)size : -1;
}

WRAP(bool, memory_read_copied, const struct process_memory *memory, void *into, size_t size,
     u64 address)
{
    return __real_memory_read_copied(memory, into, size, address) &&
           damage_read(into, size, address);
}

WRAP(bool, walk_emit, struct walk *walk, const struct raw_frame *frame)
{
    (void)__real_walk_emit(walk, frame);
    return frame->kind == RAW_RUNTIME && has(now.plan, OPTION_AS_IN_KERNEL);
}

/* A layout comes from the runtime's binary too. */
WRAP(struct span, module_span, const struct module *module, u64 address)
{
    struct span span = __real_module_span(module, address);
    if (now.phase != PHASE_ATTACH)
        return span;
    for (size_t i = 0; span.size > 0 && i < now.plan->count; i++) {
        if (now.due[i] != now.reads)
            continue;
        struct span image = module_image(module);
        REQUIRE(mprotect((void *)image.bytes, image.size, PROT_READ | PROT_WRITE) == 0);
        damage_in_place(&now.plan->damages[i], span_part(span, 0, KIB));
    }
    now.reads++;
    return span;
}

WRAP(int, module_find_export, struct module *module, const char *name, struct module_symbol *ret)
{
    int r = __real_module_find_export(module, name, ret);
    bool is_hidden =
        r == 0 && now.phase == PHASE_ATTACH && !damage_read((u8 *)ret, sizeof(*ret), 0);
    return is_hidden ? -ENOENT : r;
}

WRAP(int, channel_send, UNUSED const struct channel *channel, enum message_type type,
     UNUSED int result, const struct buffer *body, UNUSED int fd)
{
    REQUIRE(type == QUESTION_MODULE);
    PART_TAKE(&(struct message){.body = *body}, asked_module);
    return 0;
}

WRAP(int, channel_receive, UNUSED const struct channel *channel, struct message *ret)
{
    const char *path = asked_module < module_paths.count ? module_paths.items[asked_module] : "";
    struct stat status = {};
    *ret = (struct message){.fd = open(path, O_RDONLY | O_CLOEXEC)};
    ret->result = or_errno(fstat(ret->fd, &status));
    struct file_version version = {status.st_size, (s64)clock_time_of(status.st_mtim)};
    PART_PUT(&ret->body, version);
    part_put_text(&ret->body, path);
    return 0;
}

WRAP(const struct buffer *, cache_add, struct cache *cache, const struct cache_key *key,
     const void *bytes, size_t size)
{
    bool is_known = false;
    ARRAY_FOREACH(known, caches)
        is_known |= *known == cache;
    if (!is_known)
        ARRAY_PUSH(caches, cache);
    return __real_cache_add(cache, key, bytes, size);
}

/* Rules are slow to make, and are fuzz_binary.c's concern. */
WRAP(size_t, rules_for_chunk, struct module *module, u64 chunk,
     union unwind_rule rules[CHUNK_BYTES])
{
    static struct cache made = {.budget = 256 * MIB};
    struct cache_key key = {{(u64)module, chunk}};
    const struct buffer *known = cache_find(&made, &key);
    if (!known)
        known = __real_cache_add(&made, &key, rules,
                                 __real_rules_for_chunk(module, chunk, rules) * sizeof(*rules));
    memcpy(rules, known->items, known->count);
    return known->count / sizeof(*rules);
}

void playback_end(void)
{
    damage_undo();
    ARRAY_FOREACH(each, caches) {
        size_t budget = (*each)->budget;
        (*each)->budget = 0;
        (void)__real_cache_add(*each, &(struct cache_key){{UINT64_MAX, UINT64_MAX}}, nullptr, 0);
        (*each)->budget = budget;
    }
}
