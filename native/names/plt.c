#include "native/names/plt.h"

#include "native/base/text.h"

#define SHORT_STUB_BYTES 8
#define STUB_BYTES 16
#define JUMP_BYTES 6

/* Finds the `jmp *slot(%rip)` at `address`, which may follow an endbr64, a bnd or mold's mov. */
static bool find_slot(struct module *module, u64 address, u64 *ret)
{
    struct span code = module_span(module, address);
    u64 at = span_starts_with(code, "\xf3\x0f\x1e\xfa", 4) ? 4 : 0;
    at += span_starts_with(span_from(code, at), "\x41\xbb", 2) ? 6 : 0;
    at += span_u8(code, at) == 0xf2;
    *ret = address + at + JUMP_BYTES + (u64)span_s32(code, at + 2);
    return span_starts_with(span_from(code, at), "\xff\x25", 2);
}

bool plt_find_stub(struct module *module, u64 address, struct module_import *ret)
{
    for (struct section_cursor cursor = {}; next_section(module_elf(module), &cursor);) {
        u64 offset = address - cursor.header.sh_addr;
        if (offset >= cursor.header.sh_size ||
            (!text_starts_with(cursor.name, ".plt") && strcmp(cursor.name, ".iplt") != 0))
            continue;
        u64 slot;
        *ret = (struct module_import){};
        if (find_slot(module, address - offset % SHORT_STUB_BYTES, &slot) ||
            find_slot(module, address - offset % STUB_BYTES, &slot))
            (void)module_import_at(module, slot, ret);
        return true;
    }
    return false;
}
