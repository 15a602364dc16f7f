#include "orchestrator/samplers/cpu_watch.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "native/base/cleanup.h"
#include "native/base/clock.h"
#include "native/base/log.h"

#define CHECK_INTERVAL (2 * SECOND)
/* More than can pass between the readings of two clocks, as a rule. */
#define SLEEP_MIN (10 * MILLISECOND)

/* The folder is made anew each time, so even a CPU that was away for a moment shows. */
static u64 life_of(int cpu)
{
    AUTO_FREE char *path = format_text("/sys/devices/system/cpu/cpu%d/topology", cpu);
    struct stat folder;
    return stat(path, &folder) == 0 ? folder.st_ino : 0;
}

/* A change of CPUs comes with a uevent, except when the whole host sleeps. */
static bool may_have_changed(struct cpu_watch *watch)
{
    char text[24] = "";
    UNUSED ssize_t size = pread(watch->uevent_count, text, sizeof(text) - 1, 0);
    u64 uevents = strtoull(text, nullptr, 10);
    u64 awake = clock_now();
    u64 time_asleep = clock_read(CLOCK_BOOTTIME) - awake;
    bool has_slept = (s64)(time_asleep - watch->time_asleep) > (s64)SLEEP_MIN;
    bool has_news = has_slept || uevents != watch->uevents;
    watch->uevents = uevents;
    watch->time_asleep = time_asleep;
    return has_news;
}

void cpu_watch_init(struct cpu_watch *watch)
{
    *watch = (struct cpu_watch){
        .uevent_count = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC),
    };
    (void)may_have_changed(watch);
    for (int cpu = 0, cpus = get_nprocs_conf(); cpu < cpus; cpu++)
        ARRAY_PUSH(watch->lives, life_of(cpu));
}

void cpu_watch_done(struct cpu_watch *watch)
{
    close_fd(&watch->uevent_count);
    ARRAY_FREE(watch->lives);
}

void cpu_watch_check(struct cpu_watch *watch, u64 now, int (*resume)(void *context, int cpu),
                     void *context)
{
    if (now < watch->checked_at + CHECK_INTERVAL)
        return;
    watch->checked_at = now;
    if (!may_have_changed(watch))
        return;
    for (int cpu = 0; cpu < (int)watch->lives.count; cpu++) {
        u64 life = life_of(cpu);
        if (!life || life == watch->lives.items[cpu])
            continue;
        int r = resume(context, cpu);
        if (r == 0) {
            watch->lives.items[cpu] = life;
            log_debug("CPU %d has come online, and is sampled", cpu);
            continue;
        }
        watch->uevents = UINT64_MAX;
        /* That is a CPU still on its way up. */
        if (r != -ENODEV && r != watch->last_failure)
            log_failure(r,
                        "cannot sample CPU %d, which has come online: %m; raise `ulimit -n` "
                        "and `ulimit -l`",
                        cpu);
        watch->last_failure = r;
    }
}
