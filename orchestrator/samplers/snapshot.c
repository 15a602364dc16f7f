#include "orchestrator/samplers/snapshot.h"

#include "bpf/x86_64.h"
#include "native/process_memory.h"

/* For a stack whose top is not known, or far off: a goroutine's, a fiber's, a Ruby thread's. */
#define STACK_BYTES_GUESSED (48 * KIB)
#define STACK_BYTES_AT_ROOT (16 * KIB)
#define STACK_BYTES_LIKELY_MAX (8 * MIB)
#define FRAME_CHAIN_MAX 64
/* Go's heap lies between these: above a program that is not moved, below libraries. */
#define GO_HEAP_START (1UL << 32)
#define GO_HEAP_END (7UL << 44)
#define GOROUTINE_TRIES_MAX 6
/* What a function on a second stack may have below its frame pointer. */
#define FRAME_BYTES_LIKELY_MAX KIB
/* A thread with this much of its stack unchanged is where it was. */
#define COMPARED_BYTES KIB

static struct iovec place_at(u64 address, size_t size)
{
    return (struct iovec){(void *)address, size};
}

size_t snapshot_read(u32 tid, void *into, size_t size, u64 address)
{
    struct iovec place = place_at(address, size);
    ssize_t count = process_vm_readv((pid_t)tid, &(struct iovec){into, size}, 1, &place, 1, 0);
    return (size_t)GREATER(count, 0);
}

static void plan_stack(struct snapshot *snapshot, const struct walk_cursor *cursor, u64 main_stack)
{
    /* C libraries put a thread's own block just above its stack. */
    u64 start = cursor->registers[REGISTER_SP] - RED_ZONE_BYTES;
    u64 size = LESSER(main_stack - start, cursor->thread_pointer - start);
    bool is_whole = size < SNAPSHOT_STACK_BYTES_MAX - WORD_BYTES;
    snapshot->places[0] = place_at(start, is_whole ? size + WORD_BYTES : STACK_BYTES_GUESSED);
    snapshot->count = 1;
    if (is_whole || size > STACK_BYTES_LIKELY_MAX)
        return;
    /* One huge frame may be all that lies between: a Ruby thread keeps its VM's stack in one. */
    snapshot->places[snapshot->count++] =
        place_at(start + size + WORD_BYTES - STACK_BYTES_AT_ROOT, STACK_BYTES_AT_ROOT);
}

static void plan_blocks(struct snapshot *snapshot, const struct walk_needs *needs)
{
    for (u32 i = 0; i < needs->block_count; i++)
        if (i > 0 && needs->blocks[i].address == needs->blocks[i - 1].address + BLOCK_BYTES)
            snapshot->places[snapshot->count - 1].iov_len += BLOCK_BYTES;
        else
            snapshot->places[snapshot->count++] = place_at(needs->blocks[i].address, BLOCK_BYTES);
}

/* A read ends at the first page that is not there, so this goes on from the next place. */
static u8 *copy_places(struct snapshot *snapshot, u32 tid)
{
    u8 *into = snapshot->bytes;
    for (size_t i = 0; i < snapshot->count;) {
        struct iovec room = {into, (size_t)(snapshot->bytes + sizeof(snapshot->bytes) - into)};
        ssize_t result =
            process_vm_readv((pid_t)tid, &room, 1, &snapshot->places[i], snapshot->count - i, 0);
        size_t left = (size_t)GREATER(result, 0);
        bool is_hopeless = result < 0 && errno != EFAULT;
        for (bool is_cut = false; i < snapshot->count && (!is_cut || is_hopeless); i++) {
            snapshot->copied[i] = LESSER(left, snapshot->places[i].iov_len);
            is_cut = snapshot->copied[i] < snapshot->places[i].iov_len;
            left -= snapshot->copied[i];
            into += snapshot->copied[i];
        }
    }
    return into;
}

/* Go runs C and its own runtime on a second stack, which only frame pointers lead out of. */
static u64 find_other_stack(const struct snapshot *snapshot, u32 tid, u64 fp)
{
    u64 start = (u64)snapshot->places[0].iov_base, next = 0;
    for (u32 i = 0; i < FRAME_CHAIN_MAX && fp >= PAGE_BYTES && fp % WORD_BYTES == 0; i++) {
        if (fp < start || fp - start + WORD_BYTES > snapshot->copied[0])
            return snapshot_read(tid, &next, sizeof(next), fp) && next - fp - 1 < MIB ? fp : 0;
        memcpy(&fp, snapshot->bytes + (fp - start), sizeof(fp));
    }
    return 0;
}

