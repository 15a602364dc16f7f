#pragma once

#include <stdio.h>

#include "orchestrator/profile/profile.h"

#define SUMMARY_ROWS 15

/*
 * Prints a table of the `rows` functions with the most time of their own: Self, Total, name.
 * For a comparison, it is of those whose own share changed most.
 */
void summary_print(const struct profile *profile, size_t rows, FILE *stream);
