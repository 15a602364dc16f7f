/*
 * A perf map or jitdump gives the same names in the end, whether it is read whole or as it grows.
 * The input is the file, in which the first form feed stands for more bytes than one read takes.
 */
#include "native/jit_map.h"
#include "tests/fuzz/support.h"

#define PIECES 3
#define PLACES 16
#define JITDUMP_HEADER_BYTES 40

void fuzz_prepare(void)
{
}

static u64 names_between(const struct jit_map *map, int fd, u64 from, u64 to, bool is_final)
{
    struct jit_question questions[PLACES];
    for (u64 i = 0; i < PLACES; i++)
        questions[i] = (struct jit_question){i + 1 < PLACES ? i * 0x800 : UINT64_MAX, from, to};
    struct checking_sink sink = checking_sink(PLACES);
    jit_map_answer(map, fd, questions, PLACES, is_final, &sink.sink);
    REQUIRE(sink.outermost_count <= PLACES);
    return sink.hash;
}

static struct buffer stretched(struct span input)
{
    static u8 filler[64 * KIB];
    const u8 *feed = memchr(input.bytes, '\f', input.size);
    size_t before = feed ? (size_t)(feed - input.bytes) : input.size;
    struct buffer file = {};
    buffer_append(&file, input.bytes, before);
    if (feed) {
        buffer_append(&file, memset(filler, 'x', sizeof(filler)), sizeof(filler));
        buffer_append(&file, feed, input.size - before);
    }
    return file;
}

void fuzz_one(struct span input)
{
    CLEANUP(buffer_done) struct buffer file = stretched(input);
    AUTO_FD int fd = fuzz_file((struct span){});
    AUTO(jit_map) *growing = jit_map_new();
    for (u64 piece = 1; piece <= PIECES; piece++) {
        /* A JIT writes its header at once. */
        size_t size =
            LESSER(GREATER(file.count * piece / PIECES, JITDUMP_HEADER_BYTES), file.count);
        REQUIRE(pwrite(fd, file.items, size, 0) == (ssize_t)size);
        jit_map_update(growing, fd, 100 * piece);
        (void)names_between(growing, fd, 100 * piece - 50, 100 * piece, false);
    }
    AUTO(jit_map) *whole = jit_map_new();
    jit_map_update(whole, fd, 100);
    REQUIRE(names_between(growing, fd, UINT64_MAX, UINT64_MAX, true) ==
            names_between(whole, fd, UINT64_MAX, UINT64_MAX, true));

    REQUIRE(ftruncate(fd, (off_t)file.count / 2) == 0);
    (void)names_between(growing, fd, 0, 1000, true);
    jit_map_update(growing, fd, 1000);
    (void)names_between(growing, fd, 0, 1000, true);
}
