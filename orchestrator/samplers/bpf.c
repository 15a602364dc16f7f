/* Loads the BPF sampler and reads its ring buffer. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "bpf/store.h"
#include "native/base/clock.h"
#include "native/base/log.h"
#include "native/process_memory.h"
#include "orchestrator/samplers/perf_events.h"
#include "orchestrator/samplers/sampler.h"
#include "orchestrator/supervision/loop.h"

#include <sampler.skel.h>

/* PROC_PID_INIT_INO: the host's own PID namespace. */
#define FIRST_NAMESPACE_INODE 0xeffffffcU
#define RING_BYTES_MIN MIB
#define RING_BYTES_MAX (32 * MIB)
/* Room for bursts of deferred walks, for each sample a second. */
#define RING_BYTES_PER_RATE (2 * KIB)
#define WAITS_PER_RATE 16
#define DRAIN_TIME_MAX (10 * MILLISECOND)
/* Beside a longer period, the work that a sample causes is too short to matter. */
#define PUT_OFF_PERIOD_MAX (4 * MILLISECOND)
#define SELECTION_BYTES (PID_LIMIT / 8)

/* What has arrived of the next sample from one CPU. */
struct pieces {
    u64 time;
    struct buffer memory;
    struct walk_cursor *cursor;
};

struct bpf {
    struct sampler sampler;
    struct sampler_listener *listener;
    struct sampler_bpf *program;
    struct ring_buffer *ring;
    struct watch watch;
    struct watch put_off;
    bool is_put_off;
    struct perf_events clocks;
    u64 *selected_pids;
    struct pieces *pieces;
    size_t cpu_count;
    u64 drain_until;
};

static void pieces_clear(struct pieces *pieces)
{
    buffer_done(&pieces->memory);
    free(STEAL(pieces->cursor));
}

static int on_record(void *context, void *data, UNUSED size_t size)
{
    struct bpf *bpf = context;
    const struct record_header *header = data;
    if (header->type == RECORD_PROCESS) {
        bpf->listener->announce(bpf->listener, data);
        return 0;
    }
    if (header->type == RECORD_WAIT_END) {
        bpf->listener->end_wait(bpf->listener, data);
        return 0;
    }
    struct pieces *pieces = &bpf->pieces[header->cpu];
    if (pieces->time != header->time) /* their sample was lost */
        pieces_clear(pieces);
    pieces->time = header->time;

    if (header->type == RECORD_MEMORY) {
        const struct memory_record *record = data;
        memory_copies_add(&pieces->memory, record->address, record->bytes, record->size);
    } else if (header->type == RECORD_CURSOR) {
        const struct cursor_record *record = data;
        pieces->cursor = duplicate(&record->cursor, sizeof(record->cursor));
    } else {
        struct capture capture = {
            .sample = data,
            .cursor = pieces->cursor,
            .memory = &pieces->memory,
        };
        bpf->listener->handle(bpf->listener, &capture);
        pieces_clear(pieces);
        /* Samples may come as fast as they are handled, and the loop has other things to do. */
        return header->time > bpf->drain_until ? -EAGAIN : 0;
    }
    return 0;
}

/*
 * Work that began just after a tick would be over before the next, and its time would count for
 * the thread that it interrupted. So it begins at a random point of the period.
 */
static void on_wake_up(struct watch *watch)
{
    struct bpf *bpf = CONTAINER_OF(watch, struct bpf, watch);
    u64 period = bpf->program->bss->period;
    if (!bpf->is_put_off && period && period <= PUT_OFF_PERIOD_MAX)
        bpf->is_put_off = loop_set_alarm(&bpf->put_off, 1 + arc4random_uniform((u32)period)) == 0;
    if (!bpf->is_put_off)
        bpf->listener->wake(bpf->listener);
}

static void on_put_off(struct watch *watch)
{
    struct bpf *bpf = CONTAINER_OF(watch, struct bpf, put_off);
    loop_acknowledge(watch);
    bpf->is_put_off = false;
    bpf->listener->wake(bpf->listener);
}

__attribute__((format(printf, 2, 0))) static int print_libbpf(enum libbpf_print_level level,
                                                              const char *format, va_list arguments)
{
    if (level != LIBBPF_WARN || log_threshold < LOG_LEVEL_DEBUG)
        return 0;
    return vfprintf(stderr, format, arguments);
}

