/* Every flag of gProfiler 1.57, and what becomes of it. */
#pragma once

#include "orchestrator/gprofiler/flags.h"

#define FLAG_ROWS_MAX 128

enum flag_effect {
    EFFECT_SAME,    /* we act on it, or it asks for what we do anyway */
    EFFECT_NONE,    /* it gets a notice */
    EFFECT_LACKING, /* it is refused */
};

struct flag_row {
    const char *name;
    const char *value; /* NULL for a switch */
    const char *help;  /* or why it has no effect, or is refused */
    char letter;
    enum flag_effect effect;
};

/* Those of `enum flag` come first. The last has no name. */
extern const struct flag_row flag_rows[FLAG_ROWS_MAX];
