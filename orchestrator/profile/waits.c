#include "orchestrator/profile/waits.h"

#include <inttypes.h>

#include "native/base/clock.h"
#include "native/base/text.h"
#include "orchestrator/profile/tables.h"

/* How far from the leaf the scheduler is looked for, and from the kernel a function to sleep in. */
#define SAMPLER_FRAMES_MAX 8
#define SLEEP_FRAMES_MAX 12

static const struct {
    const char *title, *marker, *fact;
} kinds[SAMPLE_KIND_COUNT] = {
    [SAMPLE_RUN_QUEUE] = {"run queue", "[wait: run queue]", "latency_run_queue"},
    [SAMPLE_DISK] = {"disk", "[wait: disk]", "latency_disk"},
    [SAMPLE_NETWORK] = {"network", "[wait: network]", "latency_network"},
    [SAMPLE_LOCK] = {"lock", "[wait: lock]", "latency_lock"},
    [SAMPLE_SLEEP] = {"sleep", "[wait: sleep]", "latency_sleep"},
    [SAMPLE_OTHER_WAIT] = {"other", "[wait: other]", "latency_other"},
};

/* Parts of kernel functions' names. The innermost function that has one decides. */
static const struct {
    enum sample_kind kind;
    const char *parts[16];
} clues[] = {
    {SAMPLE_DISK,
     {"io_schedule", "folio_wait", "wait_on_page", "wait_on_buffer", "blk_", "submit_bio", "jbd2_",
      "fsync", "balance_dirty", "xlog_", "swap", "rpc_wait", "fuse_", "io_getevents"}},
    {SAMPLE_LOCK, {"futex", "mutex_lock", "rwsem_", "flock", "fcntl_setlk", "semtimedop"}},
    {SAMPLE_SLEEP, {"nanosleep", "sigsuspend", "sys_pause"}},
    {SAMPLE_NETWORK,
     {"sk_wait", "sk_stream_wait", "sock_", "skb_", "inet_", "tcp_", "udp_", "unix_", "ep_poll",
      "epoll_wait", "do_select", "sys_select", "sys_poll", "sys_ppoll"}},
};

const char *wait_title(enum sample_kind kind)
{
    return kinds[kind].title;
}

enum sample_kind wait_of_marker(const char *name)
{
    for (enum sample_kind kind = SAMPLE_RUN_QUEUE; kind < SAMPLE_KIND_COUNT; kind++)
        if (strcmp(name, kinds[kind].marker) == 0)
            return kind;
    return SAMPLE_ON_CPU;
}

static const char *name_of(const struct profile *profile, u32 frame)
{
    return profile_text(profile, profile_frame_row(profile, frame)->name);
}

static enum sample_kind kind_of_function(const char *name)
{
    for (size_t i = 0; i < LENGTH(clues); i++)
        for (const char *const *part = clues[i].parts; *part; part++)
            if (strstr(name, *part))
                return clues[i].kind;
    return SAMPLE_OTHER_WAIT;
}

static enum sample_kind kind_of_runtime_function(const char *name, enum sample_kind otherwise)
{
    /* Ruby waits for these in poll(). */
    static const char *const locks[] = {"Mutex#", "Monitor#", "Queue#", "ConditionVariable#",
                                        "Thread#"};
    for (size_t i = 0; i < LENGTH(locks); i++)
        if (strstr(name, locks[i]))
            return SAMPLE_LOCK;
    return strcasestr(name, "sleep") ? SAMPLE_SLEEP : otherwise;
}

static enum sample_kind kind_of_block(const struct profile *profile, bool timed_out,
                                      const u32 *frames, size_t depth)
{
    enum sample_kind kind = SAMPLE_OTHER_WAIT;
    size_t at = 0;
    for (; at < depth && profile_frame_row(profile, frames[at])->kind == FRAME_KERNEL; at++)
        if (kind == SAMPLE_OTHER_WAIT)
            kind = kind_of_function(name_of(profile, frames[at]));
    if (kind != SAMPLE_LOCK && kind != SAMPLE_NETWORK)
        return kind;

    /* Runtimes sleep on a futex or in poll(). A futex that times out may still be a lock's. */
    if (timed_out && kind == SAMPLE_NETWORK)
        return SAMPLE_SLEEP;
    for (size_t end = LESSER(depth, at + SLEEP_FRAMES_MAX); at < end; at++) {
        const struct frame_row *frame = profile_frame_row(profile, frames[at]);
        const char *name = profile_text(profile, frame->name);
        if (frame->kind > FRAME_NATIVE)
            return kind_of_runtime_function(name, kind);
        if (timed_out && strcasestr(name, "sleep"))
            return SAMPLE_SLEEP;
    }
    return kind;
}

enum sample_kind wait_classify(struct profile *profile, enum wait_state state, u32 **frames,
                               size_t *depth)
{
    for (size_t i = 0; i < LESSER(*depth, SAMPLER_FRAMES_MAX); i++)
        if (strcmp(name_of(profile, (*frames)[i]), "__schedule") == 0) {
            *frames += i;
            *depth -= i;
            break;
        }
    enum sample_kind kind = state == WAIT_RUNNABLE
                                ? SAMPLE_RUN_QUEUE
                                : kind_of_block(profile, state == WAIT_TIMED_OUT, *frames, *depth);
    *--*frames = profile_add_frame(profile, &(struct frame){.name = kinds[kind].marker});
    ++*depth;
    return kind;
}

u32 latency_bucket(u64 length)
{
    u64 microseconds = length / MICROSECOND;
    return microseconds ? LESSER(64 - (u32)__builtin_clzl(microseconds), LATENCY_BUCKETS - 1) : 0;
}

void latencies_store(const struct latencies *latencies, struct profile *profile)
{
    for (size_t kind = SAMPLE_RUN_QUEUE; kind < SAMPLE_KIND_COUNT; kind++) {
        char text[LATENCY_BUCKETS * sizeof("18446744073709551615,")];
        size_t length = 0, wanted = 0;
        for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
            u64 count = latencies->counts[kind][i];
            length += (size_t)sprintf(text + length, "%s%" PRIu64, i ? "," : "", count);
            wanted = count ? length : wanted;
        }
        text[wanted] = '\0';
        if (wanted)
            profile_add_fact(profile, kinds[kind].fact, text);
    }
}

void latencies_load(const struct profile *profile, struct latencies *ret)
{
    *ret = (struct latencies){};
    for (size_t kind = SAMPLE_RUN_QUEUE; kind < SAMPLE_KIND_COUNT; kind++) {
        char *at = (char *)profile_fact(profile, kinds[kind].fact);
        for (size_t i = 0; at && *at && i < LATENCY_BUCKETS; i++)
            ret->counts[kind][i] = strtoull(at + (i > 0), &at, 10);
    }
}
