/* Loads the BPF sampler and reads its ring buffer. */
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
#define SELECTION_BYTES (PID_LIMIT / 8)

/* What has arrived of the next sample from one CPU. */
struct pieces {
    u64 time;
    struct buffer memory;
    struct walk_cursor *cursor;
};

struct sampler {
    struct sampler_listener *listener;
    u64 period;
    struct sampler_bpf *program;
    struct ring_buffer *ring;
    struct watch watch;
    struct perf_events clocks;
    u64 *selected_pids;
    struct pieces *pieces;
    size_t cpu_count;
};

static void pieces_clear(struct pieces *pieces)
{
    buffer_done(&pieces->memory);
    free(STEAL(pieces->cursor));
}

static int on_record(void *context, void *data, UNUSED size_t size)
{
    struct sampler *sampler = context;
    const struct record_header *header = data;
    if (header->type == RECORD_PROCESS) {
        sampler->listener->announce(sampler->listener, data);
        return 0;
    }
    struct pieces *pieces = &sampler->pieces[header->cpu];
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
            .weight = sampler->period,
        };
        sampler->listener->handle(sampler->listener, &capture);
        pieces_clear(pieces);
    }
    return 0;
}

static void on_wake_up(struct watch *watch)
{
    struct sampler_listener *listener = CONTAINER_OF(watch, struct sampler, watch)->listener;
    listener->wake(listener);
}

__attribute__((format(printf, 2, 0))) static int print_libbpf(enum libbpf_print_level level,
                                                              const char *format, va_list arguments)
{
    if (level != LIBBPF_WARN || log_threshold < LOG_LEVEL_DEBUG)
        return 0;
    return vfprintf(stderr, format, arguments);
}

static u32 ring_bytes(const struct sampler *sampler)
{
    u64 wanted = sampler->cpu_count * SECOND / sampler->period * RING_BYTES_PER_RATE;
    u32 bytes = RING_BYTES_MIN;
    while (bytes < wanted && bytes < RING_BYTES_MAX)
        bytes *= 2;
    return bytes;
}

static int load(struct sampler *sampler, const struct selection *selection, u64 namespace_inode)
{
    /* Before Linux 5.11, maps count as locked memory. */
    (void)setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    (void)libbpf_set_print(print_libbpf);
    struct sampler_bpf *program = sampler->program = sampler_bpf__open();
    if (!program)
        return or_errno(-1);
    program->rodata->settings = (struct sampler_settings){
        .namespace_inode = namespace_inode,
        .in_first_namespace = namespace_inode == FIRST_NAMESPACE_INODE,
        .selection = selection->kind,
        .cgroup_id = selection->cgroup_id,
        .cgroup_hierarchy = selection->cgroup_hierarchy,
        .ring_bytes = ring_bytes(sampler),
    };
    (void)bpf_map__set_max_entries(program->maps.ring, ring_bytes(sampler));
    (void)bpf_map__set_max_entries(program->maps.captures, (u32)sampler->cpu_count);
    (void)bpf_map__set_max_entries(program->maps.selected_pids,
                                   selection->kind == SELECT_PIDS ? PID_LIMIT / 64 : 1);
    return sampler_bpf__load(program);
}

static int select_pids(struct sampler *sampler, const struct selection *selection)
{
    void *bits = mmap(NULL, SELECTION_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                      bpf_map__fd(sampler->program->maps.selected_pids), 0);
    if (bits == MAP_FAILED)
        return or_errno(-1);
    sampler->selected_pids = bits;
    ARRAY_FOREACH(pid, selection->pids)
        sampler->selected_pids[*pid / 64] |= 1UL << *pid % 64;
    return 0;
}

static int connect_to_program(struct sampler *sampler, const struct selection *selection)
{
    int r = selection->kind == SELECT_PIDS ? select_pids(sampler, selection) : 0;
    if (r < 0)
        return r;
    sampler->watch = (struct watch){bpf_map__fd(sampler->program->maps.ring), on_wake_up};
    sampler->ring = ring_buffer__new(sampler->watch.fd, on_record, sampler, NULL);
    if (!sampler->ring)
        return or_errno(-1);
    r = loop_watch(&sampler->watch, WATCH_WAKE_UPS);
    return r < 0 ? r : sampler_bpf__attach(sampler->program);
}

static const char *fix_for(int error)
{
    if (error == -EPERM)
        return "run as root (sudo), or with CAP_BPF and CAP_PERFMON";
    return "it needs Linux 5.10 or later with BTF (--verbose shows details)";
}

int sampler_open(const struct selection *selection, u64 period, struct sampler_listener *listener,
                 struct sampler **ret)
{
    AUTO(sampler) *sampler = NEW(struct sampler);
    sampler->listener = listener;
    sampler->period = period;
    int cpu_count = libbpf_num_possible_cpus();
    struct stat namespace;
    if (cpu_count < 0 || stat("/proc/self/ns/pid", &namespace) < 0)
        return log_error(-errno, "cannot read the host's facts: %m; mount /proc and /sys");
    sampler->cpu_count = (size_t)cpu_count;
    sampler->pieces = allocate(sampler->cpu_count * sizeof(*sampler->pieces));

    int r = load(sampler, selection, namespace.st_ino);
    if (r == 0)
        r = connect_to_program(sampler, selection);
    if (r < 0)
        return log_error(r, "cannot load the BPF sampler: %m; %s", fix_for(r));
    *ret = STEAL(sampler);
    return 0;
}

int sampler_start(struct sampler *sampler)
{
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = sampler->period,
        .disabled = true,
    };
    int r = perf_events_open(&sampler->clocks, attributes);
    if (r < 0)
        return r;
    int program = bpf_program__fd(sampler->program->progs.weave_sample);
    ARRAY_FOREACH(fd, sampler->clocks.fds)
        if (ioctl(*fd, PERF_EVENT_IOC_SET_BPF, program) < 0 ||
            ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
            return log_error(-errno, "cannot start the BPF sampler: %m; %s", fix_for(-errno));
    return 0;
}

void sampler_stop(struct sampler *sampler)
{
    /* Closing takes much longer, and can wait. */
    ARRAY_FOREACH(fd, sampler->clocks.fds)
        (void)ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    perf_events_close(&sampler->clocks);
    ring_buffer__free(sampler->ring);
    if (sampler->selected_pids)
        (void)munmap(sampler->selected_pids, SELECTION_BYTES);
    sampler_bpf__destroy(sampler->program);
    for (size_t i = 0; i < sampler->cpu_count; i++)
        pieces_clear(&sampler->pieces[i]);
    free(sampler->pieces);
    free(sampler);
}

void sampler_drain(struct sampler *sampler)
{
    (void)ring_buffer__consume(sampler->ring);
}

bool sampler_may_select(const struct sampler *sampler, u32 pid)
{
    return !sampler->selected_pids ||
           (pid < PID_LIMIT && sampler->selected_pids[pid / 64] >> pid % 64 & 1);
}

u64 sampler_lost(const struct sampler *sampler)
{
    return sampler->program->bss->samples_lost;
}

struct store *sampler_store(const struct sampler *sampler)
{
    return &sampler->program->bss->store;
}
