/* The inside of top's screen. */
#pragma once

#include <curses.h>

#include "orchestrator/profile/combine.h"
#include "orchestrator/top/listing.h"

/* One window holds too few samples for a table that stands still enough to read. */
#define WINDOWS_SHOWN 5
#define FILTER_MAX 128
#define LEVELS_MAX 64
/* The lines that are not rows: three above, one below. */
#define HEAD_LINES 3
#define OTHER_LINES (HEAD_LINES + 1)

/* One step of drilling down. */
struct level {
    bool processes;
    u32 pid;
    char *process; /* that PID's name */
    char *callee;
    enum listing_sort sort;
    char filter[FILTER_MAX];
    size_t cursor;
    size_t first; /* the row at the top */
    /* Once the cursor has been moved, it follows its row as the order changes. */
    char *chosen;
    u32 chosen_pid;
};

struct screen {
    SCREEN *terminal;
    struct profile *windows[WINDOWS_SHOWN]; /* oldest first */
    struct profile_sum shown;
    struct function_times listing;
    struct level levels[LEVELS_MAX];
    struct level *level;
    char *message;
    bool off_cpu;
    bool paused;
    bool typing; /* the filter */
};

void screen_start_colours(void);
void screen_draw(const struct screen *screen);
