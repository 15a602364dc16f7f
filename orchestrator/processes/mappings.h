/* The executable memory of one process. */
#pragma once

#include "native/base/clock.h"
#include "orchestrator/processes/binary.h"

#define MAPPINGS_MAX 65536

/*
 * We hear late of code that takes the place of other code, and until then the sampler walks it by
 * the old rules. So for this long the new code is withheld from the sampler: any frame that it
 * still finds there is stale, and a program that swaps libraries all the time is walked by helpers.
 * A place that the sampler never knew needs none of this.
 */
#define WITHHOLDING_TIME (5 * SECOND)

/* A file as a mapping names it. A forked child shares its parent's. */
struct mapped_file {
    u32 references;
    struct binary *binary; /* NULL until it has been opened */
    u64 device;
    u64 inode;
    char path[];
};

struct mapping {
    u64 start;
    u64 end;
    u64 file_offset;
    u64 replaced_at;          /* when it took the place of other code, or 0 */
    u64 withheld_until;       /* from the sampler, or 0 */
    struct mapped_file *file; /* NULL for anonymous memory */
    bool was_published;       /* the sampler has been told of code in its place */
    bool tried;               /* to open the file */
};

struct mappings {
    ARRAY(struct mapping) list; /* in rising order, and without overlaps */
    bool any_replaced;
};

/* NULL if the mapping is of no file. Safe on any thread. */
struct mapped_file *mapped_file_new(u64 device, u64 inode, const char *path);
struct mapped_file *mapped_file_hold(struct mapped_file *file);
void mapped_file_release(struct mapped_file *file);

/* Lays a mapping that was made at `time` over what is there. Returns whether anything changed. */
bool mappings_add(struct mappings *mappings, const struct mapping *mapping, u64 time);
/* Adds a mapping only if nothing is known of its place. */
void mappings_fill_in(struct mappings *mappings, const struct mapping *mapping);
void mappings_copy(struct mappings *to, const struct mappings *from);
void mappings_done(struct mappings *mappings);

struct mapping *mappings_find(const struct mappings *mappings, u64 address);

/* The ELF file behind a mapping, or NULL. */
struct binary *mapping_binary(const struct mapping *mapping);
bool mapping_is_unreadable(const struct mapping *mapping);

bool mappings_have_generated_code(const struct mappings *mappings);

/* Appends code ranges, less those that are withheld at `time`. */
void mappings_to_ranges(const struct mappings *mappings, u64 time, bool files_only,
                        struct buffer *ranges);
