/* top's live table. While it is open, log messages go to its last line. */
#pragma once

#include "orchestrator/profile/profile.h"

struct screen;

/* Takes over the terminal. Logs its errors. */
int screen_open(bool off_cpu, struct screen **ret);
void screen_free(struct screen *screen);

/* Takes a window's profile. The table is of the last few. */
void screen_add_window(struct screen *screen, struct profile *profile);

/* Acts on the keys that have been pressed, and on a new size. Returns false to quit. */
bool screen_take_keys(struct screen *screen);
