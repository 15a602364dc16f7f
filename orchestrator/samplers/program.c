#include "orchestrator/samplers/program.h"

#include "orchestrator/processes/proc.h"

/* One library may take another's place with no change of size. */
#define MAPPINGS_GOOD_FOR (2 * SECOND)
/* A program loads most of its libraries as it starts. */
#define FREE_READINGS 16
/* After those, reading mappings takes at most one part in this many of the time. */
#define SHARE_FOR_NEW_SIZE 500
#define SHARE_FOR_UNKNOWN_CODE 20

struct reading {
    struct program *program;
    struct inbox *inbox;
};

static bool on_line(const struct maps_line *line, void *context)
{
    struct reading *reading = context;
    struct program *program = reading->program;
    if (line->access[2] != 'x')
        return true;
    struct mapping mapping = {
        .start = line->start,
        .end = line->end,
        .file_offset = line->file_offset,
        .file = mapped_file_new(line->device, line->inode, line->path),
    };
    program->has_generated_code |= line->access[1] == 'w';
    if (mappings_add(&program->code, &mapping, 0))
        inbox_put_event(reading->inbox, (struct process_event){
                                            .type = EVENT_MAP,
                                            .pid = program->identity.pid,
                                            .start = line->start,
                                            .size = line->end - line->start,
                                            .file_offset = line->file_offset,
                                            .device = line->device,
                                            .inode = line->inode,
                                            .path = line->path,
                                        });
    mapped_file_release(mapping.file);
    return program->code.list.count < MAPPINGS_MAX;
}

static void read_mappings(struct program *program, struct inbox *inbox, u32 tid)
{
    u64 before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    proc_read_maps(tid, on_line, &(struct reading){program, inbox});
    program->reading_cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    program->read_at = clock_now();
    program->readings++;
}

static bool may_read(const struct program *program, u64 share)
{
    return program->readings < FREE_READINGS ||
           clock_now() >= program->read_at + program->reading_cost * share;
}

static bool check_for_exec(struct program *program, struct inbox *inbox, u32 tid)
{
    u32 pid = program->identity.pid;
    struct task_stat stat, own;
    if (!task_read_stat(pid, pid, &program->stat_fd, &stat))
        return false;
    /* A first thread that has left the others running shows no memory. */
    AUTO_FD int fd = -1;
    if (!stat.code_start && task_read_stat(pid, tid, &fd, &own)) {
        stat.code_start = own.code_start;
        stat.stack_start = own.stack_start;
    }
    if (!stat.code_start)
        return false;
    if (stat.code_start != program->stat.code_start ||
        stat.stack_start != program->stat.stack_start) {
        mappings_done(&program->code);
        *program = (struct program){
            .identity = {stat.start_time, pid, program->identity.exec_generation + 1},
            .stat_fd = program->stat_fd,
        };
        inbox_put_event(inbox, (struct process_event){.type = EVENT_EXEC, .pid = pid});
    }
    program->stat = stat;
    return true;
}

bool program_check(struct program *program, struct inbox *inbox, u32 tid,
                   const struct task_status *status)
{
    if (!check_for_exec(program, inbox, tid))
        return false;
    /* Code that is writable too counts as data. */
    u64 size = status->code_kib + (program->has_generated_code ? status->data_kib : 0);
    if ((size != program->size || clock_now() > program->read_at + MAPPINGS_GOOD_FOR) &&
        may_read(program, SHARE_FOR_NEW_SIZE)) {
        read_mappings(program, inbox, tid);
        program->size = size;
    }
    return true;
}

void program_expect_code(struct program *program, struct inbox *inbox, u32 tid, u64 address)
{
    if (!mappings_find(&program->code, address) && may_read(program, SHARE_FOR_UNKNOWN_CODE) &&
        check_for_exec(program, inbox, tid))
        read_mappings(program, inbox, tid);
}

void program_done(struct program *program)
{
    mappings_done(&program->code);
    close_fd(&program->stat_fd);
}
