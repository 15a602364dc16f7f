#include "orchestrator/processes/task.h"

#include <dirent.h>
#include <fcntl.h>

#include "native/base/cleanup.h"
#include "native/base/clock.h"
#include "orchestrator/processes/proc.h"

#define PF_KTHREAD 0x00200000

/* Numbered as in proc(5). */
enum stat_field {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_START_TIME = 22,
    STAT_CODE_START = 26,
    STAT_STACK_START = 28,
    STAT_CPU = 39,
};

static bool read_text(u32 pid, u32 tid, const char *name, int *fd, char *text, size_t size)
{
    if (*fd < 0) {
        AUTO_FREE char *path = format_text("task/%u/%s", tid, name);
        *fd = proc_open(pid, path, O_RDONLY);
    }
    ssize_t length = *fd < 0 ? -1 : pread(*fd, text, size - 1, 0);
    text[GREATER(length, 0)] = '\0';
    return length > 0;
}

bool task_read_stat(u32 pid, u32 tid, int *fd, struct task_stat *ret)
{
    /* tid (name) state number... The name may hold anything. */
    char text[1024];
    const char *name = read_text(pid, tid, "stat", fd, text, sizeof(text)) ? strchr(text, '(') : 0;
    char *at = strrchr(text, ')');
    if (!name || !at || at < name || strlen(at) < strlen(") R "))
        return false;
    *ret = (struct task_stat){.is_runnable = at[2] == 'R'};
    memcpy(ret->name, name + 1, LESSER((size_t)(at - name - 1), TASK_NAME_BYTES - 1));

    u64 fields[STAT_CPU + 1];
    at += strlen(") R");
    for (size_t i = STAT_PARENT; i < LENGTH(fields); i++)
        fields[i] = strtoull(at, &at, 10);
    ret->parent = (u32)fields[STAT_PARENT];
    ret->is_kernel_thread = fields[STAT_FLAGS] & PF_KTHREAD;
    ret->start_time = fields[STAT_START_TIME] * (SECOND / (u64)sysconf(_SC_CLK_TCK));
    ret->code_start = fields[STAT_CODE_START];
    ret->stack_start = fields[STAT_STACK_START];
    ret->cpu = (u32)fields[STAT_CPU];
    return true;
}

static const char *value_of(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    return line ? line + strlen(key) : "";
}

static u64 number_of(const char *text, const char *key)
{
    return strtoull(value_of(text, key), nullptr, 10);
}

bool task_read_status(u32 pid, u32 tid, int *fd, struct task_status *ret)
{
    char text[8 * KIB];
    if (!read_text(pid, tid, "status", fd, text, sizeof(text)))
        return false;
    *ret = (struct task_status){.is_runnable = *value_of(text, "\nState:\t") == 'R'};
    const char *name = value_of(text, "Name:\t");
    memcpy(ret->name, name, LESSER(strcspn(name, "\n"), TASK_NAME_BYTES - 1));
    ret->sleeps = number_of(text, "\nvoluntary_ctxt_switches:");
    ret->preemptions = number_of(text, "\nnonvoluntary_ctxt_switches:");
    ret->code_kib = number_of(text, "\nVmExe:") + number_of(text, "\nVmLib:");
    ret->data_kib = number_of(text, "\nVmData:");
    return true;
}

bool task_read_clock(u32 pid, u32 tid, int *fd, struct task_clock *ret)
{
    /* time run, time spent waiting to, turns */
    char text[96], *at = text;
    if (!read_text(pid, tid, "schedstat", fd, text, sizeof(text)))
        return false;
    ret->cpu_time = strtoull(at, &at, 10);
    (void)strtoull(at, &at, 10);
    ret->turns = strtoull(at, &at, 10);
    return true;
}

void tasks_list(u32 pid, struct id_list *ids)
{
    AUTO_FREE char *path = pid ? format_text("/proc/%u/task", pid) : duplicate_text("/proc");
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; ids->count < PID_LIMIT && (entry = readdir(folder));) {
        u32 id = (u32)strtoul(entry->d_name, nullptr, 10);
        if (id)
            ARRAY_PUSH(*ids, id);
    }
    (void)closedir(folder);
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const u32 *)a, *(const u32 *)b);
}

void id_list_sort(struct id_list *ids)
{
    if (ids->count > 0)
        qsort(ids->items, ids->count, sizeof(*ids->items), compare_ids);
}

bool id_list_has(const struct id_list *ids, u32 id)
{
    return ids->count > 0 && bsearch(&id, ids->items, ids->count, sizeof(id), compare_ids);
}

void id_list_done(struct id_list *ids)
{
    ARRAY_FREE(*ids);
}
