/* A module's dynamic symbols, found as the dynamic linker finds them: with no section headers. */
#include "native/module.h"

#define VERSION_HIDDEN 0x8000

static u64 dynamic_value(const struct module *module, s64 tag)
{
    const Elf64_Phdr *segment = module_find_segment(module, PT_DYNAMIC);
    if (!segment)
        return 0;
    struct span entries = span_part(module_image(module), segment->p_offset, segment->p_filesz);
    Elf64_Dyn entry;
    for (u64 at = 0; span_read(entries, at, &entry, sizeof(entry)) && entry.d_tag != DT_NULL;
         at += sizeof(entry))
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

static struct span dynamic_table(const struct module *module, s64 tag)
{
    u64 address = dynamic_value(module, tag);
    return address ? module_span(module, address) : (struct span){};
}

struct dynamic_symbols {
    struct span symbols;
    struct span names;
    struct span versions;
};

static struct dynamic_symbols dynamic_symbols(const struct module *module)
{
    return (struct dynamic_symbols){
        .symbols = dynamic_table(module, DT_SYMTAB),
        .names = span_part(dynamic_table(module, DT_STRTAB), 0, dynamic_value(module, DT_STRSZ)),
        .versions = dynamic_table(module, DT_VERSYM),
    };
}

static const char *read_symbol(const struct dynamic_symbols *table, u64 index, Elf64_Sym *ret)
{
    if (!span_read(table->symbols, index * sizeof(*ret), ret, sizeof(*ret)))
        return nullptr;
    return span_text(table->names, ret->st_name);
}

static bool is_export(const struct dynamic_symbols *table, u64 index, const char *name,
                      struct module_symbol *ret)
{
    Elf64_Sym symbol;
    const char *found = read_symbol(table, index, &symbol);
    if (!found || symbol.st_shndx == SHN_UNDEF || strcmp(found, name) != 0 ||
        span_number(table->versions, index * sizeof(u16), sizeof(u16)) & VERSION_HIDDEN)
        return false;
    *ret = (struct module_symbol){symbol.st_value, symbol.st_size};
    return true;
}

/* Each bucket starts a run of hashes, one a symbol from `first` on. A set low bit ends the run. */
struct gnu_hash {
    u32 bucket_count;
    u32 first;
    struct span buckets;
    struct span hashes;
};

static bool read_gnu_hash(const struct module *module, struct gnu_hash *ret)
{
    struct span table = dynamic_table(module, DT_GNU_HASH);
    ret->bucket_count = span_u32(table, 0);
    ret->first = span_u32(table, 4);
    ret->buckets = span_from(table, 16 + span_u32(table, 8) * sizeof(u64));
    ret->hashes = span_from(ret->buckets, ret->bucket_count * sizeof(u32));
    return ret->bucket_count > 0 && ret->hashes.size > 0;
}

/* The index that follows the run which starts at `index`. */
static u64 run_end(const struct gnu_hash *hash, u64 index)
{
    if (index == 0 || index < hash->first)
        return index;
    u32 word = 0;
    while (!(word & 1) &&
           span_read(hash->hashes, (index - hash->first) * sizeof(word), &word, sizeof(word)))
        index++;
    return index;
}

int module_find_export(struct module *module, const char *name, struct module_symbol *ret)
{
    struct dynamic_symbols table = dynamic_symbols(module);
    struct gnu_hash hash;
    if (read_gnu_hash(module, &hash)) {
        u64 index =
            span_u32(hash.buckets, (u32)elf_gnu_hash(name) % hash.bucket_count * sizeof(u32));
        for (u64 end = run_end(&hash, index); index < end; index++)
            if (is_export(&table, index, name, ret))
                return 0;
        return -ENOENT;
    }

    /* The System V table: two counts, the buckets, then each symbol's successor. */
    struct span words = dynamic_table(module, DT_HASH);
    u64 bucket_count = span_u32(words, 0);
    if (bucket_count == 0)
        return -ENOENT;
    u64 index = span_u32(words, (2 + elf_hash(name) % bucket_count) * sizeof(u32));
    for (u64 left = words.size / sizeof(u32); index && left; left--) {
        if (is_export(&table, index, name, ret))
            return 0;
        index = span_u32(words, (2 + bucket_count + index) * sizeof(u32));
    }
    return -ENOENT;
}

static u64 dynamic_symbol_count(const struct module *module)
{
    struct gnu_hash hash;
    if (!read_gnu_hash(module, &hash))
        return span_u32(dynamic_table(module, DT_HASH), sizeof(u32));
    u64 last_run = 0;
    for (u64 i = 0; i < hash.bucket_count; i++)
        last_run = GREATER(last_run, span_u32(hash.buckets, i * sizeof(u32)));
    return run_end(&hash, last_run);
}

struct symbol_table module_exports(struct module *module)
{
    struct dynamic_symbols table = dynamic_symbols(module);
    u64 size = dynamic_symbol_count(module) * sizeof(Elf64_Sym);
    return (struct symbol_table){span_part(table.symbols, 0, size), table.names};
}

struct span module_relocations(const struct module *module)
{
    return span_part(dynamic_table(module, DT_RELA), 0, dynamic_value(module, DT_RELASZ));
}

static bool find_relocation(struct span table, u64 address, Elf64_Rela *ret)
{
    for (u64 at = 0; span_read(table, at, ret, sizeof(*ret)); at += sizeof(*ret))
        if (ret->r_offset == address)
            return true;
    return false;
}

int module_import_at(struct module *module, u64 address, struct module_import *ret)
{
    struct span calls =
        span_part(dynamic_table(module, DT_JMPREL), 0, dynamic_value(module, DT_PLTRELSZ));
    if (calls.size == 0)
        calls = section_named(module_elf(module), ".rela.plt").data;
    /* The relative relocations come first, and are most of them. */
    struct span others = span_from(module_relocations(module),
                                   dynamic_value(module, DT_RELACOUNT) * sizeof(Elf64_Rela));

    Elf64_Rela relocation;
    if (!find_relocation(calls, address, &relocation) &&
        !find_relocation(others, address, &relocation))
        return -ENOENT;
    if (ELF64_R_TYPE(relocation.r_info) == R_X86_64_IRELATIVE) {
        *ret = (struct module_import){.resolver = (u64)relocation.r_addend};
        return 0;
    }
    struct dynamic_symbols table = dynamic_symbols(module);
    Elf64_Sym symbol;
    const char *name = read_symbol(&table, ELF64_R_SYM(relocation.r_info), &symbol);
    if (!name || !*name)
        return -ENOENT;
    *ret = (struct module_import){.name = name};
    return 0;
}
