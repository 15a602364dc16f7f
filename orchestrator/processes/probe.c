#include "orchestrator/processes/probe.h"

#include <fcntl.h>
#include <inttypes.h>

#include "native/base/cleanup.h"
#include "orchestrator/processes/proc.h"
#include "orchestrator/processes/safe_open.h"
#include "orchestrator/supervision/worker.h"

#define WORKLOAD_GOOD_FOR (60 * SECOND)
#define STALL_GOOD_FOR (5 * SECOND)

static void plan_opening(struct probe *probe, const struct mapping *mapping)
{
    size_t count = probe->openings.count;
    if (!mapping->file || count == CODE_RANGES_MAX ||
        (count > 0 && probe->openings.items[count - 1].mapping.file == mapping->file))
        return;
    (void)mapped_file_hold(mapping->file);
    ARRAY_PUSH(probe->openings, (struct opening){.mapping = *mapping, .fd = -1});
}

void probe_again_later(struct process *process)
{
    process->probe_again_at = clock_now() + STALL_GOOD_FOR;
}

static bool may_have_recovered(const struct process *process, u64 now)
{
    return process->probe_again_at && now > process->probe_again_at;
}

bool probe_is_due(const struct process *process, u64 now)
{
    char *const *facts = process->workload ? process->workload->facts : nullptr;
    bool lacks_name = facts && facts[FACT_CONTAINER_ID] && !facts[FACT_CONTAINER] &&
                      now < process->born_at + WORKLOAD_GOOD_FOR;
    return !process->workload_read_at || may_have_recovered(process, now) ||
           now > process->workload_read_at + (lacks_name ? SECOND : WORKLOAD_GOOD_FOR);
}

bool probe_plan(struct probe *probe, const struct process *process)
{
    u64 now = clock_now();
    *probe = (struct probe){
        .pid = process->retired ? 0 : process->identity.pid,
        .tid = process->retired ? 0 : process->sampled_tid,
        .parent_pid = process->workload ? 0 : process->parent_pid,
        .wants_workload = probe_is_due(process, now),
        .wants_mappings = !process->has_all_mappings,
        .memory = -1,
        .root = -1,
    };
    bool has_runtime = false;
    ARRAY_FOREACH(mapping, process->mappings.list) {
        const struct binary *binary = mapping_binary(mapping);
        has_runtime |= binary && binary->runtime != RUNTIME_native;
        if (mapping_is_unreadable(mapping) && (!mapping->tried || may_have_recovered(process, now)))
            plan_opening(probe, mapping);
    }
    ARRAY_FOREACH(opening, probe->openings)
        opening->known =
            binary_if_unchanged(opening->mapping.file->device, opening->mapping.file->inode);
    bool has_news = probe->wants_mappings || probe->openings.count > 0;
    probe->wants_memory =
        process->memory < 0 && !process->runtime_refused && (has_news || has_runtime);
    return has_news || probe->wants_memory || probe->wants_workload;
}

static bool add_mapping(const struct maps_line *line, void *context)
{
    struct probe *probe = context;
    if (line->access[2] != 'x')
        return true;
    struct mapping mapping = {
        .start = line->start, .end = line->end, .file_offset = line->file_offset};
    size_t count = probe->mappings.count;
    struct mapped_file *last = count ? probe->mappings.items[count - 1].file : nullptr;
    if (last && line->inode && last->inode == line->inode && last->device == line->device)
        mapping.file = mapped_file_hold(last);
    else
        mapping.file = mapped_file_new(line->device, line->inode, line->path);
    ARRAY_PUSH(probe->mappings, mapping);
    plan_opening(probe, &mapping);
    return probe->mappings.count < MAPPINGS_MAX;
}

/* Takes `fd` as the mapping's file, if it is that. Fails with -ETIMEDOUT or -ENOENT. */
static int accept_file(struct opening *opening, int fd)
{
    AUTO_FD int owned = fd;
    if (fd < 0 || file_identify(fd, &opening->identity) < 0 ||
        opening->identity.inode != opening->mapping.file->inode)
        return fd == -ETIMEDOUT ? fd : -ENOENT;
    opening->fd = steal_fd(&owned);
    return 0;
}

