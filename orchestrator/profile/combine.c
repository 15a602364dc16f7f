#include "orchestrator/profile/combine.h"

#include "orchestrator/profile/tables.h"
#include "orchestrator/profile/waits.h"

static void widen_times(struct profile_times *sum, const struct profile_times *part)
{
    u64 end = GREATER(sum->start + sum->duration, part->start + part->duration);
    bool dated = sum->start && part->start;
    sum->start = dated ? LESSER(sum->start, part->start) : 0;
    if (sum->duration && part->duration)
        sum->duration = dated ? end - sum->start : sum->duration + part->duration;
    else
        sum->duration = 0;
}

/* One with no samples has no say. */
static u64 joint_period(const struct profile *sum, const struct profile *part)
{
    if (interner_count(&part->samples) == 0)
        return sum->times.period;
    if (interner_count(&sum->samples) == 0)
        return part->times.period;
    return LESSER(sum->times.period, part->times.period);
}

static void add_latencies(struct latencies *sum, const struct profile *part, double scale)
{
    struct latencies own;
    latencies_load(part, &own);
    for (size_t kind = 0; kind < SAMPLE_KIND_COUNT; kind++)
        for (size_t i = 0; i < LATENCY_BUCKETS; i++)
            sum->counts[kind][i] += (u64)(LESSER((double)own.counts[kind][i] * scale, 1e18) + 0.5);
}

static void keep_agreed_facts(struct profile *sum, const struct profile *part)
{
    struct interner agreed = {};
    for (u32 i = 0; i < interner_count(&sum->facts); i++) {
        struct label fact = profile_fact_at(sum, i);
        const char *value = profile_fact(part, fact.name);
        if (value && strcmp(value, fact.value) == 0)
            interner_add(&agreed, interner_key(&sum->facts, i), sizeof(u32))->value =
                interner_value(&sum->facts, i);
    }
    interner_done(&sum->facts);
    sum->facts = agreed;
}

static void copy_samples(struct profile *sum, const struct profile *part, struct label label,
                         double scale)
{
    AUTO_FREE u32 *copies = allocate(interner_count(&part->frames) * sizeof(u32));
    for (u32 i = 0; i < interner_count(&part->frames); i++) {
        struct frame frame = profile_frame(part, i);
        copies[i] = profile_add_frame(sum, &frame);
    }
    ARRAY(u32) stack = {};
    for (u32 i = 0; i < interner_count(&part->samples); i++) {
        struct sample sample = profile_sample(part, i);
        ARRAY_RESERVE(stack, sample.depth);
        for (size_t at = 0; at < sample.depth; at++)
            stack.items[at] = copies[sample.frames[at]];
        struct label labels[1 + SAMPLE_LABELS_MAX] = {label};
        struct sample_owner owner = profile_owner(part, sample.owner, labels + 1);
        owner.labels = labels;
        owner.label_count++;
        u64 weight = scale == 1 ? sample.weight : (u64)((double)sample.weight * scale);
        profile_add_sample(sum, sample.kind, &owner, stack.items, sample.depth, weight);
    }
    ARRAY_FREE(stack);
}

bool profile_sum_add(struct profile_sum *sum, const struct profile *part, struct label label,
                     double scale)
{
    sum->weight += (double)profile_weight(part) * scale;
    if (profile_sum_is_too_heavy(sum))
        return false;
    struct latencies latencies = {};
    if (sum->profile)
        latencies_load(sum->profile, &latencies);
    add_latencies(&latencies, part, scale);
    if (!sum->profile) {
        sum->profile = profile_new(&part->times);
        for (u32 i = 0; i < interner_count(&part->facts); i++)
            profile_add_fact(sum->profile, profile_fact_at(part, i).name,
                             profile_fact_at(part, i).value);
    } else if (interner_count(&sum->profile->samples) > 0 && interner_count(&part->samples) > 0 &&
               profile_is_off_cpu(sum->profile) != profile_is_off_cpu(part)) {
        return false;
    } else {
        widen_times(&sum->profile->times, &part->times);
        sum->profile->times.period = joint_period(sum->profile, part);
        keep_agreed_facts(sum->profile, part);
    }
    latencies_store(&latencies, sum->profile);
    copy_samples(sum->profile, part, label, scale);
    return true;
}

void profile_sum_done(struct profile_sum *sum)
{
    profile_free(STEAL(sum->profile));
    sum->weight = 0;
}

bool profile_is_comparison(const struct profile *profile)
{
    return interner_count(&profile->samples) > 0 &&
           profile_label(profile, profile_sample(profile, 0).owner, SIDE_LABEL);
}

bool profile_is_before(const struct profile *profile, u32 sample)
{
    const char *side = profile_label(profile, profile_sample(profile, sample).owner, SIDE_LABEL);
    return side && strcmp(side, SIDE_BEFORE) == 0;
}

u64 profile_weight(const struct profile *profile)
{
    u64 weight = 0;
    for (u32 i = 0; i < interner_count(&profile->samples); i++)
        weight += interner_value(&profile->samples, i);
    return weight;
}
