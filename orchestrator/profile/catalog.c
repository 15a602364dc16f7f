#include "orchestrator/profile/catalog.h"

static_assert(sizeof(struct location) == sizeof(u64), "a location is an interner's value");

#define OVERFLOW_LOCATION 0

void catalog_init(struct catalog *catalog, const struct catalog *previous)
{
    *catalog =
        (struct catalog){.previous = previous, .names = profile_new(&(struct profile_times){})};
    (void)catalog_fixed(
        catalog, &(struct frame){
                     .name = UNKNOWN_NAME,
                     .note = "The profile holds too many distinct addresses. Record for less time.",
                 });
}

void catalog_done(struct catalog *catalog)
{
    interner_done(&catalog->locations);
    profile_free(STEAL(catalog->names));
    ARRAY_FREE(catalog->frames);
}

static void take_over_name(struct catalog *catalog, u32 number, const struct location_key *key)
{
    const struct catalog *previous = catalog->previous;
    const struct interned *known =
        previous ? interner_find(&previous->locations, key, sizeof(*key)) : nullptr;
    const struct location *location = known ? catalog_location(previous, known->index) : nullptr;
    for (u32 i = 0; location && !location->stand_in && i < location->frame_count; i++) {
        struct frame frame =
            profile_frame(previous->names, previous->frames.items[location->first + i]);
        catalog_name(catalog, number, &frame);
    }
}

u32 catalog_locate(struct catalog *catalog, const struct location_key *key)
{
    u32 count = interner_count(&catalog->locations);
    if (catalog->next < count &&
        memcmp(catalog_key(catalog, catalog->next), key, sizeof(*key)) == 0)
        return catalog->next++;
    const struct interned *entry = count < LOCATIONS_MAX
                                       ? interner_add(&catalog->locations, key, sizeof(*key))
                                       : interner_find(&catalog->locations, key, sizeof(*key));
    if (entry && entry->index == count)
        take_over_name(catalog, count, key);
    u32 number = entry ? entry->index : OVERFLOW_LOCATION;
    catalog->next = number + 1;
    return number;
}

struct location *catalog_location(const struct catalog *catalog, u32 number)
{
    return (struct location *)&catalog->locations.entries.items[number]->value;
}

const struct location_key *catalog_key(const struct catalog *catalog, u32 number)
{
    return interner_key(&catalog->locations, number);
}

void catalog_name(struct catalog *catalog, u32 number, const struct frame *frame)
{
    struct location *location = catalog_location(catalog, number);
    if (location->frame_count == 0 || location->stand_in) {
        location->first = (u32)catalog->frames.count;
        location->frame_count = 0;
        location->stand_in = false;
    }
    if (location->frame_count == FRAME_INLINED_MAX ||
        location->first + location->frame_count != catalog->frames.count)
        return;
    ARRAY_PUSH(catalog->frames, profile_add_frame(catalog->names, frame));
    location->frame_count++;
}

void catalog_name_for_now(struct catalog *catalog, u32 number, const struct frame *frame)
{
    struct location *location = catalog_location(catalog, number);
    if (location->frame_count > 0)
        return;
    catalog_name(catalog, number, frame);
    location->stand_in = true;
}

u32 catalog_carry_over(struct catalog *catalog, u32 number)
{
    const struct catalog *previous = catalog->previous;
    u32 carried = catalog_locate(catalog, catalog_key(previous, number));
    const struct location *former = catalog_location(previous, number);
    if (former->frame_count > 0) {
        struct frame frame = profile_frame(previous->names, previous->frames.items[former->first]);
        catalog_name_for_now(catalog, carried, &frame);
    }
    return carried;
}

static u64 hash_text(const char *text, u64 seed)
{
    return text ? XXH3_64bits_withSeed(text, strlen(text), seed) : seed;
}

u32 catalog_fixed(struct catalog *catalog, const struct frame *frame)
{
    struct location_key key = {
        .kind = LOCATION_FIXED,
        .key = hash_text(frame->name, hash_text(frame->note, hash_text(frame->module, 0))),
    };
    u32 number = catalog_locate(catalog, &key);
    if (catalog_location(catalog, number)->frame_count == 0)
        catalog_name(catalog, number, frame);
    return number;
}
