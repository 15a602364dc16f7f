#include "orchestrator/processes/mappings.h"

#include "native/base/clock.h"
#include "native/base/text.h"
#include "native/module.h"
#include "orchestrator/processes/proc.h"

/* V8 lays its builtins over a large range that it has only just reserved, so such a one waits. */
#define RESERVATION_BYTES_MIN (64 * MIB)
#define RESERVATION_PAUSE (30 * MILLISECOND)

/* Shared and huge anonymous memory has an inode, and one of these names. */
static bool is_anonymous(u64 inode, const char *path)
{
    if (inode == 0)
        return strcmp(path, MODULE_VDSO) != 0;
    return strcmp(path, "/dev/zero" DELETED) == 0 || strcmp(path, "/anon_hugepage" DELETED) == 0 ||
           text_starts_with(path, "[anon_shmem:");
}

struct mapped_file *mapped_file_new(u64 device, u64 inode, const char *path)
{
    if (is_anonymous(inode, path))
        return nullptr;
    size_t length = proc_path_length(path);
    struct mapped_file *file = allocate(sizeof(*file) + length + 1);
    *file = (struct mapped_file){.references = 1, .device = device, .inode = inode};
    memcpy(file->path, path, length);
    return file;
}

struct mapped_file *mapped_file_hold(struct mapped_file *file)
{
    if (file)
        file->references++;
    return file;
}

void mapped_file_release(struct mapped_file *file)
{
    if (!file || --file->references > 0)
        return;
    binary_release(file->binary);
    free(file);
}

