/* The file formats. A writer's errors show in ferror(). */
#pragma once

#include <stdio.h>

#include "orchestrator/profile/profile.h"

void folded_write(const struct profile *profile, FILE *stream);
void page_write(const struct profile *profile, FILE *stream);
void pprof_write(const struct profile *profile, FILE *stream);
