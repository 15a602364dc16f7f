/* Decoders of the tables that lead from code to source. */
#pragma once

#include "native/span.h"
#include "runtimes/node/layout.h"

#define NODE_NOT_INLINED (-1)
#define NODE_NO_OFFSET (-1)

struct source_position {
    s32 script_offset; /* in characters */
    s32 inlining;      /* an index in the optimised code's list */
};

struct source_position node_unpack_position(const struct node_offsets *at, u64 packed);
u64 node_pack_position(const struct node_offsets *at, struct source_position position);

/* Reads a source position table. Each entry holds from its code offset to the next one's. */
struct position_reader {
    const struct node_offsets *at;
    struct span rest;
    s32 code_offset;
    u64 packed;
};

struct position_reader node_read_positions(const struct node_offsets *at, struct span table);
bool node_next_position(struct position_reader *reader);

/* Steps through baseline code, which has a stretch of instructions for each bytecode. */
struct baseline_reader {
    struct span rest;
    struct span bytecode;
    struct span sizes; /* of each bytecode, in three rows by the width of its operands */
    u64 bytecode_offset, next_bytecode_offset;
    u64 code_start, code_end;
};

/* Starts at the prologue. */
struct baseline_reader node_read_baseline(struct span table, struct span bytecode,
                                          struct span sizes);
bool node_next_baseline(struct baseline_reader *reader);
