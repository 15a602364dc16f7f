/* The state folder. Changes to it are made on a worker, one at a time and in order. */
#pragma once

#include "native/base/memory.h"
#include "orchestrator/supervision/worker.h"

/* Creates the folder and locks it, for as long as the descriptor is open. Logs its errors. */
int disk_open_state_folder(const char *path);

/* These three block. Creates a folder of our own inside another, or opens it. */
int disk_open_folder(int parent, const char *name);
/* The start of a small file, as a text; NULL if there is none. */
char *disk_read(int folder, const char *name, size_t size_max);
/* Writes and syncs the file DRAFT_NAME, which the caller renames. */
int disk_write_draft(int folder, const void *bytes, size_t size);
#define DRAFT_NAME ".draft"

/* Runs the job after all earlier ones are done. */
void disk_submit(struct job *job);
/* Jobs that log their own failure. Folders must stay open until they are done. */
void disk_remove(int folder, const char *name);
void disk_replace(int folder, const char *name, const char *text);
bool disk_is_idle(void);
