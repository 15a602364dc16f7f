/*
 * The perf sampler. The kernel records the registers, the stack and its own frames, and wakes a
 * reader that is bound to the same CPU. So as a rule the reader takes that CPU from the sampled
 * thread at the very instruction of the sample, and the heap holds still while it is copied.
 */
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "native/base/clock.h"
#include "native/base/log.h"
#include "orchestrator/samplers/perf_rings.h"
#include "orchestrator/samplers/perf_threads.h"
#include "orchestrator/samplers/snapshot.h"
#include "orchestrator/samplers/x86_64.h"

/* Each record has room for the whole copy, however short the stack. */
#define RING_BYTES_MIN (2 * PERF_RECORD_BYTES_MAX)
#define COPY_BYTES (PERF_RECORD_BYTES_MAX - WORD_BYTES)

#define APPROXIMATE "runtime frames are approximate, and --off-cpu is not available"

/* Followed by the chain, the kind of registers, those, and the stack between its two sizes. */
struct perf_sample {
    struct perf_event_header header;
    u32 pid, tid;
    u64 time, period, chain_count;
    u64 rest[];
};

struct perf_loss {
    struct perf_event_header header;
    u64 id, count;
};

struct reader {
    struct perf *perf;
    const struct perf_ring *ring;
    pthread_t thread;
    _Atomic bool is_bound; /* a CPU that goes offline lets its threads go */
    struct snapshot snapshot;
    u64 spare[PERF_RECORD_BYTES_MAX / WORD_BYTES];
};

struct perf {
    struct inbox inbox;
    struct perf_rings rings;
    struct perf_threads *threads;
    ARRAY(struct reader *) readers;
    int quit;
    u64 period;
};

static bool move_to(int cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)cpu, &cpus);
    return sched_setaffinity(0, sizeof(cpus), &cpus) == 0;
}

static long own_switches(void)
{
    struct rusage usage = {};
    (void)getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw + usage.ru_nvcsw;
}

/* Blocks are copied only while the thread cannot run: it sleeps, or we have its CPU. */
static void take_snapshot(struct reader *reader, const struct taken_sample *sample,
                          const struct thread_facts *facts, struct walk_needs *needs)
{
    bool is_elsewhere = needs->block_count && facts->cpu >= 0 && facts->cpu != sched_getcpu();
    if (needs->block_count && (!is_elsewhere || move_to(facts->cpu))) {
        long switches = own_switches();
        snapshot_take(&reader->snapshot, sample, facts->main_stack, needs);
        bool held_still = own_switches() == switches;
        if (is_elsewhere)
            (void)move_to(reader->ring->cpu);
        if (held_still)
            return;
    }
    needs->read_live_memory |= needs->block_count > 0;
    needs->block_count = 0;
    snapshot_take(&reader->snapshot, sample, facts->main_stack, needs);
}

/* Yields whether the sample is urgent. */
static bool add_user_stack(struct reader *reader, const struct perf_registers *registers,
                           const struct thread_facts *facts, struct taken_sample *sample)
{
    const u64 *room = (const void *)(registers + 1);
    const u8 *stack = (const void *)(room + 1);
    size_t size = *room ? room[1 + *room / WORD_BYTES] : 0;
    CURSOR_LOAD(&sample->cursor, registers);
    sample->cursor.thread_pointer = facts->thread_pointer;

    struct walk_needs needs;
    hot_blocks_of(reader->perf->inbox.hot_blocks, &facts->thread, &needs);
    take_snapshot(reader, sample, facts, &needs);
    snapshot_pack(&reader->snapshot, stack, size, sample);
    /* In an exec or an exit, the registers are of a program that is no more. */
    if (sample->memory.count > 0 || sample->record.kernel_count == 0)
        sample->record.stack_status = WALK_DEFERRED;
    return needs.read_live_memory;
}

static void on_sample(struct reader *reader, const struct perf_sample *given)
{
    struct thread_facts facts;
    /* The idle task has no PID, nor has any outside our namespace. */
    if (!given->pid || !perf_threads_find(reader->perf->threads, given->pid, given->tid, &facts))
        return;
    struct taken_sample sample = {
        .record = {.header = {RECORD_SAMPLE, (u32)reader->ring->cpu, given->time},
                   .thread = facts.thread,
                   .weight = given->period,
                   .heap_status = WALK_WHOLE,
                   .stack_status = WALK_WHOLE,
                   .is_kernel_thread = facts.is_kernel_thread},
    };
    for (u64 i = 0; i < given->chain_count; i++)
        if (given->rest[i] < PERF_CONTEXT_MAX && sample.record.kernel_count < KERNEL_FRAMES_MAX)
            sample.kernel_frames[sample.record.kernel_count++] = given->rest[i];

    const u64 *kind = &given->rest[given->chain_count];
    bool is_urgent = false;
    if (*kind == PERF_SAMPLE_REGS_ABI_32)
        sample.record.stack_status = WALK_32_BIT;
    else if (*kind == PERF_SAMPLE_REGS_ABI_64 && !facts.is_kernel_thread)
        is_urgent = add_user_stack(reader, (const void *)(kind + 1), &facts, &sample);
    inbox_put_sample(&reader->perf->inbox, &sample, is_urgent);
}

