/*
 * Most new addresses lie in a function that has been named at another. A reach is a stretch of a
 * binary that has one name, so those addresses need no pass over its symbols.
 */
#pragma once

#include "orchestrator/processes/binary.h"
#include "orchestrator/profile/catalog.h"

/* Notes the reach of a frame that a helper gave for this location. */
void reaches_note(struct binary *binary, const struct catalog *catalog, u32 location,
                  const struct frame *frame);
/* Call it after the last note of a batch. */
void reaches_sort(struct binary *binary);

/* Names a location, with no file or line, if it is within a reach. */
bool reaches_name(const struct binary *binary, struct catalog *catalog, u32 location);
