#include "native/names/symbol_match.h"

#include "native/base/text.h"

#define SIEVE_PLACES 16384

/* Among aliases, the public name is exported, has few underscores, is not weak, and is short. */
static bool is_better(const struct matched_symbol *new, const struct matched_symbol *old)
{
    if (!old->name || new->address != old->address)
        return !old->name || new->address > old->address;
    int order = COMPARE(!new->size, !old->size);
    order = order ?: COMPARE(new->local, old->local);
    /* The vDSO's plain names would look like a C library function that calls itself. */
    order = order
                ?: COMPARE(text_starts_with(old->name, "__vdso_"),
                           text_starts_with(new->name, "__vdso_"));
    order = order ?: COMPARE(strspn(new->name, "_"), strspn(old->name, "_"));
    order = order ?: COMPARE(new->weak, old->weak);
    order = order ?: COMPARE(strcspn(new->name, "@"), strcspn(old->name, "@"));
    return (order ?: strcmp(new->name, old->name)) < 0;
}

static void keep_better(struct matched_symbol *kept, const struct matched_symbol *offered)
{
    if (offered->name && is_better(offered, kept))
        *kept = *offered;
}

static size_t bucket_of(const struct symbol_matches *matches, u64 address)
{
    u64 lowest = matches->addresses.items[0];
    return LESSER((GREATER(address, lowest) - lowest) >> matches->bucket_bits, ADDRESS_BUCKETS);
}

void symbol_matches_begin(struct symbol_matches *matches)
{
    struct addresses addresses = matches->addresses;
    matches->bucket_bits = 0;
    while (bucket_of(matches, addresses.items[addresses.count - 1]) == ADDRESS_BUCKETS)
        matches->bucket_bits++;
    size_t index = 0;
    for (size_t bucket = 0; bucket < LENGTH(matches->firsts); bucket++) {
        while (index < addresses.count && bucket_of(matches, addresses.items[index]) < bucket)
            index++;
        matches->firsts[bucket] = (u32)index;
    }
}

/* With few branches, since symbols come in no order. */
static bool is_near(const struct symbol_matches *matches, const Elf64_Sym *symbol)
{
    u64 margin = matches->looks_far || !symbol->st_size ? SYMBOL_FAR : SYMBOL_NEAR;
    u64 from = GREATER(symbol->st_value, margin) - margin;
    u64 to = symbol->st_value + symbol->st_size + margin;
    size_t first = matches->firsts[bucket_of(matches, from)];
    const struct addresses *addresses = &matches->addresses;
    return (addresses->items[LESSER(first, addresses->count - 1)] <= to) &
           (from <= addresses->items[addresses->count - 1]);
}

void symbol_matches_offer(void *context, const char *name, const Elf64_Sym *symbol)
{
    struct symbol_matches *matches = context;
    if (!is_near(matches, symbol))
        return;
    int type = ELF64_ST_TYPE(symbol->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
        symbol->st_shndx == SHN_ABS)
        return;
    struct matched_symbol offered = {name, symbol->st_value, symbol->st_size,
                                     ELF64_ST_BIND(symbol->st_info) == STB_LOCAL,
                                     ELF64_ST_BIND(symbol->st_info) == STB_WEAK};
    struct addresses addresses = matches->addresses;
    const u32 *first = &matches->firsts[bucket_of(matches, offered.address)];
    struct addresses near = {addresses.items + first[0], first[1] - first[0]};
    size_t i = first[0] + first_from(near, offered.address);
    if (i > 0 && offered.address - 1 < matches->items[i - 1].next - 1)
        matches->items[i - 1].next = offered.address;
    if (i < addresses.count && offered.address >= matches->items[i].nearest.address)
        keep_better(&matches->items[i].nearest, &offered);
    for (; i < addresses.count && addresses.items[i] - offered.address < offered.size; i++)
        keep_better(&matches->items[i].covering, &offered);
}

/* Turns most small symbols away with one look. Stretches that are far apart share a place. */
struct sieve {
    struct symbol_matches *matches;
    bool wanted[SIEVE_PLACES];
};

INLINE void sift(void *context, const char *name, const Elf64_Sym *symbol)
{
    struct sieve *sieve = context;
    bool is_small = symbol->st_size - 1 < SYMBOL_NEAR;
    if (!is_small | sieve->wanted[symbol->st_value / SYMBOL_NEAR % SIEVE_PLACES])
        symbol_matches_offer(sieve->matches, name, symbol);
}

void symbol_matches_offer_table(struct symbol_matches *matches, struct symbol_table table)
{
    struct sieve sieve = {matches, {}};
    memset(sieve.wanted, matches->looks_far, sizeof(sieve.wanted));
    /* A small symbol that is near an address starts in one of four stretches. */
    for (size_t i = 0; i < matches->addresses.count; i++)
        for (u64 at = matches->addresses.items[i] / SYMBOL_NEAR - 2, end = at + 4; at != end; at++)
            sieve.wanted[at % SIEVE_PLACES] = true;
    visit_symbols(table, sift, &sieve);
}

bool symbol_matches_cover_all(const struct symbol_matches *matches)
{
    for (size_t i = 0; i < matches->addresses.count; i++)
        if (!matches->items[i].covering.name)
            return false;
    return true;
}

void symbol_matches_finish(struct symbol_matches *matches)
{
    for (size_t i = matches->addresses.count; i-- > 1;)
        matches->items[i - 1].next = matches->items[i - 1].next ?: matches->items[i].next;
    for (size_t i = 1; i < matches->addresses.count; i++)
        keep_better(&matches->items[i].nearest, &matches->items[i - 1].nearest);
}

bool symbol_matches_must_look_far(const struct symbol_matches *matches)
{
    for (size_t i = 0; i < matches->addresses.count; i++) {
        const struct symbol_match *match = &matches->items[i];
        if (!match->covering.name && match->nearest.name && !match->nearest.size &&
            matches->addresses.items[i] - match->nearest.address > SYMBOL_NEAR)
            return true;
    }
    return false;
}
