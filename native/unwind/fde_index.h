/* Where the entries of a call-frame table start and end, which libdw does not tell. */
#pragma once

#include <elfutils/libdw.h>

#include "native/base/memory.h"
#include "native/unwind/source.h"

struct fde_index {
    /* The linker's sorted table: pairs of a function and its entry, as offsets from `base`. */
    struct section entries;
    struct span table;
    u64 base;
    /* Or, without one, our own. */
    ARRAY(struct extent) scanned;
};

/* Uses .eh_frame_hdr, and says whether the module has a usable one. */
bool fde_index_from_header(struct fde_index *index, struct module *module);
void fde_index_from_section(struct fde_index *index, struct section section, bool is_eh_frame);
void fde_index_done(struct fde_index *index);

/* Whether an entry covers `address`. Sets *ret to its range, or else to that of the gap. */
bool fde_index_find(const struct fde_index *index, u64 address, struct extent *ret);
