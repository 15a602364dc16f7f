/* What the build writes from the tables of commands and options, to standard output. */
#pragma once

void print_man_page(void);
void print_bash_completion(void);
void print_zsh_completion(void);
