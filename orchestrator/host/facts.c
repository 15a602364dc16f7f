#include "orchestrator/host/facts.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "native/base/memory.h"
#include "native/base/text.h"

struct cpu_times host_cpu_times(void)
{
    /* cpu user nice system idle iowait irq softirq steal */
    enum {
        IDLE = 3,
        IO_WAIT = 4,
        COLUMNS = 8
    };
    struct cpu_times times = {};
    AUTO_FILE *file = fopen("/proc/stat", "re");
    char line[256];
    char *at = file && fgets(line, sizeof(line), file) ? strchr(line, ' ') : nullptr;
    for (int column = 0; at && column < COLUMNS; column++) {
        u64 ticks = strtoull(at, &at, 10);
        times.all += ticks;
        times.busy += column == IDLE || column == IO_WAIT ? 0 : ticks;
    }
    return times;
}

static void add_number(struct profile *profile, const char *name, double value, int decimals)
{
    AUTO_FREE char *text = format_text("%.*f", decimals, value);
    profile_add_fact(profile, name, text);
}

static void add_memory(struct profile *profile)
{
    double total = 0, available = 0;
    AUTO_FILE *file = fopen("/proc/meminfo", "re");
    char line[256];
    while (file && available == 0 && fgets(line, sizeof(line), file)) {
        if (text_starts_with(line, "MemTotal:"))
            total = strtod(strchr(line, ' '), nullptr) * KIB;
        if (text_starts_with(line, "MemAvailable:"))
            available = strtod(strchr(line, ' '), nullptr) * KIB;
    }
    if (total > 0) {
        add_number(profile, "memory_bytes", total, 0);
        add_number(profile, "memory_percent", 100 * (total - available) / total, 1);
    }
}

void host_add_facts(struct profile *profile, struct cpu_times since, struct cpu_times until)
{
    struct utsname system;
    if (uname(&system) == 0) {
        profile_add_fact(profile, "hostname", system.nodename);
        profile_add_fact(profile, "kernel", system.release);
    }
    profile_add_fact(profile, "agent_version", STACKWEAVE_VERSION);
    add_number(profile, "cpu_count", get_nprocs(), 0);
    if (until.all > since.all && until.busy >= since.busy)
        add_number(profile, "cpu_percent",
                   100 * (double)(until.busy - since.busy) / (double)(until.all - since.all), 1);
    add_memory(profile);
}
