/* Finds the busy processes, and says what each runs. */
#include <fcntl.h>
#include <glob.h>
#include <sys/utsname.h>

#include "native/base/text.h"
#include "orchestrator/config/policy.h"
#include "orchestrator/doctor/checks.h"
#include "orchestrator/processes/proc.h"
#include "orchestrator/supervision/examine.h"

#define WATCHING_TIME (500 * MILLISECOND)
#define BUSY_TIME (WATCHING_TIME / 100)
#define BUSY_MAX 20

struct load {
    u32 pid;
    u64 time;
};

static u64 cpu_time_of(u32 pid)
{
    clockid_t clock;
    struct timespec time;
    return clock_getcpuclockid((pid_t)pid, &clock) == 0 && clock_gettime(clock, &time) == 0
               ? clock_time_of(time)
               : 0;
}

static int busiest_first(const void *a, const void *b)
{
    return COMPARE(((const struct load *)b)->time, ((const struct load *)a)->time);
}

static bool has_user_code(u32 pid)
{
    u32 size;
    return proc_status_number(pid, "VmSize:", &size) == 0;
}

static void find_busy(struct number_list *ret)
{
    CLEANUP(globfree) glob_t folders = {};
    (void)glob("/proc/[0-9]*", GLOB_NOSORT, nullptr, &folders);
    size_t count = folders.gl_pathc;
    AUTO_FREE struct load *loads = allocate(count * sizeof(*loads));
    for (size_t i = 0; i < count; i++) {
        loads[i].pid = (u32)strtoul(text_file_name(folders.gl_pathv[i]), nullptr, 10);
        loads[i].time = cpu_time_of(loads[i].pid);
    }
    (void)usleep(WATCHING_TIME / MICROSECOND);
    for (size_t i = 0; i < count; i++) {
        u64 time = cpu_time_of(loads[i].pid);
        loads[i].time = time > loads[i].time ? time - loads[i].time : 0;
    }
    qsort(loads, count, sizeof(*loads), busiest_first);
    for (size_t i = 0; i < count && loads[i].time >= BUSY_TIME && ret->count < BUSY_MAX; i++)
        if (loads[i].pid != (u32)getpid() && has_user_code(loads[i].pid))
            ARRAY_PUSH(*ret, loads[i].pid);
}

static char *title_of(u32 pid)
{
    char name[TASK_NAME_BYTES + 1] = "";
    AUTO_FD int fd = proc_open(pid, "comm", O_RDONLY);
    ssize_t size = fd < 0 ? 0 : read(fd, name, TASK_NAME_BYTES);
    return format_text("%u %.*s", pid, (int)GREATER(size - 1, 0), name);
}

static bool is_left_out(const struct settings *agent, const struct process *process,
                        enum runtime_id runtime)
{
    struct utsname system;
    (void)uname(&system);
    struct policy policy = {agent, agent->host_name ?: system.nodename, nullptr};
    CLEANUP(buffer_done) struct buffer labels = {};
    return !policy_decide(&policy, &(struct candidate){process->workload, nullptr, runtime},
                          &labels);
}

static json_t *add_readable(json_t *list, const char *name, const struct process *process,
                            const struct settings *agent)
{
    const struct binary *binary = process_runtime_binary(process);
    enum runtime_id runtime = binary ? (enum runtime_id)binary->runtime : RUNTIME_native;
    const char *title = binary ? runtime_facts[runtime].title : "native code";
    const char *version = process->layout ? process->layout->attachment.remark : nullptr;
    const struct mapped_file *program = binary ? nullptr : program_file(process);
    struct binary_names names;
    bool is_go = program && program->binary && examine_binary(program->binary, &names) == 0 &&
                 names.source == NAMES_GO_TABLE;
    if (is_go) {
        title = "Go";
        version = *names.go_release ? names.go_release : nullptr;
    }
    AUTO_FREE char *what = format_text("%s%s%s", title, version ? " " : "", version ?: "");
    json_t *finding;
    if (process->refusal)
        finding = finding_add(
            list, HEALTH_PROBLEM, name, "%s, but it gets only native frames: %s%s", title,
            process->refusal,
            strstr(process->refusal, "; ") ? "" : "; run a standard build of a supported version");
    else if (process->attach_again_at)
        finding = finding_add(list, HEALTH_WARNING, name,
                              "%s, which has not started yet; try again once it runs code", title);
    else if (binary && !version)
        finding = finding_add(
            list, HEALTH_PROBLEM, name,
            "%s, but its memory cannot be opened; use sudo, and raise `ulimit -n`", title);
    else if (is_left_out(agent, process, runtime))
        finding = finding_add(list, HEALTH_WARNING, name,
                              "%s, which the agent leaves out; to profile it, see `profile` in the "
                              "config, and the process's STACKWEAVE_PROFILE",
                              what);
    else
        finding = finding_add(list, HEALTH_OK, name, "%s", what);
    finding_set_text(finding, "runtime", is_go ? "go" : runtime_facts[runtime].folder);
    finding_set_text(finding, "version", version);
    return finding;
}

static void check_process(json_t *list, u32 pid, bool was_named, const struct settings *agent,
                          const char *debuginfod)
{
    AUTO_FREE char *name = title_of(pid);
    const struct process *process = examine_process(pid);
    enum health failure = was_named ? HEALTH_PROBLEM : HEALTH_WARNING;
    bool is_readable = !process->preparing && process->has_all_mappings;
    json_t *finding;
    if (proc_has_ended(pid)) {
        if (!was_named)
            return;
        finding = finding_add(list, failure, name, "has ended; name one that runs");
    } else if (process->preparing) {
        finding = finding_add(list, failure, name, "its files do not answer; check their mount");
    } else if (is_readable) {
        finding = add_readable(list, name, process, agent);
    } else if (has_user_code(pid)) {
        finding = finding_add(list, failure, name,
                              "cannot be looked into; use sudo, or grant CAP_SYS_PTRACE");
    } else {
        finding = finding_add(list, HEALTH_OK, name, "runs only in the kernel");
    }
    (void)json_object_set_new(finding, "pid", json_integer(pid));
    json_t *files = finding_list(finding, "files");
    if (is_readable)
        check_files(files, process, debuginfod);
}

void check_processes(json_t *list, const struct number_list *pids, const struct settings *agent,
                     const char *debuginfod)
{
    struct number_list busy = {};
    if (pids->count == 0)
        find_busy(&busy);
    ARRAY_FOREACH(pid, *(pids->count > 0 ? pids : &busy))
        check_process(list, *pid, pids->count > 0, agent, debuginfod);
    ARRAY_FREE(busy);
}
