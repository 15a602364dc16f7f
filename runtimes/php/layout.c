#include "runtimes/php/layout.h"

/* The columns follow struct php_offsets. tests/workloads/php/offsets.c prints a version's row. */
// clang-format off
static const struct {
    u32 major, minor;
    struct php_offsets offsets;
} versions[] = {
    {7, 3, {488, 60,  64, 128, 136, 64, 144, 160}},
    {7, 4, {488, 60,  64, 136, 144, 64, 144, 160}},
    {8, 0, {488, 68,  72, 144, 152, 56, 136, 152}},
    {8, 1, {488, 68,  72, 144, 152, 56, 136, 152}},
    {8, 2, {488, 80,  88, 152, 160, 56, 136, 152}},
    {8, 3, {488, 76,  80, 144, 152, 56, 136, 152}},
    {8, 4, {488, 96, 104, 168, 176, 56, 136, 152}},
    {8, 5, {512, 96, 104, 168, 176, 56, 136, 152}},
};
// clang-format on

const struct php_offsets *php_offsets_for(u32 major, u32 minor)
{
    for (size_t i = 0; i < LENGTH(versions); i++)
        if (versions[i].major == major && versions[i].minor == minor)
            return &versions[i].offsets;
    return nullptr;
}