/* Yields where the next copy goes. */
static u8 *copy_one_more(struct snapshot *snapshot, u32 tid, u8 *into, struct iovec place)
{
    size_t copied = snapshot_read(tid, into, place.iov_len, (u64)place.iov_base);
    snapshot->places[snapshot->count] = place;
    snapshot->copied[snapshot->count++] = copied;
    return into + copied;
}

/*
 * A call from Go to C has saved how deep the goroutine's stack was, and then the goroutine, which
 * begins with that stack's two ends. Yields the goroutine, or 0.
 */
static u64 find_goroutine(const struct snapshot *snapshot, u32 tid, u64 *ret_sp)
{
    u32 tries = 0;
    for (size_t at = 0; at + 2 * WORD_BYTES <= snapshot->copied[0] && tries < GOROUTINE_TRIES_MAX;
         at += WORD_BYTES) {
        u64 saved[2], ends[2];
        memcpy(saved, snapshot->bytes + at, sizeof(saved));
        if (saved[1] < GO_HEAP_START || saved[1] >= GO_HEAP_END || saved[0] - 1 >= MIB ||
            saved[0] % WORD_BYTES)
            continue;
        tries++;
        if (snapshot_read(tid, ends, sizeof(ends), saved[1]) == sizeof(ends) &&
            saved[0] < ends[1] - ends[0] && __builtin_popcountl(ends[1] - ends[0]) == 1) {
            *ret_sp = ends[1] - saved[0];
            return saved[1];
        }
    }
    return 0;
}

void snapshot_take(struct snapshot *snapshot, const struct taken_sample *sample, u64 main_stack,
                   const struct walk_needs *needs)
{
    u32 tid = sample->record.thread.tid;
    plan_stack(snapshot, &sample->cursor, main_stack);
    plan_blocks(snapshot, needs);
    u8 *end = copy_places(snapshot, tid);
    snapshot->first_of_other_stack = snapshot->count;
    /* Interpreters have no second stack, and their frame pointer is as likely a list's head. */
    if (needs->block_count > 0)
        return;

    u64 other = 0;
    bool is_threads_own = snapshot->places[0].iov_len != STACK_BYTES_GUESSED;
    u64 goroutine = is_threads_own ? find_goroutine(snapshot, tid, &other) : 0;
    if (goroutine)
        end = copy_one_more(snapshot, tid, end, place_at(goroutine, 2 * WORD_BYTES));
    else
        other = find_other_stack(snapshot, tid, sample->cursor.registers[REGISTER_FP]);
    if (other)
        (void)copy_one_more(snapshot, tid, end,
                            place_at(other - FRAME_BYTES_LIKELY_MAX, STACK_BYTES_GUESSED));
}

static bool has_moved(const struct snapshot *snapshot, const u8 *earlier, size_t size)
{
    size_t compared = LESSER(size, COMPARED_BYTES);
    return size > 0 && (snapshot->copied[0] < RED_ZONE_BYTES + compared ||
                        memcmp(snapshot->bytes + RED_ZONE_BYTES, earlier, compared) != 0);
}

void snapshot_pack(struct snapshot *snapshot, const u8 *earlier, size_t size,
                   struct taken_sample *sample)
{
    size_t total = size = LESSER(size, snapshot->places[0].iov_len - RED_ZONE_BYTES);
    for (size_t i = 0; i < snapshot->count; i++)
        total += snapshot->copied[i] + 2 * sizeof(struct memory_copy);
    ARRAY_RESERVE(sample->memory, total);

    bool moved = has_moved(snapshot, earlier, size) || snapshot->copied[0] < RED_ZONE_BYTES + size;
    if (!moved && size > 0)
        memcpy(snapshot->bytes + RED_ZONE_BYTES, earlier, size);
    /* The second stack is of no use once the thread has run on. */
    size_t count = moved ? snapshot->first_of_other_stack : snapshot->count;
    const u8 *from = snapshot->bytes;
    for (size_t i = 0; i < count; from += snapshot->copied[i++]) {
        if (snapshot->copied[i] > 0)
            memory_copies_add(&sample->memory, (u64)snapshot->places[i].iov_base, from,
                              snapshot->copied[i]);
        if (i == 0 && moved && size > 0) {
            sample->later_bytes = (u32)sample->memory.count;
            memory_copies_add(&sample->memory, sample->cursor.registers[REGISTER_SP], earlier,
                              size);
        }
    }
}
