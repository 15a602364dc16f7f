/* Finds and reads the entries of a call-frame table. */
#pragma once

#include "native/base/memory.h"
#include "native/unwind/source.h"

/* One function's entry, with what it shares with others. */
struct fde {
    struct extent code;
    struct span shared_instructions;
    struct span instructions;
    u64 code_unit;
    s64 data_unit;
    u64 return_column;
    bool is_signal_frame;
};

struct fde_place {
    u64 start;  /* of its code */
    u64 offset; /* in the entries */
};

struct fde_index {
    struct section entries;
    bool is_eh_frame;
    /* The linker's sorted table: pairs of a function and its entry, as offsets from `base`. */
    struct span table;
    u64 base;
    /* Or, without one, our own. */
    ARRAY(struct fde_place) scanned;
};

/* Uses .eh_frame_hdr, and says whether the module has a usable one. */
bool fde_index_from_header(struct fde_index *index, struct module *module);
void fde_index_from_section(struct fde_index *index, struct section section, bool is_eh_frame);
void fde_index_done(struct fde_index *index);

/* Whether an entry covers `address`. If none does, `ret->code` is the gap. */
bool fde_index_find(const struct fde_index *index, u64 address, struct fde *ret);
