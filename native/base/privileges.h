#pragma once

/*
 * The first call of every child of the supervisor. Leaves root for `nobody`, gives up all
 * capabilities for good, forbids core dumps and tracing, and asks to die with the parent.
 * Logs its errors.
 */
int privileges_drop(void);

/* Our processes hold other programs' memory, which must not reach the disk. */
void privileges_forbid_core_dumps(void);
