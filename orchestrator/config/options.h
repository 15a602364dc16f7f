/* Sets options from flags, variables and defaults. These log their errors, all of them wrong usage.
 */
#pragma once

#include <stdio.h>

#include "orchestrator/config/table.h"

/* Takes flags and variables. `argv[0]` is the command's name. */
int options_parse(enum command_flag command, int argc, char **argv, struct settings *settings);

/* Comes last, after any config file. */
void options_apply_defaults(struct settings *settings);

/*
 * Sets one of option_rows, unless a source that beats this one has. `place` names where the value
 * stands, for a message. `text` must live as long as the settings.
 */
int option_set(struct settings *settings, const struct option_row *row, const char *text,
               enum source source, const char *place);

/* Parses a value into the struct at `base`, and notes it for `config show`. */
int option_store(struct settings *settings, const struct option_row *row, void *base,
                 struct given_value value, const char *place);

void options_print(enum command_flag command, FILE *stream);
