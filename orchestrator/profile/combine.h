/* Adds profiles up, and the labels that keep the parts apart. */
#pragma once

#include "orchestrator/profile/profile.h"

/* START+DURATION of a stretch of history, in milliseconds since the Unix epoch. */
#define WINDOW_LABEL "stackweave.window"
/* Which profile of a comparison a sample is of. A fact of that name says what the profile was. */
#define SIDE_LABEL "stackweave.side"
#define SIDE_BEFORE "before"
#define SIDE_AFTER "after"
/* Says that the profile stands for more than was read. */
#define ESTIMATE_FACT "estimate"

/* All zeroes is the sum of none. */
struct profile_sum {
    struct profile *profile;
    double weight; /* of all the parts that were offered */
};

/*
 * Adds a part's samples, with their weights multiplied by `scale`, and under `label` too if it has
 * a name. The sum spans all its parts, has the shortest of their periods, their waits' lengths, and
 * the other facts that they agree on. Returns false, and adds nothing, if only one of the two is
 * off CPU, or once the sum is too heavy.
 */
bool profile_sum_add(struct profile_sum *sum, const struct profile *part, struct label label,
                     double scale);
void profile_sum_done(struct profile_sum *sum);

static inline bool profile_sum_is_too_heavy(const struct profile_sum *sum)
{
    return sum->weight >= (double)PROFILE_WEIGHT_MAX;
}

bool profile_is_comparison(const struct profile *profile);
/* Whether a sample is of a comparison's first profile. */
bool profile_is_before(const struct profile *profile, u32 sample);
u64 profile_weight(const struct profile *profile);
