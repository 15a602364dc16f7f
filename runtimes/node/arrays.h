/* V8's arrays of objects and of bytes. */
#pragma once

#include "native/span.h"
#include "runtimes/node/objects.h"
#include "runtimes/runtime.h"

#define NODE_TABLE_BYTES_MAX (4 * MIB)
#define NODE_WEAK_BIT 2UL

static inline struct span node_span_of(const struct buffer *buffer)
{
    return buffer->items ? (struct span){buffer->items, buffer->count} : (struct span){};
}

static inline u64 node_length_of(u64 array)
{
    return (u32)node_integer(node_field(array, NODE_ARRAY_LENGTH));
}

static inline u64 node_element_of(u64 array, u64 index)
{
    return node_field(array, NODE_ARRAY_BODY + index * WORD_BYTES) & ~NODE_WEAK_BIT;
}

static inline bool node_read_body(const struct target *target, u64 array, u64 body,
                                  struct buffer *ret)
{
    u64 length = node_length_of(array);
    return length <= NODE_TABLE_BYTES_MAX &&
           memory_append(&target->memory, ret, length, array - 1 + body);
}

/* Leaves `ret` empty if there is no table. Older versions wrap it once an error has been thrown. */
static inline void node_read_table(const struct target *target, u64 table, struct buffer *ret)
{
    const struct node_types *types = &((const struct node_layout *)target->layout)->types;
    for (u32 i = 0; i < 2; i++, table = node_field(table, WORD_BYTES)) {
        u16 type = node_type_of(table);
        if (type == types->bytes || type == types->trusted_bytes) {
            (void)node_read_body(target, table, NODE_ARRAY_BODY, ret);
            return;
        }
    }
}