static u32 ring_bytes(const struct bpf *bpf, const struct sampling *sampling)
{
    u64 wanted = bpf->cpu_count * sampling->frequency * RING_BYTES_PER_RATE *
                 (sampling->off_cpu ? WAITS_PER_RATE : 1);
    u32 bytes = RING_BYTES_MIN;
    while (bytes < wanted && bytes < RING_BYTES_MAX)
        bytes *= 2;
    return bytes;
}

static int load(struct bpf *bpf, const struct sampling *sampling, const struct stat *namespace)
{
    const struct selection *selection = sampling->selection;
    /* Before Linux 5.11, maps count as locked memory. */
    (void)setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    (void)libbpf_set_print(print_libbpf);
    struct sampler_bpf *program = bpf->program = sampler_bpf__open();
    if (!program)
        return or_errno(-1);
    program->rodata->settings = (struct sampler_settings){
        .namespace_device = namespace->st_dev,
        .namespace_inode = namespace->st_ino,
        .in_first_namespace = namespace->st_ino == FIRST_NAMESPACE_INODE,
        .selection = selection->kind,
        .cgroup_id = selection->cgroup_id,
        .cgroup_hierarchy = selection->cgroup_hierarchy,
        .ring_bytes = ring_bytes(bpf, sampling),
    };
    (void)bpf_map__set_max_entries(program->maps.ring, ring_bytes(bpf, sampling));
    (void)bpf_map__set_max_entries(program->maps.captures, (u32)bpf->cpu_count);
    (void)bpf_map__set_max_entries(program->maps.selected_pids,
                                   selection->kind == SELECT_PIDS ? PID_LIMIT / 64 : 1);
    (void)bpf_map__set_max_entries(program->maps.waits, sampling->off_cpu ? WAITS_MAX : 1);
    (void)bpf_map__set_max_entries(program->maps.switch_rates,
                                   sampling->off_cpu ? SWITCH_RATES : 1);
    (void)bpf_program__set_autoload(program->progs.weave_sample, sampling->on_cpu);
    (void)bpf_program__set_autoload(program->progs.weave_switch, sampling->off_cpu);
    (void)bpf_program__set_autoload(program->progs.weave_wake, sampling->off_cpu);
    (void)bpf_program__set_autoload(program->progs.weave_timer, sampling->off_cpu);
    return sampler_bpf__load(program);
}

static int select_pids(struct bpf *bpf, const struct selection *selection)
{
    void *bits = mmap(nullptr, SELECTION_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                      bpf_map__fd(bpf->program->maps.selected_pids), 0);
    if (bits == MAP_FAILED)
        return or_errno(-1);
    bpf->selected_pids = bits;
    ARRAY_FOREACH(pid, selection->pids)
        bpf->selected_pids[*pid / 64] |= 1UL << *pid % 64;
    return 0;
}

static int connect_to_program(struct bpf *bpf, const struct selection *selection)
{
    int r = selection->kind == SELECT_PIDS ? select_pids(bpf, selection) : 0;
    if (r < 0)
        return r;
    bpf->watch = (struct watch){bpf_map__fd(bpf->program->maps.ring), on_wake_up};
    bpf->ring = ring_buffer__new(bpf->watch.fd, on_record, bpf, nullptr);
    if (!bpf->ring)
        return or_errno(-1);
    r = loop_watch(&bpf->watch, WATCH_WAKE_UPS) ?: loop_watch_timer(&bpf->put_off, 0);
    return r < 0 ? r : sampler_bpf__attach(bpf->program);
}

static const char *fix_for(int error)
{
    if (error == -EPERM)
        return "run as root (sudo), or with CAP_BPF and CAP_PERFMON";
    return "it needs Linux 5.10 or later with BTF (--verbose shows details)";
}

static struct bpf *bpf_of(const struct sampler *sampler)
{
    return CONTAINER_OF(sampler, struct bpf, sampler);
}

static void free_bpf(struct sampler *sampler)
{
    struct bpf *bpf = bpf_of(sampler);
    process_events_free(sampler->events);
    perf_events_close(&bpf->clocks);
    ring_buffer__free(bpf->ring);
    close_fd(&bpf->put_off.fd);
    if (bpf->selected_pids)
        (void)munmap(bpf->selected_pids, SELECTION_BYTES);
    sampler_bpf__destroy(bpf->program);
    for (size_t i = 0; i < bpf->cpu_count; i++)
        pieces_clear(&bpf->pieces[i]);
    free(bpf->pieces);
    free(bpf);
}

