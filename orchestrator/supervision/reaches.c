#include "orchestrator/supervision/reaches.h"

void reaches_note(struct binary *binary, const struct catalog *catalog, u32 location,
                  const struct frame *frame)
{
    u64 offset = catalog_key(catalog, location)->key;
    if (!frame->inlined && frame->reach_after && frame->reach_before <= offset)
        ARRAY_PUSH(binary->reaches, (struct reach){offset - frame->reach_before,
                                                   offset + frame->reach_after, location});
}

static int compare_starts(const void *a, const void *b)
{
    const struct reach *first = a, *second = b;
    return COMPARE(first->start, second->start) ?: COMPARE(first->location, second->location);
}

void reaches_sort(struct binary *binary)
{
    struct reach *items = ARRAY_RESERVE(binary->reaches, 0);
    qsort(items, binary->reaches.count, sizeof(*items), compare_starts);
    size_t kept = 0;
    ARRAY_FOREACH(reach, binary->reaches) {
        /* A debug file that came later may have told one reach apart into several. */
        kept -= kept > 0 && reach->start < items[kept - 1].end;
        items[kept++] = *reach;
    }
    binary->reaches.count = kept;
}

static int compare_to_reach(const void *offset, const void *item)
{
    const struct reach *reach = item;
    return *(const u64 *)offset < reach->start ? -1 : *(const u64 *)offset >= reach->end;
}

bool reaches_name(const struct binary *binary, struct catalog *catalog, u32 location)
{
    u64 offset = catalog_key(catalog, location)->key;
    const struct reach *reach = binary->reaches.count == 0
                                    ? nullptr
                                    : bsearch(&offset, binary->reaches.items, binary->reaches.count,
                                              sizeof(*reach), compare_to_reach);
    if (!reach)
        return false;
    const struct location *known = catalog_location(catalog, reach->location);
    struct frame frame =
        profile_frame(catalog->names, catalog->frames.items[known->first + known->frame_count - 1]);
    if (frame.inlined || !frame.address)
        return false;
    frame.address += offset - catalog_key(catalog, reach->location)->key;
    frame.file = nullptr;
    frame.line = frame.first_line = 0;
    catalog_name(catalog, location, &frame);
    return true;
}
