#include "runtimes/list.h"

const struct runtime_facts runtime_facts[RUNTIME_COUNT] = {
    [RUNTIME_native] = {"native", "native", FRAME_NATIVE},
#define X(folder, title, kind) [RUNTIME_##folder] = {#folder, title, kind},
    RUNTIMES(X)
#undef X
};
