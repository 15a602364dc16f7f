/* For each thread, the blocks of memory that its walks have needed of late. Safe on any thread. */
#pragma once

#include "bpf/records.h"
#include "runtimes/helper/whole_walk.h"

struct hot_blocks;

/* For free(). */
struct hot_blocks *hot_blocks_new(void);

void hot_blocks_learn(struct hot_blocks *table, const struct sampled_thread *thread,
                      const struct walk_needs *needs);

/* In rising order. A thread that has not been walked yet is taken to need live memory. */
void hot_blocks_of(struct hot_blocks *table, const struct sampled_thread *thread,
                   struct walk_needs *ret);
