/* A file that a profile will be written to, in the format that its ending names. */
#pragma once

#include "orchestrator/profile/profile.h"

struct output;

/*
 * Checks, before any sampling, that `path` can be written; NULL picks a free default name.
 * Logs its errors. -EINVAL is wrong usage: an ending that names no format.
 */
int output_open(const char *path, struct output **ret);

typedef void profile_writer(const struct profile *profile, FILE *stream);
/* The same, for a format that no ending names. */
int output_open_as(const char *path, profile_writer *write, struct output **ret);

/* Leaves nothing on disk unless output_write() succeeded. */
void output_free(struct output *output);
DEFINE_AUTO(output)

/* Writes the file whole or not at all. Logs its errors. */
int output_write(struct output *output, const struct profile *profile);

/* Final once the file is written. */
const char *output_path(const struct output *output);
