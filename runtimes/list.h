/* Every runtime: its folder, its name for people and the kind of its frames. Freestanding. */
#pragma once

#include "native/frame.h"

// clang-format off
#define RUNTIMES(X) \
    X(java, "Java", FRAME_JAVA) \
    X(php, "PHP", FRAME_PHP) \
    X(node, "Node", FRAME_JAVASCRIPT) \
    X(python, "Python", FRAME_PYTHON) \
    X(ruby, "Ruby", FRAME_RUBY) \

enum runtime_id {
    RUNTIME_native,
#define X(folder, title, kind) RUNTIME_##folder,
    RUNTIMES(X)
#undef X
    RUNTIME_COUNT,
};
// clang-format on

struct runtime_facts {
    const char *folder;
    const char *title;
    enum frame_kind kind;
};

extern const struct runtime_facts runtime_facts[RUNTIME_COUNT];