static int open_clock(void *context, int cpu)
{
    struct bpf *bpf = context;
    int program = bpf_program__fd(bpf->program->progs.weave_sample);
    if (program < 0) /* only waits are sampled */
        return 0;
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = SECOND,
        .disabled = true,
    };
    AUTO_FD int fd = perf_event_open(attributes, -1, cpu, 0);
    int r = fd < 0 ? fd : or_errno(ioctl(fd, PERF_EVENT_IOC_SET_BPF, program));
    r = r ?: perf_event_start(fd, bpf->program->bss->period);
    if (r == 0)
        perf_events_put(&bpf->clocks, cpu, steal_fd(&fd));
    return r;
}

static int add_cpu(struct sampler *sampler, int cpu)
{
    return open_clock(bpf_of(sampler), cpu);
}

static int open_bpf(const struct sampling *sampling, struct sampler_listener *listener,
                    struct sampler **ret)
{
    int cpu_count = libbpf_num_possible_cpus();
    struct stat namespace;
    if (cpu_count < 0 || stat("/proc/self/ns/pid", &namespace) < 0)
        return log_error(-errno, "cannot read the host's facts: %m; mount /proc and /sys");
    struct bpf *bpf = NEW(struct bpf);
    bpf->sampler.kind = &bpf_sampler;
    bpf->listener = listener;
    bpf->put_off = (struct watch){-1, on_put_off};
    bpf->cpu_count = (size_t)cpu_count;
    bpf->pieces = allocate(bpf->cpu_count * sizeof(*bpf->pieces));

    int r = load(bpf, sampling, &namespace);
    if (r == 0)
        r = connect_to_program(bpf, sampling->selection);
    if (r < 0)
        r = log_error(r, "cannot load the BPF sampler: %m; %s", fix_for(r));
    else if ((r = perf_events_on_each_cpu(open_clock, bpf)) < 0)
        log_failure(r, "cannot open a perf event: %m; run as root, or with perf_event_open() "
                       "allowed and CAP_PERFMON (on Debian and Ubuntu, CAP_SYS_ADMIN)");
    if (r == 0)
        r = process_events_open(listener->events, &(struct selection){}, &bpf->sampler.events);
    if (r < 0) {
        free_bpf(&bpf->sampler);
        return r;
    }
    bpf->sampler.store = &bpf->program->bss->store;
    *ret = &bpf->sampler;
    return 0;
}

static int set_period(struct sampler *sampler, u64 period)
{
    struct bpf *bpf = bpf_of(sampler);
    if (bpf->program->bss->period == period)
        return 0;
    bpf->program->bss->period = period;
    return perf_events_set_period(&bpf->clocks, period);
}

static void drain(struct sampler *sampler)
{
    bpf_of(sampler)->drain_until = clock_now() + DRAIN_TIME_MAX;
    (void)ring_buffer__consume(bpf_of(sampler)->ring);
}

static bool may_select(const struct sampler *sampler, u32 pid)
{
    const u64 *selected = bpf_of(sampler)->selected_pids;
    return !selected || (pid < PID_LIMIT && selected[pid / 64] >> pid % 64 & 1);
}

static u64 lost(const struct sampler *sampler)
{
    return bpf_of(sampler)->program->bss->samples_lost;
}

static const char *kernel_symbol(struct sampler *sampler, u64 address)
{
    struct sampler_bpf *program = bpf_of(sampler)->program;
    struct bpf_test_run_opts run = {
        .sz = sizeof(run),
        .ctx_in = &address,
        .ctx_size_in = sizeof(address),
    };
    int r = bpf_prog_test_run_opts(bpf_program__fd(program->progs.weave_name), &run);
    return r == 0 && run.retval ? program->bss->kernel_symbol : nullptr;
}

const struct sampler_kind bpf_sampler = {
    .name = "bpf",
    .open = open_bpf,
    .free = free_bpf,
    .set_period = set_period,
    .add_cpu = add_cpu,
    .drain = drain,
    .may_select = may_select,
    .lost = lost,
    .kernel_symbol = kernel_symbol,
};
