/* Each check appends its findings to `list`. */
#pragma once

#include "orchestrator/config/settings.h"
#include "orchestrator/doctor/findings.h"
#include "orchestrator/samplers/selection.h"

/* host.c */
void check_host(json_t *list);
void check_samplers(json_t *list, const struct settings *agent, const struct selection *selection);

/* config.c. Yields the agent's settings, or only the defaults if its file is bad. */
void check_config(json_t *list, const struct settings *given, struct settings *ret);
/* NULL, or why the agent would refuse this text from the config URL. The caller frees it. */
char *remote_config_problem(const char *text);

/* backends.c. Returns whether debuginfod is configured and answers. */
bool check_backends(json_t *list, const struct settings *agent);
/* 1 if the server has the debug file, 0 if not, and negative if it does not say. */
int debuginfod_has(const char *url, const char *build_id);

/* processes.c: those of `pids`, or with none the busy ones. `debuginfod` is a URL, or NULL. */
void check_processes(json_t *list, const struct number_list *pids, const struct settings *agent,
                     const char *debuginfod);

/* files.c: where the names in each of a process's files come from. */
struct process;
/* The file of the program itself, or NULL. */
const struct mapped_file *program_file(const struct process *process);
void check_files(json_t *list, const struct process *process, const char *debuginfod);
