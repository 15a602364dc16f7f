/* Writes the sampler's store, which bpf/store.h describes, while the sampler reads it. */
#pragma once

#include "bpf/store.h"
#include "native/base/memory.h"

/* `ranges` holds at most CODE_RANGES_MAX. Returns the space's position. */
u32 store_put_space(struct store *store, struct stored_space space, const void *layout,
                    size_t layout_size, const struct buffer *ranges);

/* Whether a space is in no danger of being overwritten soon. */
bool store_space_is_fresh(const struct store *store, u32 position);

/* Says which space a process has. Position 0 forgets the process. */
void store_bind(struct store *store, const struct process_identity *process, u32 position);
void store_unbind_off(struct store *store);

/* `count` is from 1 to CHUNK_BYTES. */
void store_put_chunk(struct store *store, u32 module, u32 chunk, const union unwind_rule *rules,
                     size_t count);

void store_mark_named(struct store *store, u32 scope, u64 key);
void store_forget_named(struct store *store);
