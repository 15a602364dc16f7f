#include "orchestrator/agent/budget.h"

#include "native/base/clock.h"

/* A burst, such as naming a new binary, may take what this much time allows. */
#define BURST (20 * SECOND)

bool budget_update(struct budget *budget, u64 now, u64 used, double share, u32 frequency)
{
    u64 allowed = (u64)((double)(now - budget->at) * share);
    u64 spent = budget->at ? used - LESSER(budget->used, used) : 0;
    u32 before = budget->halvings;
    budget->at = now;
    budget->used = used;
    budget->debt = GREATER(budget->debt + spent, allowed) - allowed;

    u64 burst = (u64)(BURST * share);
    if (budget->debt > burst) {
        budget->debt = burst;
        budget->halvings += frequency >> budget->halvings > 1;
    } else if (budget->debt == 0 && 3 * spent < allowed && budget->halvings > 0) {
        budget->halvings--;
    }
    return budget->halvings != before;
}
