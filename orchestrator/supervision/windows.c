/*
 * Closes a window without pausing: it is set aside until the names that it lacks have come.
 *
 * Named locations outlive windows, and would grow without end. So there are two catalogs. When the
 * current one has grown large, a new generation starts, empty. It copies from the last one the
 * names that are still in use, and the rest go with that one at the next change.
 */
#include "orchestrator/samplers/store_writer.h"
#include "orchestrator/supervision/state.h"

#define GENERATION_LOCATIONS 12000
/* A busy host fills a catalog in one window, and should not have to name it all again so soon. */
#define GENERATION_WINDOWS 8
#define GENERATION_LOCATIONS_MAX (LOCATIONS_MAX / 4)

struct catalog *windows_catalog(struct supervisor *supervisor, u32 generation)
{
    return supervisor->generation - generation < LENGTH(supervisor->catalogs)
               ? &supervisor->catalogs[generation % LENGTH(supervisor->catalogs)]
               : nullptr;
}

static void start_generation(struct supervisor *supervisor)
{
    const struct catalog *previous = supervisor->catalog;
    supervisor->generation++;
    supervisor->generation_windows = 0;
    supervisor->catalog = windows_catalog(supervisor, supervisor->generation);
    catalog_done(supervisor->catalog);
    catalog_init(supervisor->catalog, previous);
    for (struct binary *binary = binaries_first(); binary; binary = binaries_next(binary)) {
        ARRAY_FREE(binary->rough);
        ARRAY_FREE(binary->reaches);
    }
    store_forget_named(supervisor->store);
}

void windows_start(struct supervisor *supervisor)
{
    start_generation(supervisor);
    supervisor->window_bytes_max = WINDOW_BYTES_MAX;
    supervisor->open.times.start = clock_read(CLOCK_REALTIME);
    supervisor->open.opened_at = clock_now();
}

static void stretch_done(struct stretch *stretch)
{
    window_done(&stretch->on_cpu);
    window_done(&stretch->off_cpu);
    stretch->catalog = nullptr;
}

void windows_done(struct supervisor *supervisor)
{
    stretch_done(&supervisor->open);
    stretch_done(&supervisor->closed);
    for (size_t i = 0; i < LENGTH(supervisor->catalogs); i++)
        catalog_done(&supervisor->catalogs[i]);
}

static void hand_over(struct supervisor *supervisor)
{
    struct stretch *closed = &supervisor->closed;
    struct profile_listener *listener = supervisor->listener;
    if (supervisor->on_cpu) {
        struct profile *profile =
            window_to_profile(&closed->on_cpu, closed->catalog, &closed->times);
        const struct sampler_kind *kind = supervisor->sampler->kind;
        profile_add_fact(profile, "sampler", kind != &bpf_sampler ? kind->name : nullptr);
        profile_add_fact(profile, "runtime_frames",
                         kind->reads_heap_later ? "approximate" : nullptr);
        listener->take(listener, profile);
    }
    closed->times.period = MICROSECOND;
    if (supervisor->off_cpu && (closed->off_cpu.bytes > 0 || !supervisor->on_cpu))
        listener->take(listener,
                       window_to_profile(&closed->off_cpu, closed->catalog, &closed->times));
    stretch_done(closed);
    memory_trim();
}

u32 windows_await_names(struct supervisor *supervisor)
{
    supervisor->open.awaited++;
    return supervisor->open.number;
}

void windows_got_names(struct supervisor *supervisor, u32 number)
{
    if (number == supervisor->open.number)
        supervisor->open.awaited--;
    else if (--supervisor->closed.awaited == 0)
        hand_over(supervisor);
}

void windows_close(struct supervisor *supervisor, u64 now, bool is_last)
{
    naming_ask_gathered(supervisor);
    waits_count_ended(supervisor);
    waits_count_open(supervisor, now);
    generated_ask(supervisor, now, is_last ? GENERATED_FINALLY : GENERATED_NOW);
    naming_ask_kernel(supervisor);
    for (struct binary *binary = binaries_first(); binary; binary = binaries_next(binary))
        naming_ask_native(supervisor, binary);

    struct stretch *closed = &supervisor->closed;
    *closed = supervisor->open;
    closed->catalog = supervisor->catalog;
    closed->times.duration = now - closed->opened_at;
    supervisor->open = (struct stretch){
        .number = closed->number + 1,
        .opened_at = now,
        .times = {.start = clock_read(CLOCK_REALTIME), .period = supervisor->period},
    };

    u32 locations = interner_count(&supervisor->catalog->locations);
    bool is_old = ++supervisor->generation_windows >= GENERATION_WINDOWS;
    if (supervisor->is_short_of_memory ||
        locations > (is_old ? GENERATION_LOCATIONS : GENERATION_LOCATIONS_MAX))
        start_generation(supervisor);
    if (closed->awaited == 0)
        hand_over(supervisor);
}

void supervisor_close_window(struct supervisor *supervisor)
{
    if (supervisor->closed.catalog)
        return;
    supervisor_drain(supervisor);
    windows_close(supervisor, clock_now(), false);
}

void supervisor_limit_memory(struct supervisor *supervisor, u64 bytes, bool is_over)
{
    /* A window is there again as a profile and as its encoding, and the next one is filling. */
    supervisor->window_bytes_max = LESSER(bytes / 8, WINDOW_BYTES_MAX);
    supervisor->is_short_of_memory = is_over;
    if (is_over)
        helpers_end_idle();
}

void supervisor_discard_window(struct supervisor *supervisor)
{
    stretch_done(&supervisor->open);
}
