#pragma once

#include "orchestrator/profile/profile.h"

/* Reads a file in any format, which its content tells. `-` is standard input. Logs its errors. */
int input_read_file(const char *path, struct profile **ret);
