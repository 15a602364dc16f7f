/* Turns a symbol into the name that people know its function by. */
#pragma once

#include "native/frame.h"

struct function_name {
    char name[FRAME_TEXT_MAX];
    char symbol[FRAME_TEXT_MAX];
};

/*
 * Sets the frame's name, and its signature if the symbol is mangled; both point into `room`. The
 * parts that a compiler splits off or clones get the name of their function.
 */
void name_from_symbol(struct frame *frame, const char *symbol, struct function_name *room);
