/* Frames as other profilers spell them. */
#pragma once

#include "orchestrator/profile/profile.h"

/* Takes the kind from the name's suffix, as we spell it, and removes that. */
void names_read_suffix(char *name, struct frame *frame);

/*
 * Also knows what gProfiler, async-profiler, py-spy and rbspy put in a name: tiers, signatures,
 * files and lines. The frame's texts then point into `name`.
 */
void names_read_foreign(char *name, struct frame *frame);
