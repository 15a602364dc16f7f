/* What the fuzz targets share. */
#pragma once

#include <stdint.h>

#include "native/base/cleanup.h"
#include "native/base/memory.h"
#include "native/frame.h"
#include "native/span.h"

/* Each target defines these. */
void fuzz_prepare(void);
void fuzz_one(struct span input);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
[[noreturn]] void fuzz_fail(const char *file, int line, const char *condition);

/* Defines what the linker calls in place of a function that targets.mk lists. */
#define WRAP(result, name, ...)        \
    result __real_##name(__VA_ARGS__); \
    result __wrap_##name(__VA_ARGS__); \
    result __wrap_##name(__VA_ARGS__)

/* libFuzzer's own mutations, and what takes their place in a target that defines it. */
size_t LLVMFuzzerMutate(u8 *bytes, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(u8 *bytes, size_t size, size_t room, unsigned seed);

u64 fuzz_any(u64 *state);
/* Small numbers, those at the edges of each width, and all between. */
u64 fuzz_telling(u64 *state);

/* A new file in memory. */
int fuzz_file(struct span content);
/* The files in the folder $FUZZ_SEEDS, in the order of their names. There must be one. */
size_t fuzz_load_seeds(struct buffer **ret);

/* Takes anything that is written. */
extern FILE *fuzz_nowhere;
/* How many errors were logged for this input. */
extern int fuzz_errors;

/* Requires that each frame is one that the supervisor would accept, for one of `count` places. */
struct checking_sink {
    struct frame_sink sink;
    size_t count;
    size_t outermost_count;
    u64 hash; /* of the names and their places */
};
struct checking_sink checking_sink(size_t count);
