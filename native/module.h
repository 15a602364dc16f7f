/* An ELF file that a process runs. It is untrusted, so only helpers open one. */
#pragma once

#include <gelf.h>

#include "native/base/cleanup.h"
#include "native/sections.h"

/* The path of the module that the kernel maps into every process. */
#define MODULE_VDSO "[vdso]"

struct module;

/* Addresses here are the file's own. A process adds its load bias to them. */
struct module_symbol {
    u64 address;
    u64 size;
};

/* Takes `fd`, even on failure. `path` is the one that the process mapped. Cheap on any size. */
int module_open(int fd, const char *path, struct module **ret);
void module_free(struct module *module);
DEFINE_AUTO(module)

const char *module_path(const struct module *module);
Elf *module_elf(const struct module *module);

/* A symbol that the module defines and exports, through its hash table. */
int module_find_export(struct module *module, const char *name, struct module_symbol *ret);

/* .dynsym, which it finds without section headers. */
struct symbol_table module_exports(struct module *module);

/* The Elf64_Rela entries that the dynamic linker applies at load. */
struct span module_relocations(const struct module *module);

/* What the dynamic linker puts at an address: a symbol, or the choice of an IFUNC resolver. */
struct module_import {
    const char *name;
    u64 resolver;
};
int module_import_at(struct module *module, u64 address, struct module_import *ret);

/* The file's `size` bytes at `address`, or NULL if it holds none there. */
const void *module_bytes(struct module *module, u64 address, size_t size);

int module_address_of(const struct module *module, u64 file_offset, u64 *ret);

/* What to add to the module's addresses, given that its code at `file_offset` is at `start`. */
int module_load_bias(const struct module *module, u64 start, u64 file_offset, u64 *ret);

/* The file's bytes from `address` to the end of its segment. */
struct span module_span(const struct module *module, u64 address);

/* The whole file. */
struct span module_image(const struct module *module);
int module_fd(const struct module *module);
const Elf64_Phdr *module_segments(const struct module *module, size_t *ret_count);
const Elf64_Phdr *module_find_segment(const struct module *module, u32 type);

/* Something that is worked out from a module on first use, and freed with it. */
struct module_part {
    void *(*make)(struct module *module); /* may yield NULL */
    void (*release)(void *made);
};
void *module_part(struct module *module, const struct module_part *part);
