#include "native/names/implementations.h"

#include "native/unwind/cfi.h"

#define RESOLVER_BYTES_MAX KIB
#define LEA_BYTES 7
#define JUMP_BYTES 5
#define ENDBR_BYTES 4

struct visit {
    struct module *module;
    elf_symbol_visitor *visit;
    void *context;
};

static void visit_function(const struct visit *visit, const char *name, Elf64_Sym symbol, u64 start)
{
    struct extent function;
    if (!cfi_find_function(visit->module, start, &function) || function.start != start)
        return;
    symbol.st_value = start;
    symbol.st_size = function.end - start;
    visit->visit(visit->context, name, &symbol);
}

/* lea offset(%rip), any register */
static bool takes_address(struct span code, u64 at)
{
    return (span_u32(code, at) & 0xc7fffb) == 0x058d48;
}

static void visit_export(void *context, const char *name, const Elf64_Sym *symbol)
{
    const struct visit *visit = context;
    int type = ELF64_ST_TYPE(symbol->st_info);
    u64 size = symbol->st_size;
    if (type == STT_GNU_IFUNC && size <= RESOLVER_BYTES_MAX) {
        struct span code = module_span(visit->module, symbol->st_value);
        for (u64 end = LEA_BYTES; end <= size; end++)
            if (takes_address(code, end - LEA_BYTES))
                visit_function(visit, name, *symbol,
                               symbol->st_value + end + (u64)span_s32(code, end - sizeof(s32)));
    } else if (type == STT_FUNC && (size == JUMP_BYTES || size == ENDBR_BYTES + JUMP_BYTES) &&
               strcmp(module_path(visit->module), MODULE_VDSO) == 0) {
        /* Elsewhere, the target may as well have callers of its own. */
        struct span jump = module_span(visit->module, symbol->st_value + size - JUMP_BYTES);
        if (span_u8(jump, 0) == 0xe9)
            visit_function(visit, name, *symbol, symbol->st_value + size + (u64)span_s32(jump, 1));
    }
}

void visit_implementations(struct module *module, elf_symbol_visitor *visit, void *context)
{
    visit_symbols(module_exports(module), visit_export, &(struct visit){module, visit, context});
}
