/* Keeps, for each process, what the policy says of it. */
#include "orchestrator/samplers/store_writer.h"
#include "orchestrator/supervision/state.h"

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
    struct verdict *verdict = process ? &process->verdict : &supervisor->kernel_verdict;
    if (verdict->policy_version == supervisor->policy_version)
        return verdict;
    if (process)
        verdict_renew(supervisor, process);
    else
        (void)decide(supervisor, &(struct candidate){&no_facts, "kernel", RUNTIME_native}, verdict);
    return verdict;
}

void supervisor_set_policy(struct supervisor *supervisor, const struct policy *policy)
{
    /* The sampler sends nothing of a process that is off, so it has to forget which those are. */
    if (supervisor->any_off)
        store_unbind_all(supervisor->store);
    supervisor->any_off = false;
    supervisor->policy = *policy;
    supervisor->policy_version++;
}
