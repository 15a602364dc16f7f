/* The thread pointer leads to the C library's block for the thread, which begins with its address.
 */
#include "orchestrator/samplers/thread_pointer.h"

#include <sys/syscall.h>

#include "native/base/text.h"
#include "orchestrator/processes/proc.h"
#include "orchestrator/samplers/snapshot.h"

/* The list of robust mutexes lies within this much of the block's start. */
#define BLOCK_BYTES_MAX KIB
#define MUSL_TID_WORD 6
/* musl's block ends a thread's stack; the first thread's is in the library's data or its heap. */
#define SEARCHED_BYTES (32 * KIB)
#define SEARCHED_PLACES_MAX 2048

u64 thread_pointer_ask(u32 tid)
{
    u64 head, size, words[BLOCK_BYTES_MAX / WORD_BYTES];
    if (syscall(SYS_get_robust_list, tid, &head, &size) < 0 || !head ||
        snapshot_read(tid, words, sizeof(words), head - sizeof(words)) < sizeof(words))
        return 0;
    /* glibc has the address in the first and third words. Empty lists point to themselves too. */
    for (size_t i = 0; i + 2 < LENGTH(words); i++)
        if (words[i] == head - sizeof(words) + i * WORD_BYTES && words[i + 2] == words[i])
            return words[i];
    return 0;
}

struct search {
    u32 tid;
    u32 own_tid; /* as its process sees it */
    u32 places;
    u64 found;
};

static bool search_place(const struct maps_line *line, void *context)
{
    struct search *search = context;
    if (!text_starts_with(line->access, "rw-p"))
        return true;
    u64 words[SEARCHED_BYTES / WORD_BYTES];
    u64 start = line->end - LESSER(line->end - line->start, sizeof(words));
    size_t count = snapshot_read(search->tid, words, line->end - start, start) / WORD_BYTES;
    for (size_t i = 0; i + MUSL_TID_WORD < count; i++)
        if (words[i] == start + i * WORD_BYTES && (u32)words[i + MUSL_TID_WORD] == search->own_tid)
            search->found = words[i];
    return !search->found && ++search->places < SEARCHED_PLACES_MAX;
}

u64 thread_pointer_search(u32 tid)
{
    struct search search = {.tid = tid, .own_tid = tid};
    (void)proc_status_number(tid, "NSpid:", &search.own_tid);
    proc_read_maps(tid, search_place, &search);
    return search.found;
}
