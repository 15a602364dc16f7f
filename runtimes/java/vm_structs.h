/* The tables in which HotSpot describes its own fields, types and constants for debuggers. */
#pragma once

#include "runtimes/runtime.h"

enum vm_table {
    VM_FIELDS, /* a field's offset, or a static field's address */
    VM_TYPES,  /* a type's size */
    VM_CONSTANTS,
    VM_TABLE_COUNT,
};

/* The texts lie in the binary's image. */
struct vm_entry {
    const char *type;
    const char *name; /* fields only */
    u64 value;
};

struct vm_structs {
    const struct process_memory *memory;
    ARRAY(struct vm_entry) tables[VM_TABLE_COUNT];
    const char *missing; /* the first name that vm_need() did not find */
};

/* A table that cannot be read, as while the library is being loaded, is left empty. */
void vm_structs_read(const struct target *target, const struct loaded_module *binary,
                     struct vm_structs *ret);
void vm_structs_done(struct vm_structs *structs);

/* `names` lists what versions have called the thing, apart by spaces: "Type::_field Old::_f". */
bool vm_find(const struct vm_structs *structs, enum vm_table table, const char *names, u64 *ret);

/* Like vm_find(), but yields 0 and sets `missing` if there is none. */
u64 vm_need(struct vm_structs *structs, enum vm_table table, const char *names);

/* The field's value in the object at `object`, or the static field's if that is 0. */
u64 vm_word(struct vm_structs *structs, u64 object, const char *names);
u32 vm_int(struct vm_structs *structs, u64 object, const char *names);
