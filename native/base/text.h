/* Text that a profiled process chose. */
#pragma once

#include "native/base/types.h"

/* Replaces, in place, each byte of a control character or of invalid UTF-8 with `?`. */
void text_make_printable(char *text);

/* Cuts these characters off both ends, in place. */
char *text_trim(char *text, const char *blanks);

bool text_starts_with(const char *text, const char *start);
bool text_ends_with(const char *text, const char *ending);
/* What follows the last slash. */
const char *text_file_name(const char *path);
