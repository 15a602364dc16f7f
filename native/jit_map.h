/* The names that a JIT writes down for its code: a perf map, or a jitdump file. */
#pragma once

#include "native/base/cleanup.h"
#include "native/frame.h"

/* The oldest half is forgotten when there are more. */
#define JIT_ENTRIES_MAX (256U << 10)

#define JIT_UNKNOWN_NAME "[generated code]"

/* What ran at this address, between these times? */
struct jit_question {
    u64 address;
    u64 from;
    u64 to;
};

struct jit_map;

struct jit_map *jit_map_new(void);
void jit_map_free(struct jit_map *map);
DEFINE_AUTO(jit_map)

/* Reads what has been appended to the file since the last call. */
void jit_map_update(struct jit_map *map, int fd, u64 now);

/*
 * Answers the questions, whose addresses rise, that the file can answer so far. If `is_final`,
 * nothing is put off for what the JIT may still hold in its buffer.
 */
void jit_map_answer(const struct jit_map *map, int fd, const struct jit_question *questions,
                    size_t count, bool is_final, struct frame_sink *sink);
