/* Finds the symbol of each address in a batch, in one pass over each symbol table. */
#pragma once

#include "native/names/sorted.h"
#include "native/sections.h"

struct matched_symbol {
    const char *name; /* in its table, or NULL */
    u64 address;
    u64 size;
    bool local;
    bool weak;
};

struct symbol_match {
    struct matched_symbol covering; /* the best whose size takes in the address */
    struct matched_symbol nearest;  /* the best of the highest that are not above the address */
    u64 next;                       /* the lowest symbol above the address, or 0 */
};

#define ADDRESS_BUCKETS 1024
/* A symbol that is further than this from an address may go unnoticed there. */
#define SYMBOL_NEAR (4 * KIB)
/* The same for a symbol that has no size, and so may reach far. */
#define SYMBOL_FAR (64 * KIB)

struct symbol_matches {
    struct addresses addresses;
    struct symbol_match *items; /* one for each address, zeroed at first */
    bool looks_far;             /* for every symbol */
    /* Spares each of a table's symbols a search: the first address in or after each stretch. */
    u32 bucket_bits;
    u32 firsts[ADDRESS_BUCKETS + 2];
};

/* Call it before the first offer. There must be an address. */
void symbol_matches_begin(struct symbol_matches *matches);

/* An elf_symbol_visitor, whose context is a struct symbol_matches. */
void symbol_matches_offer(void *context, const char *name, const Elf64_Sym *symbol);
/* Offers those that are near an address. */
void symbol_matches_offer_table(struct symbol_matches *matches, struct symbol_table table);

bool symbol_matches_cover_all(const struct symbol_matches *matches);

/* Call it after the last offer. */
void symbol_matches_finish(struct symbol_matches *matches);

/* Whether an unnoticed symbol could lie between an address and its nearest, unsized one. */
bool symbol_matches_must_look_far(const struct symbol_matches *matches);
