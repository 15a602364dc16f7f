/* Keeps, for each process, what the policy says of it. */
#include "orchestrator/samplers/store_writer.h"
#include "orchestrator/supervision/state.h"

/* A process may since have been moved, or its container named. */
#define OFF_GOOD_FOR (20 * SECOND)

static bool decide(const struct supervisor *supervisor, const struct candidate *candidate,
                   struct verdict *verdict)
{
    bool was_off = verdict->is_off;
    verdict->labels.count = 0;
    verdict->is_off = !policy_decide(&supervisor->policy, candidate, &verdict->labels);
    verdict->policy_version = supervisor->policy_version;
    return verdict->is_off != was_off;
}

void verdict_renew(struct supervisor *supervisor, struct process *process)
{
    const struct binary *binary = process_runtime_binary(process);
    struct candidate candidate = {
        .workload = process->workload,
        .runtime = binary ? (enum runtime_id)binary->runtime : RUNTIME_native,
    };
    if (!decide(supervisor, &candidate, &process->verdict))
        return;
    process->space_good_for = 0;
    /* Its runtime was not looked into while it was off. */
    process->prepared &= process->preparing || process->verdict.is_off;
}

const struct verdict *verdict_of(struct supervisor *supervisor, struct process *process)
{
    static const struct workload no_facts;
    /* Until a program has been read, all that is known is its forebear, which may differ in all. */
    static const struct verdict unlabelled, not_yet = {.is_off = true};
    if (process && !process->workload_read_at &&
        (!process->workload || process->workload_is_of_other_program))
        return supervisor->policy.settings ? &not_yet : &unlabelled;
    struct verdict *verdict = process ? &process->verdict : &supervisor->kernel_verdict;
    if (verdict->policy_version == supervisor->policy_version)
        return verdict;
    if (process)
        verdict_renew(supervisor, process);
    else
        (void)decide(supervisor, &(struct candidate){&no_facts, "kernel", RUNTIME_native}, verdict);
    return verdict;
}

/* The sampler sends nothing of a process that is off, so it has to forget which those are. */
static void look_again(struct supervisor *supervisor, u64 now)
{
    if (supervisor->any_off)
        store_unbind_off(supervisor->store);
    supervisor->any_off = false;
    supervisor->off_since = now;
}

void verdicts_tick(struct supervisor *supervisor, u64 now)
{
    if (now > supervisor->off_since + OFF_GOOD_FOR)
        look_again(supervisor, now);
}

void supervisor_set_policy(struct supervisor *supervisor, const struct policy *policy)
{
    look_again(supervisor, clock_now());
    supervisor->policy = *policy;
    supervisor->policy_version++;
}
