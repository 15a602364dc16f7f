/* Go's own table of functions (the pclntab), which survives stripping. Go 1.16 and later. */
#pragma once

#include "native/unwind/source.h"

/* The three layouts, by the release that began each. */
enum go_format {
    GO_1_16,
    GO_1_18,
    GO_1_20,
};

struct go_table {
    const struct module *module;
    enum go_format format;
    u64 function_count;
    u64 text;      /* what function addresses are relative to */
    u64 func_data; /* what the addresses of inline trees are relative to */
    struct span names;
    struct span unit_files; /* for each compilation unit, offsets into `files` */
    struct span files;
    struct span values; /* the tables of values by address */
    struct span functions;
};

struct go_function {
    const struct go_table *table;
    struct extent code;
    const char *name;
    bool writes_sp; /* assembly that moves the stack pointer in ways that no table tells */
    u32 first_line;
    u32 unit;
    /* Offsets of tables of values, or 0. */
    u32 frame_sizes;
    u32 files;
    u32 lines;
    u32 inline_indexes;
    struct span inline_tree;
};

bool is_go_module(struct module *module);

/* Whether `address` is in a Go function. If not, *ret_gap is the stretch around it that has none.
 */
bool go_find_function(struct module *module, u64 address, struct go_function *ret,
                      struct extent *ret_gap);

/* A walk through a table of values: `value` holds for `code`. */
struct go_values {
    struct span rest;
    struct extent code;
    s32 value;
};

struct go_values go_values_begin(const struct go_function *function, u32 table);
bool go_values_next(struct go_values *values);

/* The value that a table gives for `address`, or -1. */
s32 go_value_at(const struct go_function *function, u32 table, u64 address);
