#include "runtimes/ruby/objects.h"

#include "runtimes/ruby/layout.h"

#define ARRAY_LENGTH_SHIFT 15
#define SHAPE_SHIFT 32
#define STATIC_SYMBOL_TAG 0x0c

#define ID_SCOPE_BITS 4
/* An operator's ID is its serial number. All other IDs are far above this. */
#define ID_OPERATORS_END 1024
#define IDS_IN_BLOCK 512

/* A class's name is among its first variables. */
#define VARIABLES_MAX 128

struct shape {
    u64 edges;
    u64 name;
    u32 next_index;
    u32 capacity;
    u8 type;
    u32 parent;
};

struct table_entry {
    u64 hash;
    u64 key;
    u64 value;
};

static const struct ruby_layout *layout_of(const struct target *target)
{
    return target->layout;
}

static bool read_object(const struct target *target, u64 address, enum ruby_object_type type,
                        struct ruby_object *ret)
{
    return address % WORD_BYTES == 0 && memory_read(&target->memory, ret, sizeof(*ret), address) &&
           (ret->flags & RUBY_OBJECT_MASK) == type;
}

char *ruby_string(const struct target *target, u64 object)
{
    struct ruby_object string;
    if (!read_object(target, object, RUBY_STRING_OBJECT, &string))
        return nullptr;
    struct ruby_text at = ruby_text_of(&layout_of(target)->offsets, &string, object);
    u64 length = LESSER(at.length, FRAME_TEXT_MAX);
    AUTO_FREE char *text = allocate(length + 1);
    return length == 0 || memory_read(&target->memory, text, length, at.bytes) ? STEAL(text)
                                                                               : nullptr;
}

u64 ruby_array_item(const struct target *target, u64 array, u64 index)
{
    struct ruby_object header;
    if (!read_object(target, array, RUBY_ARRAY_OBJECT, &header))
        return 0;
    u64 length = header.words[0];
    u64 items = header.words[2];
    if (header.flags & RUBY_FLAG_EMBEDDING) {
        u64 mask = layout_of(target)->offsets.sized_slots ? 0x7f : 3;
        length = header.flags >> ARRAY_LENGTH_SHIFT & mask;
        items = array + offsetof(struct ruby_object, words);
    }
    return index < length ? memory_word(&target->memory, items + index * WORD_BYTES) : 0;
}

/* Each block of the table holds a name and a symbol for each ID. */
char *ruby_id_name(const struct target *target, u64 id)
{
    u64 serial = id < ID_OPERATORS_END ? id : id >> ID_SCOPE_BITS;
    u64 blocks = memory_word(&target->memory, layout_of(target)->symbol_names);
    u64 block = ruby_array_item(target, blocks, serial / IDS_IN_BLOCK);
    return ruby_string(target, ruby_array_item(target, block, serial % IDS_IN_BLOCK * 2));
}

static char *symbol_name(const struct target *target, u64 symbol)
{
    struct ruby_object dynamic;
    if ((u8)symbol == STATIC_SYMBOL_TAG)
        return ruby_id_name(target, symbol >> 8);
    return read_object(target, symbol, RUBY_SYMBOL_OBJECT, &dynamic)
               ? ruby_string(target, dynamic.words[1])
               : nullptr;
}

static bool id_is(const struct target *target, u64 id, const char *name)
{
    AUTO_FREE char *found = ruby_id_name(target, id);
    return found && strcmp(found, name) == 0;
}

/* Looks among entries that lie in a row or, if `chained`, on a list. */
static u64 search_entries(const struct target *target, u64 first, u64 count, bool chained,
                          const char *name)
{
    const u64 link = 32;
    u64 address = first;
    for (u64 i = 0; i < LESSER(count, VARIABLES_MAX); i++) {
        struct table_entry entry;
        if (!memory_read(&target->memory, &entry, sizeof(entry), address - (chained ? link : 0)))
            break;
        if (id_is(target, entry.key, name))
            return entry.value;
        address = chained ? memory_word(&target->memory, address) : address + sizeof(entry);
    }
    return 0;
}

static u64 search_table(const struct target *target, u64 address, const char *name)
{
    union {
        struct {
            u64 sizes, type, count, bins, start, bound, entries;
        } open;
        struct {
            u64 type, bin_count, is_packed : 1, count : 63, entries, list;
        } chained;
    } table;
    if (!memory_read(&target->memory, &table, sizeof(table), address))
        return 0;
    if (!layout_of(target)->offsets.chained_tables)
        return search_entries(target, table.open.entries, table.open.bound, false, name);
    return search_entries(target,
                          table.chained.is_packed ? table.chained.entries : table.chained.list,
                          table.chained.count, !table.chained.is_packed, name);
}

/* A shape is its parent with one more variable. */
static u64 search_shapes(const struct target *target, u64 class, u64 values, const char *name)
{
    const struct ruby_layout *layout = layout_of(target);
    u64 id = memory_word(&target->memory, class) >> SHAPE_SHIFT;
    struct shape shape;
    for (u32 i = 0; i < VARIABLES_MAX && id != UINT32_MAX; i++, id = shape.parent) {
        if (!memory_read(&target->memory, &shape, sizeof(shape),
                         layout->shapes + id * layout->offsets.shape_size))
            break;
        if (id_is(target, shape.name, name))
            return memory_word(&target->memory, values + (shape.next_index - 1) * WORD_BYTES);
    }
    return 0;
}

/* From the field at `offset`, or in versions without that, from the variable of this name. */
static u64 class_fact(const struct target *target, u64 class, u16 offset, const char *name)
{
    const struct ruby_offsets *at = &layout_of(target)->offsets;
    u64 fields =
        at->class_extension ? memory_word(&target->memory, class + at->class_extension) : class;
    if (offset)
        return memory_word(&target->memory, fields + offset);
    u64 variables = memory_word(&target->memory, fields + at->class_variables);
    return at->shape_size ? search_shapes(target, class, variables, name)
                          : search_table(target, variables, name);
}

static char *class_name(const struct target *target, u64 class)
{
    const struct ruby_offsets *at = &layout_of(target)->offsets;
    u64 type = class % WORD_BYTES ? 0 : memory_word(&target->memory, class) & RUBY_OBJECT_MASK;
    if (type != RUBY_CLASS_OBJECT && type != RUBY_MODULE_OBJECT)
        return nullptr;
    AUTO_FREE char *path =
        ruby_string(target, class_fact(target, class, at->class_path, "__classpath__"));
    /* Up to 2.6, a top-level class has no path until it is asked for one. */
    if (!path && !at->class_path)
        return symbol_name(target, class_fact(target, class, 0, "__classid__"));
    /* Within an anonymous module, the path starts with that one's address. */
    return path && path[0] != '#' ? STEAL(path) : nullptr;
}

char *ruby_owner_prefix(const struct target *target, u64 owner)
{
    const struct ruby_offsets *at = &layout_of(target)->offsets;
    u64 flags = memory_word(&target->memory, owner);
    bool is_singleton =
        (flags & RUBY_OBJECT_MASK) == RUBY_CLASS_OBJECT && flags & at->singleton_flag;
    AUTO_FREE char *name = class_name(
        target,
        is_singleton ? class_fact(target, owner, at->class_attached, "__attached__") : owner);
    return name ? format_text("%s%c", name, is_singleton ? '.' : '#') : nullptr;
}
