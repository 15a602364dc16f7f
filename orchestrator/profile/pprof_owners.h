/* Reads whose a pprof sample is. Most have the same labels as another, and are read once. */
#pragma once

#include "orchestrator/profile/pprof.pb-c.h"
#include "orchestrator/profile/tables.h"

/* All zeroes at first, but for the texts. */
struct pprof_owners {
    char *const *texts; /* the file's */
    size_t text_count;
    struct interner known; /* by `key`; the value is the profile's index, plus 1 */
    struct buffer key;
};

/* Adds the sample's owner to the profile. False if a label is damaged, or its text is missing. */
bool pprof_owners_add(struct pprof_owners *owners, const Pprof__Sample *sample,
                      struct profile *profile, u32 *ret);
void pprof_owners_done(struct pprof_owners *owners);
