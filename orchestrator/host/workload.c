#include "orchestrator/host/workload.h"

#include <fcntl.h>
#include <limits.h>
#include <regex.h>

#include "native/base/memory.h"
#include "native/base/text.h"
#include "orchestrator/host/application.h"
#include "orchestrator/host/container.h"
#include "orchestrator/processes/proc.h"

#define ENTRY_BYTES_MAX MIB
#define EXEC_MILLISECONDS_MAX 200

void workload_set(struct workload *workload, enum workload_fact fact, const char *text)
{
    if (text && *text && !workload->facts[fact])
        workload->facts[fact] = format_text("%.*s", FACT_BYTES_MAX, text);
}

struct workload *workload_hold(struct workload *workload)
{
    if (workload)
        workload->references++;
    return workload;
}

void workload_release(struct workload *workload)
{
    if (!workload || --workload->references > 0)
        return;
    for (size_t i = 0; i < FACT_COUNT; i++)
        free(workload->facts[i]);
    free(workload);
}

void workload_keep_own_words(struct workload *workload, const struct workload *former)
{
    workload_set(workload, FACT_APPLICATION, former->facts[FACT_APPLICATION]);
    workload_set(workload, FACT_OWN_SERVICE, former->facts[FACT_OWN_SERVICE]);
    workload_set(workload, FACT_OWN_CHOICE, former->facts[FACT_OWN_CHOICE]);
}

struct workload *workload_after_exec(const struct workload *former, const char *executable)
{
    struct workload *workload = NEW(struct workload);
    workload->references = 1;
    workload_set(workload, FACT_EXECUTABLE, executable);
    for (enum workload_fact fact = FACT_UNIT; fact < FACT_COUNT; fact++)
        workload_set(workload, fact, former->facts[fact]);
    return workload;
}

/* systemd writes some characters of a unit's name as \xNN. */
static void unescape(char *name)
{
    char *to = name;
    for (const char *from = name; *from; to++) {
        bool escaped = text_starts_with(from, "\\x") && strspn(from + 2, "0123456789abcdef") >= 2;
        *to = (char)(escaped ? strtol((char[]){from[2], from[3], '\0'}, nullptr, 16) : *from);
        from += escaped ? 4 : 1;
    }
    *to = '\0';
}

static void parse_path(struct workload *workload, char *path, bool is_systemds)
{
    char *unit = nullptr, *rest;
    for (char *part = strtok_r(path, "/", &rest); part; part = strtok_r(nullptr, "/", &rest)) {
        /* The outermost id counts: a container can give the cgroups inside it any name. */
        const char *dash = strrchr(part, '-');
        const char *colon = strrchr(part, ':');
        const char *id = colon ? colon + 1 : dash ? dash + 1 : part;
        if (strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH && !strstr(part, "conmon")) {
            part[id - part + CONTAINER_ID_LENGTH] = '\0';
            workload_set(workload, FACT_CONTAINER_ID, id);
            return;
        }
        if (is_systemds && (text_ends_with(part, ".service") || text_ends_with(part, ".scope")))
            unit = part;
    }
    if (unit)
        unescape(unit);
    workload_set(workload, FACT_UNIT, unit);
}

void workload_parse_cgroups(struct workload *workload, char *text)
{
    /* number:controllers:path */
    char *rest;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(nullptr, "\n", &rest)) {
        char *path = strchr(line, '/');
        if (path)
            parse_path(workload, path,
                       text_starts_with(line, "0::") || strstr(line, ":name=systemd:"));
    }
    /* That would be the unit of whatever started the container. */
    if (workload->facts[FACT_CONTAINER_ID])
        free(STEAL(workload->facts[FACT_UNIT]));
}

/* Ends with a NUL. What does not fit is left out. */
static struct buffer read_entry(u32 pid, const char *name)
{
    struct buffer text = {};
    AUTO_FD int fd = proc_open(pid, name, O_RDONLY);
    (void)buffer_read(&text, fd, ENTRY_BYTES_MAX);
    buffer_append(&text, "", 1);
    return text;
}

static void read_environment(struct workload *workload, u32 pid)
{
    CLEANUP(buffer_done) struct buffer environment = read_entry(pid, "environ");
    for (size_t at = 0; at < environment.count; at += strlen((char *)environment.items + at) + 1) {
        const char *variable = (char *)environment.items + at;
        if (text_starts_with(variable, "OTEL_SERVICE_NAME="))
            workload_set(workload, FACT_OWN_SERVICE, strchr(variable, '=') + 1);
        if (text_starts_with(variable, "STACKWEAVE_PROFILE="))
            workload_set(workload, FACT_OWN_CHOICE, strchr(variable, '=') + 1);
    }
}