static int open_file(struct opening *opening, u32 id, int root)
{
    const struct mapping *mapping = &opening->mapping;
    if (mapping->file->inode == 0 || opening->known)
        return 0;
    AUTO_FREE char *link =
        format_text("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, id, mapping->start, mapping->end);
    /* The link reaches even a deleted file, but only while the very same mapping exists. */
    int r = worker_enter(PLACE_PROCESS, id) ?: accept_file(opening, safe_open(link));
    if (r == -ENOENT)
        r = accept_file(opening, safe_open_in_root(root, mapping->file->path));
    if (r != -ENOENT)
        return r;
    /* If the process has gone, its file may still be in our own root. */
    r = accept_file(opening, safe_open_in_root(AT_FDCWD, mapping->file->path));
    if (r == 0 && opening->identity.device && opening->identity.device != mapping->file->device)
        close_fd(&opening->fd);
    return r;
}

/* A process that is stuck in a file system can hold the locks that its /proc entries need. */
static bool enter_process(struct probe *probe, u32 id)
{
    bool is_stuck = worker_enter(PLACE_PROCESS, id) < 0;
    probe->met_stall |= is_stuck;
    return !is_stuck;
}

void probe_run(struct probe *probe)
{
    /* A first thread that has left the others running shows nothing under /proc. */
    u32 id = probe->pid;
    probe->root = proc_open(id, "root", O_PATH);
    if (probe->root < 0 && probe->tid != id) {
        id = probe->tid;
        probe->root = proc_open(id, "root", O_PATH);
    }
    probe->found_process = probe->root >= 0;

    if (probe->wants_memory && enter_process(probe, id))
        probe->memory = proc_open(id, "mem", O_RDONLY);
    if (probe->wants_mappings && enter_process(probe, id))
        proc_read_maps(id, add_mapping, probe);
    ARRAY_FOREACH(opening, probe->openings)
        probe->met_stall |= probe->skips_files || open_file(opening, id, probe->root) == -ETIMEDOUT;
    if (probe->wants_workload && probe->found_process && enter_process(probe, id))
        probe->workload = workload_read(id);
    if (probe->wants_workload && !probe->workload && probe->parent_pid &&
        enter_process(probe, probe->parent_pid))
        probe->parents_workload = workload_read(probe->parent_pid);
}

static struct binary *binary_of(struct opening *opening, struct root *root)
{
    const struct mapped_file *file = opening->mapping.file;
    if (file->inode == 0)
        return binary_vdso();
    if (opening->known)
        return STEAL(opening->known);
    if (opening->fd < 0)
        return binary_by_inode(file->device, file->inode);
    return binary_adopt(steal_fd(&opening->fd), &opening->identity, file->device, file->path, root);
}

/* The program is mapped below its libraries. */
static const char *executable_of(const struct process *process)
{
    ARRAY_FOREACH(mapping, process->mappings.list)
        if (mapping->file)
            return mapping->file->path;
    return nullptr;
}

static void apply_workload(struct probe *probe, struct process *process)
{
    struct workload *former =
        process->workload ? process->workload : STEAL(probe->parents_workload);
    struct workload *found = probe->workload;
    if (found && !process->retired) {
        if (former && !process->workload_is_of_other_program)
            workload_keep_own_words(found, former);
        process->workload = STEAL(probe->workload);
    } else if (former && process->workload_is_of_other_program) {
        process->workload = workload_after_exec(former, executable_of(process));
    } else {
        process->workload = workload_hold(former);
    }
    process->workload_is_of_other_program = false;
    process->workload_read_at = clock_now();
    workload_release(former);
}

void probe_apply(struct probe *probe, struct process *process)
{
    if (probe->wants_workload) {
        apply_workload(probe, process);
        process->probe_again_at = 0;
    }
    if (probe->met_stall)
        probe_again_later(process);
    /* After an exec or an exit, what /proc showed may have been another program. */
    if (!process->retired) {
        ARRAY_FOREACH(mapping, probe->mappings)
            mappings_fill_in(&process->mappings, mapping);
        if (probe->memory >= 0)
            process->memory = steal_fd(&probe->memory);
    }
    process->has_all_mappings |= probe->mappings.count > 0 && !process->retired;
    process->space_good_for = probe->openings.count > 0 ? 0 : process->space_good_for;

    struct root *root = root_new(steal_fd(&probe->root));
    ARRAY_FOREACH(opening, probe->openings) {
        struct mapped_file *file = opening->mapping.file;
        if (!file->binary)
            file->binary = binary_of(opening, root);
        if (!file->binary)
            ARRAY_FOREACH(mapping, process->mappings.list)
                mapping->tried |= mapping->file == file;
    }
    root_release(root);
    probe_discard(probe);
}

void probe_discard(struct probe *probe)
{
    ARRAY_FOREACH(opening, probe->openings) {
        file_close(&opening->fd, &opening->identity);
        binary_release(opening->known);
        mapped_file_release(opening->mapping.file);
    }
    ARRAY_FOREACH(mapping, probe->mappings)
        mapped_file_release(mapping->file);
    ARRAY_FREE(probe->mappings);
    ARRAY_FREE(probe->openings);
    workload_release(probe->workload);
    workload_release(probe->parents_workload);
    close_fd(&probe->memory);
    close_fd(&probe->root);
}
