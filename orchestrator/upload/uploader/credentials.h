/* What a task's token, password and PEM files hold. */
#pragma once

#include "orchestrator/upload/task.h"

struct credentials {
    char *texts[TASK_FILE_COUNT]; /* NULL where there is no file */
};

/* Returns NULL, or a problem that quotes nothing and that the caller frees. `files` may be NULL. */
char *credentials_read(const struct task_files *files, struct credentials *ret);
void credentials_done(struct credentials *credentials);

/* Servers repeat what they refuse. */
bool credentials_appear_in(const struct credentials *credentials, const char *message);