static void *read_ring(void *argument)
{
    struct reader *reader = argument;
    struct pollfd watched[] = {{reader->ring->fd, POLLIN, 0}, {reader->perf->quit, POLLIN, 0}};
    (void)pthread_setname_np(pthread_self(), "weave-perf");
    inbox_hasten_thread();
    while (!watched[1].revents) {
        if (!reader->is_bound) {
            reader->is_bound = true;
            (void)move_to(reader->ring->cpu);
        }
        (void)poll(watched, LENGTH(watched), -1);
        for (const struct perf_event_header *record;
             (record = perf_ring_peek(reader->ring, reader->spare));) {
            if (record->type == PERF_RECORD_SAMPLE)
                on_sample(reader, (const void *)record);
            else if (record->type == PERF_RECORD_LOST)
                inbox_count_lost(&reader->perf->inbox, ((const struct perf_loss *)record)->count);
            perf_ring_pop(reader->ring, record);
        }
    }
    return nullptr;
}

static struct perf *perf_of(const struct sampler *sampler)
{
    return CONTAINER_OF(sampler, struct perf, inbox.sampler);
}

static void free_perf(struct sampler *sampler)
{
    struct perf *perf = perf_of(sampler);
    (void)eventfd_write(perf->quit, 1);
    ARRAY_FOREACH(reader, perf->readers) {
        if (!inbox_join_thread((*reader)->thread))
            return;
        free(*reader);
    }
    ARRAY_FREE(perf->readers);
    perf_rings_close(&perf->rings);
    process_events_free(sampler->events);
    perf_threads_free(perf->threads);
    close_fd(&perf->quit);
    inbox_done(&perf->inbox);
    free(perf);
}

static int open_clocks(struct perf *perf, const struct sampling *sampling)
{
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = SECOND / sampling->frequency,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = PERF_REGISTERS_MASK,
        .sample_stack_user = COPY_BYTES,
        .wakeup_events = 1,
        .disabled = true,
        .exclude_idle = true,
        .exclude_callchain_user = true,
    };
    size_t bytes = get_nprocs_conf() <= 8 ? MIB : 512 * KIB;
    int r;
    while ((r = perf_rings_open(&perf->rings, attributes, sampling->selection, bytes)) < 0)
        if (r == -ENOBUFS && bytes > RING_BYTES_MIN)
            bytes /= 2;
        else if (r == -EACCES && !attributes.exclude_kernel)
            attributes.exclude_kernel = attributes.exclude_callchain_kernel = true;
        else
            return perf_rings_log_error(r);
    perf->inbox.sampler.lacks =
        attributes.exclude_kernel ? "time in the kernel is left out, " APPROXIMATE : APPROXIMATE;
    return 0;
}

static int start_new_readers(struct perf *perf)
{
    while (perf->readers.count < perf->rings.list.count) {
        AUTO_FREE struct reader *reader = NEW(struct reader);
        reader->perf = perf;
        reader->ring = &perf->rings.list.items[perf->readers.count];
        int r = inbox_start_thread(&reader->thread, read_ring, reader);
        if (r < 0)
            return r;
        ARRAY_PUSH(perf->readers, STEAL(reader));
    }
    return 0;
}

static int add_cpu(struct sampler *sampler, int cpu)
{
    struct perf *perf = perf_of(sampler);
    ARRAY_FOREACH(reader, perf->readers)
        if ((*reader)->ring->cpu == cpu)
            (*reader)->is_bound = false;
    return perf_rings_add_cpu(&perf->rings, cpu, perf->period) ?: start_new_readers(perf);
}

static int open_perf(const struct sampling *sampling, struct sampler_listener *listener,
                     struct sampler **ret)
{
    const struct selection *selection = sampling->selection;
    struct perf *perf = NEW(struct perf);
    struct sampler *sampler = &perf->inbox.sampler;
    perf->threads = perf_threads_new(selection, &perf->inbox);
    perf->quit = eventfd(0, EFD_CLOEXEC);
    int r = inbox_init(&perf->inbox, &perf_sampler, listener);
    /* These come first, since our rings take what is left of the memory that may be locked. */
    if (r == 0)
        r = process_events_open(listener->events,
                                selection->kind == SELECT_PIDS ? selection : &(struct selection){},
                                &sampler->events);
    if (r == 0)
        r = open_clocks(perf, sampling);
    if (r == 0)
        r = start_new_readers(perf);
    if (r < 0) {
        free_perf(sampler);
        return r;
    }
    *ret = sampler;
    return 0;
}

static int set_period(struct sampler *sampler, u64 period)
{
    struct perf *perf = perf_of(sampler);
    if (perf->period == period)
        return 0;
    perf->period = period;
    /* Events that were inherited keep their period. Each sample says which it had. */
    return perf_events_set_period(&perf->rings.writers, period);
}

const struct sampler_kind perf_sampler = {
    .name = "perf",
    .reads_heap_later = true,
    .open = open_perf,
    .free = free_perf,
    .set_period = set_period,
    .add_cpu = add_cpu,
    .drain = inbox_drain,
    .learn = inbox_learn,
    .may_select = inbox_may_select,
    .lost = inbox_lost,
};
