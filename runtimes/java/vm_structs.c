#include "runtimes/java/vm_structs.h"

#define ENTRIES_MAX 4096
#define ENTRY_BYTES_MAX 128
#define ENTRIES_IN_READ 32

struct table_reader {
    const struct process_memory *memory;
    const struct loaded_module *binary;
};

/* Exported variables say where each table is, and how its entries are laid out. */
static const struct {
    const char *start, *stride, *type, *value;
} variables[VM_TABLE_COUNT] = {
    [VM_FIELDS] = {"Structs", "StructEntryArrayStride", "StructEntryTypeNameOffset",
                   "StructEntryOffsetOffset"},
    [VM_TYPES] = {"Types", "TypeEntryArrayStride", "TypeEntryTypeNameOffset",
                  "TypeEntrySizeOffset"},
    [VM_CONSTANTS] = {"IntConstants", "IntConstantEntryArrayStride", "IntConstantEntryNameOffset",
                      "IntConstantEntryValueOffset"},
};

static u64 variable(const struct table_reader *reader, const char *name)
{
    AUTO_FREE char *symbol = format_text("gHotSpotVM%s", name);
    return memory_word(reader->memory, loaded_symbol(reader->binary, symbol));
}

static const char *text_at(const struct table_reader *reader, u64 address)
{
    const struct loaded_module *binary = reader->binary;
    return address ? span_text(module_span(binary->module, address - binary->bias), 0) : nullptr;
}

static void read_table(const struct table_reader *reader, enum vm_table table,
                       struct vm_structs *to)
{
    u64 start = variable(reader, variables[table].start);
    u64 stride = variable(reader, variables[table].stride);
    u64 type_at = variable(reader, variables[table].type);
    u64 value_at = variable(reader, variables[table].value);
    u64 name_at = variable(reader, "StructEntryFieldNameOffset");
    u64 is_static_at = variable(reader, "StructEntryIsStaticOffset");
    u64 address_at = variable(reader, "StructEntryAddressOffset");
    if (stride == 0 || stride > ENTRY_BYTES_MAX)
        return;

    u8 bytes[ENTRIES_IN_READ * ENTRY_BYTES_MAX];
    for (u64 i = 0; i < ENTRIES_MAX; i++) {
        if (i % ENTRIES_IN_READ == 0 &&
            !memory_read(reader->memory, bytes, ENTRIES_IN_READ * stride, start + i * stride))
            return;
        struct span raw = {bytes + i % ENTRIES_IN_READ * stride, stride};
        struct vm_entry entry = {
            .type = text_at(reader, span_u64(raw, type_at)),
            .value = table == VM_CONSTANTS ? span_u32(raw, value_at) : span_u64(raw, value_at),
        };
        if (!entry.type)
            return;
        if (table == VM_FIELDS) {
            entry.name = text_at(reader, span_u64(raw, name_at));
            if (span_u32(raw, is_static_at))
                entry.value = span_u64(raw, address_at);
        }
        ARRAY_PUSH(to->tables[table], entry);
    }
}

void vm_structs_read(const struct target *target, const struct loaded_module *binary,
                     struct vm_structs *ret)
{
    struct table_reader reader = {.memory = &target->memory, .binary = binary};
    *ret = (struct vm_structs){.memory = &target->memory};
    for (enum vm_table table = VM_FIELDS; table < VM_TABLE_COUNT; table++)
        read_table(&reader, table, ret);
}

void vm_structs_done(struct vm_structs *structs)
{
    for (size_t i = 0; i < VM_TABLE_COUNT; i++)
        ARRAY_FREE(structs->tables[i]);
}

/* What follows `start` in `text`, or NULL if that does not start so. */
static const char *after(const char *text, const char *start)
{
    if (!text || *text != *start)
        return nullptr;
    size_t length = strlen(start);
    return strncmp(text, start, length) == 0 ? text + length : nullptr;
}

bool vm_find(const struct vm_structs *structs, enum vm_table table, const char *names, u64 *ret)
{
    for (const char *name = names; *name; name += strcspn(name, " "), name += strspn(name, " "))
        ARRAY_FOREACH(entry, structs->tables[table]) {
            const char *rest = after(name, entry->type);
            if (entry->name)
                rest = after(after(rest, "::"), entry->name);
            if (rest && (*rest == ' ' || *rest == '\0')) {
                *ret = entry->value;
                return true;
            }
        }
    return false;
}

u64 vm_need(struct vm_structs *structs, enum vm_table table, const char *names)
{
    u64 value = 0;
    if (!vm_find(structs, table, names, &value) && !structs->missing)
        structs->missing = names;
    return value;
}

u64 vm_word(struct vm_structs *structs, u64 object, const char *names)
{
    return memory_word(structs->memory, object + vm_need(structs, VM_FIELDS, names));
}

u32 vm_int(struct vm_structs *structs, u64 object, const char *names)
{
    u32 value;
    u64 address = object + vm_need(structs, VM_FIELDS, names);
    return memory_read(structs->memory, &value, sizeof(value), address) ? value : 0;
}
