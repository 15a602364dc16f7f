#pragma once

#include <stdio.h>

#include "orchestrator/profile/profile.h"

/* Prints a table of the `rows` functions with the most time of their own: Self, Total, name. */
void summary_print(const struct profile *profile, size_t rows, FILE *stream);
