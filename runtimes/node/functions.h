/* A function's name, file and lines, from its shared function info. */
#pragma once

#include "runtimes/node/strings.h"

struct node_script {
    u64 address;
    u64 id;
};

struct node_function {
    struct node_script script; /* as it was when the function was read */
    u32 first_line;
    char text[]; /* the name and the file, each with its NUL */
};

/* Valid until the next call. NULL if `shared` is not, or no longer, a function from a script. */
const struct node_function *node_function_of(const struct target *target, u64 shared);

/* A script's lines. Valid until the next call of either function. */
struct script_lines {
    const u32 *ends;
    size_t count;
    s32 first; /* what the script calls its first line, from 0 */
};

/* Those of the function's script, which is looked up anew if need be. False while it moves. */
bool node_lines_of(const struct target *target, u64 shared, struct node_script *script,
                   struct script_lines *ret);

/* 0 if it is not known. */
u32 node_line_at(const struct script_lines *lines, s32 script_offset);

/* What follows the last `node_modules/`, or NULL. */
const char *node_path_in_packages(const char *file);
