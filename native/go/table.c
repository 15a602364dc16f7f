#include "native/go/table.h"

#include "native/base/memory.h"
#include "native/go/locate.h"

#define FLAG_WRITES_SP 2
#define PCDATA_INLINE_INDEXES 2
#define FUNCDATA_INLINE_TREE 3
#define NO_FUNCDATA 0xffffffff

/* What every format has after a function's address. */
struct function_record {
    u32 name;
    u32 argument_bytes;
    u32 defer_return;
    u32 frame_sizes;
    u32 files;
    u32 lines;
    u32 pcdata_count;
    u32 unit;
};

/* From Go 1.20 the first line comes before this. Then follow the pcdata and the funcdata. */
struct function_flags {
    u8 id;
    u8 flags;
    u8 padding;
    u8 funcdata_count;
};

static void *open_table(struct module *module)
{
    struct go_table table = {};
    return go_locate_table(module, &table) ? duplicate(&table, sizeof(table)) : nullptr;
}

static const struct module_part table_part = {open_table, free};

bool is_go_module(struct module *module)
{
    return module_part(module, &table_part) != nullptr;
}

struct go_values go_values_begin(const struct go_function *function, u32 table)
{
    return (struct go_values){
        .rest = table ? span_from(function->table->values, table) : (struct span){},
        .code = {0, function->code.start},
        .value = -1,
    };
}

/* A table is pairs of a zig-zag change of value and a length. A change of 0 ends it, unless first.
 */
bool go_values_next(struct go_values *values)
{
    u64 change, length;
    if (!span_take_varint(&values->rest, &change) || !span_take_varint(&values->rest, &length) ||
        (change == 0 && values->code.start) || (u32)length == 0)
        return false;
    values->value = (s32)((u32)values->value + (-(change & 1) ^ change >> 1));
    values->code = (struct extent){values->code.end, values->code.end + (u32)length};
    return true;
}

s32 go_value_at(const struct go_function *function, u32 table, u64 address)
{
    for (struct go_values values = go_values_begin(function, table); go_values_next(&values);)
        if (address < values.code.end)
            return values.value;
    return -1;
}

/* The list of functions is pairs of an address and the offset of a record, and one last address. */
static size_t field_size(const struct go_table *table)
{
    return table->format == GO_1_16 ? sizeof(u64) : sizeof(u32);
}

static u64 list_field(const struct go_table *table, u64 index)
{
    return span_number(table->functions, index * field_size(table), field_size(table));
}

static u64 function_start(const struct go_table *table, u64 index)
{
    return table->text + list_field(table, 2 * index);
}

static struct span inline_tree(const struct go_table *table, u64 funcdata_at)
{
    if (table->format == GO_1_16)
        funcdata_at += funcdata_at % WORD_BYTES;
    u64 tree = span_number(table->functions, funcdata_at + FUNCDATA_INLINE_TREE * field_size(table),
                           field_size(table));
    return tree == NO_FUNCDATA ? (struct span){}
                               : module_span(table->module, table->func_data + tree);
}

static bool read_function(const struct go_table *table, u64 index, struct go_function *ret)
{
    struct function_record record;
    struct function_flags flags;
    u64 at = list_field(table, 2 * index + 1) + field_size(table);
    u64 flags_at = at + sizeof(record) + (table->format == GO_1_20 ? sizeof(u32) : 0);
    u64 pcdata_at = flags_at + sizeof(flags);
    if (!span_read(table->functions, at, &record, sizeof(record)) ||
        !span_read(table->functions, flags_at, &flags, sizeof(flags)))
        return false;
    *ret = (struct go_function){
        .table = table,
        .code = {function_start(table, index), function_start(table, index + 1)},
        .name = span_text(table->names, record.name),
        .writes_sp = flags.flags & FLAG_WRITES_SP,
        .first_line =
            table->format == GO_1_20 ? span_u32(table->functions, at + sizeof(record)) : 0,
        .unit = record.unit,
        .frame_sizes = record.frame_sizes,
        .files = record.files,
        .lines = record.lines,
    };
    if (record.pcdata_count > PCDATA_INLINE_INDEXES &&
        flags.funcdata_count > FUNCDATA_INLINE_TREE) {
        ret->inline_indexes =
            span_u32(table->functions, pcdata_at + PCDATA_INLINE_INDEXES * sizeof(u32));
        ret->inline_tree = inline_tree(table, pcdata_at + record.pcdata_count * sizeof(u32));
    }
    /* C code that Go's own linker placed is listed with no tables. */
    return ret->name && *ret->name && record.frame_sizes;
}

bool go_find_function(struct module *module, u64 address, struct go_function *ret,
                      struct extent *ret_gap)
{
    const struct go_table *table = module_part(module, &table_part);
    *ret_gap = (struct extent){0, UINT64_MAX};
    if (!table)
        return false;
    u64 next = 0;
    for (u64 high = table->function_count + 1; next < high;) {
        u64 middle = next + (high - next) / 2;
        if (function_start(table, middle) <= address)
            next = middle + 1;
        else
            high = middle;
    }
    if (next > 0)
        ret_gap->start = function_start(table, next - 1);
    if (next <= table->function_count)
        ret_gap->end = function_start(table, next);
    return next > 0 && next <= table->function_count && read_function(table, next - 1, ret);
}
