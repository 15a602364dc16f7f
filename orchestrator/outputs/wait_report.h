/* For each kind of wait: its time, the places that wait longest, and a histogram of lengths. */
#pragma once

#include "orchestrator/profile/profile.h"

void wait_report_print(const struct profile *profile, FILE *stream);
