/* The kernel, our privileges, and the samplers that they allow. */
#include <sys/capability.h>
#include <sys/utsname.h>

#include "native/base/cleanup.h"
#include "orchestrator/doctor/checks.h"
#include "orchestrator/samplers/sampler.h"

static const struct {
    cap_value_t number;
    bool comes_with_admin;
    const char *name;
    const char *loss;
} needs[] = {
    {CAP_BPF, true, "CAP_BPF", "the bpf sampler"},
    {CAP_PERFMON, true, "CAP_PERFMON", "kernel frames"},
    {CAP_SYS_PTRACE, false, "CAP_SYS_PTRACE", "other users' processes"},
    {CAP_DAC_READ_SEARCH, false, "CAP_DAC_READ_SEARCH", "other users' files"},
    {CAP_CHECKPOINT_RESTORE, true, "CAP_CHECKPOINT_RESTORE", "deleted binaries"},
};

static bool has_capability(cap_value_t number)
{
    cap_t own = cap_get_proc();
    cap_flag_value_t value = CAP_CLEAR;
    (void)cap_get_flag(own, number, CAP_EFFECTIVE, &value);
    (void)cap_free(own);
    return value == CAP_SET;
}

static void append_to_list(char **list, const char *item)
{
    AUTO_FREE char *before = *list;
    *list = before ? format_text("%s, %s", before, item) : duplicate_text(item);
}

static void check_privileges(json_t *list)
{
    AUTO_FREE char *names = nullptr, *losses = nullptr;
    for (size_t i = 0; i < LENGTH(needs); i++) {
        if (has_capability(needs[i].number) ||
            (needs[i].comes_with_admin && has_capability(CAP_SYS_ADMIN)))
            continue;
        append_to_list(&names, needs[i].name);
        append_to_list(&losses, needs[i].loss);
    }
    if (geteuid() == 0 && !(has_capability(CAP_SETUID) && has_capability(CAP_SETGID)))
        finding_add(list, HEALTH_PROBLEM, "privileges",
                    "helpers cannot give up root; grant CAP_SETUID and CAP_SETGID");
    else if (names)
        finding_add(list, HEALTH_WARNING, "privileges", "user %u goes without %s; %sgrant %s",
                    geteuid(), losses, geteuid() == 0 ? "" : "use sudo, or ", names);
    else
        finding_add(list, HEALTH_OK, "privileges", "user %u, with all that is needed", geteuid());
}

static void check_kernel_names(json_t *list)
{
    /* The per-CPU symbols come first, and only the very first of them are at 0. */
    enum {
        LINES_MAX = 64
    };
    AUTO_FILE *symbols = fopen("/proc/kallsyms", "re");
    char line[1024];
    bool shown = false;
    for (int i = 0; symbols && !shown && i < LINES_MAX && fgets(line, sizeof(line), symbols); i++)
        shown = strtoull(line, nullptr, 16) != 0;
    if (shown)
        finding_add(list, HEALTH_OK, "kernel names", "/proc/kallsyms shows addresses");
    else
        finding_add(list, HEALTH_WARNING, "kernel names",
                    "/proc/kallsyms hides addresses, so kernel frames may lack names; grant "
                    "CAP_SYSLOG, and set kernel.kptr_restrict to 0 or 1");
}

void check_host(json_t *list)
{
    struct utsname system;
    (void)uname(&system);
    bool has_btf = access("/sys/kernel/btf/vmlinux", R_OK) == 0;
    json_t *kernel = finding_add(list, HEALTH_OK, "kernel", "Linux %s on %s, %s BTF",
                                 system.release, system.machine, has_btf ? "with" : "without");
    finding_set_text(kernel, "release", system.release);
    check_privileges(list);
    check_kernel_names(list);
}

static void add_waits(json_t *list, struct sampling sampling, bool is_wanted, bool has_bpf)
{
    AUTO_FREE char *text = nullptr;
    sampling.on_cpu = false;
    sampling.off_cpu = true;
    if (has_bpf && sampler_probe(&bpf_sampler, &sampling, &text) == 0)
        finding_add(list, HEALTH_OK, "off-cpu", "works");
    else
        finding_add(list, is_wanted ? HEALTH_PROBLEM : HEALTH_WARNING, "off-cpu", "%s",
                    text ?: "waits are seen only by the bpf sampler; apply its fix");
}

void check_samplers(json_t *list, const struct settings *agent, const struct selection *selection)
{
    struct sampling sampling = {
        .selection = selection, .frequency = agent->frequency, .on_cpu = true};
    bool is_auto = strcasecmp(agent->sampler, "auto") == 0;
    bool has_choice = false, has_bpf = false;
    for (size_t i = 0; sampler_kinds[i]; i++) {
        const struct sampler_kind *kind = sampler_kinds[i];
        AUTO_FREE char *text = nullptr;
        bool works = sampler_probe(kind, &sampling, &text) == 0;
        bool is_named = strcasecmp(agent->sampler, kind->name) == 0;
        bool is_chosen =
            works && (is_named || (is_auto && !has_choice && sampler_suits(kind, selection)));
        json_t *finding =
            works ? finding_add(list, HEALTH_OK, kind->name, "works%s%s%s",
                                is_chosen ? " and is used" : "", *text ? ", but " : "", text)
                  : finding_add(list, is_named ? HEALTH_PROBLEM : HEALTH_WARNING, kind->name, "%s",
                                text);
        (void)json_object_set_new(finding, "used", json_boolean(is_chosen));
        has_choice |= is_chosen;
        has_bpf |= works && kind == &bpf_sampler;
    }
    add_waits(list, sampling, agent->off_cpu, has_bpf);
    if (is_auto && !has_choice)
        finding_add(list, HEALTH_PROBLEM, "auto", "no sampler works on these targets; %s",
                    selection->kind == SELECT_ALL ? "apply a fix above, or name processes with -p"
                                                  : "apply a fix above");
}
