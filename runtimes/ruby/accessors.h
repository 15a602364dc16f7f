/*
 * Finds what a stripped Ruby does not export, by reading the code of functions that it does.
 * Addresses here are the file's own.
 */
#pragma once

#include "native/module.h"
#include "runtimes/ruby/layout.h"

#define RUBY_DATA_REFERENCES_MAX 32

struct ruby_eval_code {
    struct address_range loop;     /* vm_exec */
    struct address_range dispatch; /* vm_exec_core */
};

/* How code reaches a thread's variable. */
struct ruby_slot_access {
    enum ruby_slot_kind kind;
    u64 offset;
    u64 index_at;  /* of the word that holds the slot's index, or 0 */
    u64 offset_at; /* of a word to add to the offset, or 0 */
};

struct ruby_data_references {
    u64 addresses[RUBY_DATA_REFERENCES_MAX];
    size_t count;
};

bool ruby_find_eval_code(struct module *module, struct ruby_eval_code *ret);
bool ruby_find_thread_slot(struct module *module, struct ruby_slot_access *ret);

/* A mask of 0 if the build has a collector that we do not know. */
struct ruby_collector ruby_find_collector(struct module *module);

/* The offset in the VM of its list of shapes, or 0. */
u32 ruby_find_shapes(struct module *module);

/* The globals that the lookup of an ID's name refers to. The table of names is among them. */
struct ruby_data_references ruby_find_symbol_data(struct module *module);
