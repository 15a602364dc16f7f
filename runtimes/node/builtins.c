/*
 * Up to Node 24.11 the binary exports V8's accessors, even when it is stripped. Later ones have
 * only the symbol table. A stripped binary's builtins are named from V8's own two tables.
 */
#include "runtimes/node/builtins.h"

#include "runtimes/node/accessors.h"
#include "runtimes/node/arrays.h"

#define BUILTINS_MIN 512
#define BUILTINS_MAX 4096
#define BUILTINS_BYTES_MAX (64 * MIB)
#define NAME_BYTES_MAX 96
#define NAMES_STRIDE 24
#define TABLE_STRIDE_MAX 32
#define TABLE_HEADER_MAX 24
#define OPERAND_WIDTHS 3
#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

struct hidden_symbols {
    struct module_symbol code, code_size, bytecode_sizes;
};

static void note_symbol(void *context, const char *name, const Elf64_Sym *symbol)
{
    struct hidden_symbols *found = context;
    struct module_symbol place = {symbol->st_value, symbol->st_size};
    if (strcmp(name, "v8_Default_embedded_blob_code_") == 0)
        found->code = place;
    else if (strcmp(name, "v8_Default_embedded_blob_code_size_") == 0)
        found->code_size = place;
    else if (strcmp(name, BYTECODE_SIZES) == 0)
        found->bytecode_sizes = place;
}

static void *find_hidden_symbols(struct module *module)
{
    struct hidden_symbols *found = NEW(struct hidden_symbols);
    visit_symbols(symtab_of(module_elf(module)), note_symbol, found);
    return found;
}

static const struct module_part hidden_symbols_part = {find_hidden_symbols, free};

/* V8 renamed these when it split code from data, and when builtins became an enum. */
static struct accessor_result run_either(const struct target *target,
                                         const struct loaded_module *binary, const char *name,
                                         const char *older_name)
{
    return node_run_accessor(target, binary, loaded_symbol(binary, name) ? name : older_name);
}

static u32 count_entries(struct span data, u64 at, u64 stride, u64 code_size)
{
    u32 count = 0;
    for (u64 end = 0; count < BUILTINS_MAX; count++, at += stride) {
        u64 offset = span_u32(data, at), size = span_u32(data, at + sizeof(u32));
        if (offset % NODE_CODE_ALIGNMENT || offset < end || !size || offset + size > code_size)
            break;
        end = offset + size;
    }
    return count;
}

/* After some hashes come entries that open with an offset and a size. The longest run wins. */
static void find_table(const struct target *target, u64 data, struct node_builtins *builtins)
{
    /* Page by page, since the table may lie at the end of its mapping. */
    CLEANUP(buffer_done) struct buffer copy = {};
    while (copy.count < (u64)BUILTINS_MAX * TABLE_STRIDE_MAX &&
           memory_append(&target->memory, &copy, PAGE_BYTES - (data + copy.count) % PAGE_BYTES,
                         data + copy.count))
        continue;
    struct span bytes = node_span_of(&copy);
    for (u64 at = WORD_BYTES; at <= TABLE_HEADER_MAX; at += WORD_BYTES)
        for (u64 stride = WORD_BYTES; stride <= TABLE_STRIDE_MAX; stride += sizeof(u32)) {
            u32 count = count_entries(bytes, at, stride, builtins->size);
            if (count < BUILTINS_MIN || count <= builtins->table_count)
                continue;
            builtins->table = data + at;
            builtins->table_stride = (u16)stride;
            builtins->table_count = (u16)count;
            if (data == builtins->start)
                builtins->table_origin = (u32)((at + count * stride + NODE_CODE_ALIGNMENT - 1) &
                                               ~(NODE_CODE_ALIGNMENT - 1));
        }
}

/* A build without a snapshot makes its builtins as it starts, in anonymous memory. */
static int find_made_builtins(const struct target *target, const struct loaded_module *binary,
                              struct node_builtins *builtins)
{
    builtins->start =
        node_run_accessor(target, binary, "_ZN2v88internal7Isolate19CurrentEmbeddedBlobEv").value;
    builtins->size =
        node_run_accessor(target, binary, "_ZN2v88internal7Isolate23CurrentEmbeddedBlobSizeEv")
            .value;
    builtins->file_offset = NODE_NOT_IN_FILE;
    if (!builtins->start || !builtins->size || builtins->size > BUILTINS_BYTES_MAX)
        return -EAGAIN;
    find_table(target, builtins->start, builtins);
    return 0;
}

int node_find_builtins(const struct target *target, const struct loaded_module *binary,
                       struct node_layout *layout)
{
    struct node_builtins *builtins = &layout->builtins;
    builtins->names = run_either(target, binary, "_ZN2v88internal8Builtins4nameENS0_7BuiltinE",
                                 "_ZN2v88internal8Builtins4nameEi")
                          .last_loaded;
    if (layout->offsets.builtins_on_heap)
        return 0;

    struct module_symbol sizes = {};
    if (builtins->names) {
        const char *whole = "_ZN2v88internal19DefaultEmbeddedBlobEv";
        builtins->start =
            run_either(target, binary, "_ZN2v88internal23DefaultEmbeddedBlobCodeEv", whole).value;
        builtins->size =
            run_either(target, binary, "_ZN2v88internal27DefaultEmbeddedBlobCodeSizeEv",
                       "_ZN2v88internal23DefaultEmbeddedBlobSizeEv")
                .value;
        u64 data =
            run_either(target, binary, "_ZN2v88internal23DefaultEmbeddedBlobDataEv", whole).value;
        if (!builtins->size)
            return find_made_builtins(target, binary, builtins);
        if (!module_bytes(binary->module, builtins->start - binary->bias, 1))
            return -EAGAIN;
        if (!section_named(module_elf(binary->module), ".symtab").data.size)
            find_table(target, data, builtins);
        (void)module_find_export(binary->module, BYTECODE_SIZES, &sizes);
    } else {
        const struct hidden_symbols *hidden = module_part(binary->module, &hidden_symbols_part);
        if (!hidden->code.address)
            return -ENOENT;
        builtins->start = hidden->code.address + binary->bias;
        builtins->size = span_u32(module_span(binary->module, hidden->code_size.address), 0);
        sizes = hidden->bytecode_sizes;
    }
    layout->bytecode_sizes = sizes.address + binary->bias;
    layout->bytecode_count = (u32)LESSER(sizes.size / OPERAND_WIDTHS, UINT8_MAX + 1);

    const u8 *code = module_bytes(binary->module, builtins->start - binary->bias, builtins->size);
    if (!code || !builtins->size || builtins->size > BUILTINS_BYTES_MAX)
        return -ENOENT;
    builtins->file_offset = (u64)(code - module_image(binary->module).bytes);
    return 0;
}

char *node_builtin_name(const struct target *target, u32 index)
{
    const struct node_layout *layout = target->layout;
    char name[NAME_BYTES_MAX];
    u64 address = memory_word(&target->memory, layout->builtins.names + (u64)index * NAMES_STRIDE);
    if (index >= BUILTINS_MAX || !memory_read(&target->memory, name, sizeof(name), address))
        return nullptr;
    return format_text("Builtins_%.*s", (int)sizeof(name), name);
}

bool node_builtin_offset(const struct target *target, u32 index, u32 *ret)
{
    const struct node_builtins *builtins = &((const struct node_layout *)target->layout)->builtins;
    if (index >= builtins->table_count ||
        !memory_read(&target->memory, ret, sizeof(*ret),
                     builtins->table + (u64)index * builtins->table_stride))
        return false;
    *ret += builtins->table_origin;
    return true;
}