/* The index of the first mapping that ends above `address`. */
static size_t first_above(const struct mappings *mappings, u64 address)
{
    size_t low = 0;
    for (size_t high = mappings->list.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (mappings->list.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct mapping *mappings_find(const struct mappings *mappings, u64 address)
{
    size_t at = first_above(mappings, address);
    if (at == mappings->list.count || mappings->list.items[at].start > address)
        return nullptr;
    return &mappings->list.items[at];
}

static bool holds_same_code(const struct mapping *a, const struct mapping *b)
{
    if (!a->file || !b->file)
        return a->file == b->file;
    return a->file->device == b->file->device && a->file->inode == b->file->inode &&
           a->start - a->file_offset == b->start - b->file_offset;
}

/* Puts `count` mappings in the place of those from `first` up to `last`. */
static void splice(struct mappings *mappings, size_t first, size_t last, const struct mapping *with,
                   size_t count)
{
    size_t total = mappings->list.count - (last - first) + count;
    if (total > MAPPINGS_MAX)
        return;
    struct mapping *items = ARRAY_RESERVE(mappings->list, total);
    for (size_t i = 0; i < count; i++)
        (void)mapped_file_hold(with[i].file);
    for (size_t i = first; i < last; i++)
        mapped_file_release(items[i].file);
    memmove(items + first + count, items + last, (mappings->list.count - last) * sizeof(*items));
    memcpy(items + first, with, count * sizeof(*items));
    mappings->list.count = total;
}

bool mappings_add(struct mappings *mappings, const struct mapping *mapping, u64 time)
{
    const struct mapping *items = ARRAY_RESERVE(mappings->list, 0);
    struct mapping added = *mapping;
    size_t first = first_above(mappings, added.start);
    size_t last = first;
    for (; last < mappings->list.count && items[last].start < added.end; last++) {
        struct mapping old = items[last];
        if (!holds_same_code(&old, &added)) {
            old.replaced_at = time;
            old.withheld_until = old.was_published ? time + WITHHOLDING_TIME : 0;
        }
        added.replaced_at = GREATER(added.replaced_at, old.replaced_at);
        added.withheld_until = GREATER(added.withheld_until, old.withheld_until);
        added.was_published |= old.was_published;
    }
    if (first == last && !added.file && added.end - added.start >= RESERVATION_BYTES_MIN)
        added.withheld_until = time + RESERVATION_PAUSE;
    mappings->any_replaced |= added.replaced_at != 0;

    /* A JIT may make the same pages executable thousands of times a second. */
    if (last == first + 1 && items[first].start <= added.start && items[first].end >= added.end &&
        holds_same_code(&items[first], &added))
        return false;

    struct mapping with[3];
    size_t count = 0;
    if (first < last && items[first].start < added.start) {
        with[count] = items[first];
        with[count++].end = added.start;
    }
    with[count++] = added;
    if (first < last && items[last - 1].end > added.end) {
        with[count] = items[last - 1];
        with[count].file_offset += added.end - with[count].start;
        with[count++].start = added.end;
    }
    splice(mappings, first, last, with, count);
    return true;
}

void mappings_fill_in(struct mappings *mappings, const struct mapping *mapping)
{
    for (struct mapping rest = *mapping; rest.start < mapping->end;) {
        size_t at = first_above(mappings, rest.start);
        struct mapping next = {.start = mapping->end, .end = mapping->end};
        if (at < mappings->list.count)
            next = mappings->list.items[at];
        rest.end = LESSER(mapping->end, next.start);
        if (rest.start < rest.end)
            splice(mappings, at, at, &rest, 1);
        rest.file_offset += next.end - rest.start;
        rest.start = next.end;
    }
}

void mappings_copy(struct mappings *to, const struct mappings *from)
{
    to->any_replaced = from->any_replaced;
    if (from->list.count > 0)
        splice(to, 0, to->list.count, from->list.items, from->list.count);
    ARRAY_FOREACH(mapping, to->list)
        mapping->tried = false;
}

void mappings_done(struct mappings *mappings)
{
    ARRAY_FOREACH(mapping, mappings->list)
        mapped_file_release(mapping->file);
    ARRAY_FREE(mappings->list);
}

struct binary *mapping_binary(const struct mapping *mapping)
{
    struct binary *binary = mapping->file ? mapping->file->binary : nullptr;
    return binary && binary->runtime != RUNTIME_NOT_ELF ? binary : nullptr;
}

bool mapping_is_unreadable(const struct mapping *mapping)
{
    return mapping->file && !mapping->file->binary;
}

static struct code_range range_of(const struct mapping *mapping)
{
    const struct binary *binary = mapping_binary(mapping);
    struct code_range range = {.start = mapping->start, .end = mapping->end};
    if (binary) {
        range.file_offset = mapping->file_offset;
        range.module = binary->id;
        range.runtime = (u32)GREATER(binary->runtime, 0);
    } else if (mapping_is_unreadable(mapping)) {
        range.module = MODULE_UNREADABLE;
    }
    return range;
}

/* Lengthens `last` if `next` just goes on from it. */
static bool join(struct code_range *last, const struct code_range *next)
{
    if (last->end != next->start || last->module != next->module ||
        (code_range_has_rules(last) &&
         last->start - last->file_offset != next->start - next->file_offset))
        return false;
    last->end = next->end;
    return true;
}

bool mappings_have_generated_code(const struct mappings *mappings)
{
    ARRAY_FOREACH(mapping, mappings->list)
        if (!mapping->file && mapping->start <= INT64_MAX) /* else it is the kernel's [vsyscall] */
            return true;
    return false;
}

void mappings_to_ranges(const struct mappings *mappings, u64 time, bool files_only,
                        struct buffer *ranges)
{
    /* Where there are too many, files come before anonymous memory. */
    size_t files_left = 0;
    ARRAY_FOREACH(mapping, mappings->list)
        files_left += mapping->file != nullptr;

    size_t count = 0;
    ARRAY_FOREACH(mapping, mappings->list) {
        struct code_range range = range_of(mapping);
        files_left -= mapping->file != nullptr;
        if (time < mapping->withheld_until || (files_only && !mapping->file) ||
            (mapping_is_unreadable(mapping) && !mapping->tried))
            continue;
        if (count > 0 && join((struct code_range *)(ranges->items + ranges->count) - 1, &range))
            continue;
        if (count + (mapping->file ? 0 : files_left) < CODE_RANGES_MAX) {
            buffer_append(ranges, &range, sizeof(range));
            count++;
        }
    }
}
