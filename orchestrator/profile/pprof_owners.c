#include "orchestrator/profile/pprof_owners.h"

/* If the label is one that an owner has a field for, sets that and returns true. */
static bool take_own_label(struct sample_owner *owner, struct label label, u64 number)
{
    if (strcmp(label.name, "process") == 0)
        owner->process = label.value;
    else if (strcmp(label.name, "thread") == 0)
        owner->thread = label.value;
    else if (strcmp(label.name, "pid") == 0)
        owner->pid = (u32)number;
    else if (strcmp(label.name, "tid") == 0)
        owner->tid = (u32)number;
    else
        return false;
    return true;
}

static bool add_owner(const struct pprof_owners *owners, const Pprof__Sample *sample,
                      struct profile *profile, u64 *ret)
{
    AUTO_FREE struct label *labels = allocate(sample->n_labels * sizeof(*labels));
    struct sample_owner owner = {
        .process_start = sample->process_start,
        .exec_generation = sample->exec_generation,
        .labels = labels,
    };
    for (size_t i = 0; i < sample->n_labels; i++) {
        Pprof__Label *row =
            pprof__label__unpack(nullptr, sample->labels[i].len, sample->labels[i].data);
        if (!row)
            return false;
        u64 key = row->key, text = row->text, number = row->number;
        pprof__label__free_unpacked(row, nullptr);
        if (key >= owners->text_count || text >= owners->text_count)
            return false;
        struct label label = {owners->texts[key], owners->texts[text]};
        if (!take_own_label(&owner, label, number))
            labels[owner.label_count++] = label;
    }
    *ret = profile_add_owner(profile, &owner) + 1UL;
    return true;
}

bool pprof_owners_add(struct pprof_owners *owners, const Pprof__Sample *sample,
                      struct profile *profile, u32 *ret)
{
    struct buffer *key = &owners->key;
    key->count = 0;
    buffer_append(key, (const u64[]){sample->process_start, sample->exec_generation},
                  2 * sizeof(u64));
    for (size_t i = 0; i < sample->n_labels; i++) {
        buffer_append(key, &sample->labels[i].len, sizeof(sample->labels[i].len));
        buffer_append(key, sample->labels[i].data, sample->labels[i].len);
    }
    struct interned *known = interner_add(&owners->known, key->items, key->count);
    if (!known->value && !add_owner(owners, sample, profile, &known->value))
        return false;
    *ret = (u32)known->value - 1;
    return true;
}

void pprof_owners_done(struct pprof_owners *owners)
{
    interner_done(&owners->known);
    buffer_done(&owners->key);
}
