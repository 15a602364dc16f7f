#include "orchestrator/samplers/snapshot.h"

#include "bpf/x86_64.h"
#include "native/process_memory.h"

/* For a stack whose top is not known, or far off: a goroutine's, a fiber's, a Ruby thread's. */
#define STACK_BYTES_GUESSED (48 * KIB)
#define STACK_BYTES_AT_ROOT (16 * KIB)
#define STACK_BYTES_LIKELY_MAX (8 * MIB)
#define FRAME_CHAIN_MAX 64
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

void snapshot_take(struct snapshot *snapshot, const struct taken_sample *sample, u64 main_stack,
                   const struct walk_needs *needs)
{
    u32 tid = sample->record.thread.tid;
    plan_stack(snapshot, &sample->cursor, main_stack);
    plan_blocks(snapshot, needs);
    u8 *end = copy_places(snapshot, tid);

    /* Interpreters have no second stack, and their frame pointer is as likely a list's head. */
    u64 fp = sample->cursor.registers[REGISTER_FP];
    u64 other = needs->block_count ? 0 : find_other_stack(snapshot, tid, fp);
    struct iovec *last = &snapshot->places[snapshot->count];
    *last = place_at(other - FRAME_BYTES_LIKELY_MAX, STACK_BYTES_GUESSED);
    snapshot->copied[snapshot->count++] =
        other ? snapshot_read(tid, end, last->iov_len, (u64)last->iov_base) : 0;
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
    /* The second stack comes last, and is of no use once the thread has run on. */
    const u8 *from = snapshot->bytes;
    for (size_t i = 0; i < snapshot->count - moved; from += snapshot->copied[i++]) {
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