/* A program that is reached by links, as redis-server and busybox are, goes by the link's name. */
static char *invoked_name(u32 pid, const char *executable, const struct buffer *arguments)
{
    const char *first = (const char *)arguments->items;
    AUTO_FREE char *word = format_text("%.*s", (int)LESSER(strcspn(first, " "), PATH_MAX), first);
    const char *name = text_file_name(word);
    if (!*name || text_starts_with(text_file_name(executable), name))
        return nullptr;
    /* Arguments can be set to anything, but the kernel took this from the path that was run. */
    CLEANUP(buffer_done) struct buffer command = read_entry(pid, "comm");
    AUTO_FREE char *line = format_text("%s\n", name);
    return strcmp(line, (const char *)command.items) == 0 ? duplicate_text(name) : nullptr;
}

/* In the middle of an exec there is an executable, but as yet no arguments and no environment. */
static struct buffer read_arguments(u32 pid, const char *executable_link)
{
    for (u32 waited = 0;; waited++) {
        struct buffer arguments = read_entry(pid, "cmdline");
        if (arguments.count > 1 || waited == EXEC_MILLISECONDS_MAX ||
            readlink(executable_link, &(char){}, 1) < 0)
            return arguments;
        buffer_done(&arguments);
        (void)usleep(1000);
    }
}

struct workload *workload_read(u32 pid)
{
    struct workload *workload = NEW(struct workload);
    workload->references = 1;
    AUTO_FREE char *link = format_text("/proc/%u/exe", pid);
    CLEANUP(buffer_done) struct buffer arguments = read_arguments(pid, link);
    CLEANUP(buffer_done) struct buffer cgroups = read_entry(pid, "cgroup");
    read_environment(workload, pid);

    /* Last, to show that the process was there throughout. */
    char executable[PATH_MAX] = "";
    if (readlink(link, executable, sizeof(executable) - 1) <= 0) {
        workload_release(workload);
        return nullptr;
    }
    executable[proc_path_length(executable)] = '\0';
    workload_set(workload, FACT_EXECUTABLE, executable);
    AUTO_FREE char *application = application_of(text_file_name(executable), &arguments);
    if (!application)
        application = invoked_name(pid, executable, &arguments);
    workload_set(workload, FACT_APPLICATION, application);
    workload_parse_cgroups(workload, (char *)cgroups.items);
    if (workload->facts[FACT_CONTAINER_ID])
        container_describe(workload);
    return workload;
}

/* A pod's name less what its Deployment, DaemonSet, Job, CronJob or StatefulSet added. */
static char *controller_of(const char *pod)
{
#define RANDOM "[bcdfghjklmnpqrstvwxz2456789]"
    static regex_t suffix;
    static bool compiled;
    if (!compiled)
        compiled = regcomp(&suffix, "((-" RANDOM "{6,10}|-[0-9]{8})?-" RANDOM "{5}|-[0-9]+)$",
                           REG_EXTENDED) == 0;
    regmatch_t match;
    bool found = compiled && regexec(&suffix, pod, 1, &match, 0) == 0 && match.rm_so > 0;
    return format_text("%.*s", found ? match.rm_so : INT_MAX, pod);
}

char *workload_unit(const struct workload *workload)
{
    const char *unit = workload->facts[FACT_UNIT];
    const char *instance = unit ? strchr(unit, '@') : nullptr;
    const char *type = instance ? strrchr(instance, '.') : nullptr;
    if (instance)
        return format_text("%.*s@%s", (int)(instance - unit), unit, type ? type : "");
    return unit ? duplicate_text(unit) : nullptr;
}

char *workload_service(const struct workload *workload)
{
    char *const *facts = workload->facts;
    if (facts[FACT_OWN_SERVICE])
        return duplicate_text(facts[FACT_OWN_SERVICE]);
    if (facts[FACT_POD])
        return controller_of(facts[FACT_POD]);
    if (facts[FACT_CONTAINER])
        return duplicate_text(facts[FACT_CONTAINER]);
    /* A scope is a login session or a one-off, and no service. */
    const char *unit = facts[FACT_UNIT];
    if (unit && text_ends_with(unit, ".service"))
        return format_text(
            "%.*s", (int)LESSER(strcspn(unit, "@"), strlen(unit) - strlen(".service")), unit);
    if (facts[FACT_APPLICATION])
        return duplicate_text(facts[FACT_APPLICATION]);
    return facts[FACT_EXECUTABLE] ? duplicate_text(text_file_name(facts[FACT_EXECUTABLE]))
                                  : nullptr;
}
