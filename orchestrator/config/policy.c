#include "orchestrator/config/policy.h"

#include <fnmatch.h>

#include "native/base/hash.h"
#include "native/base/text.h"
#include "orchestrator/config/values.h"

/* Splits NAME=VALUE. The caller frees the name, and the value is within `label`. */
static char *label_split(const char *label, const char **ret_value)
{
    const char *value = strchr(label, '=') + 1;
    *ret_value = value + strspn(value, " ");
    return format_text("%.*s", (int)strcspn(label, " ="), label);
}

/* A fact that is not known matches no pattern. */
static bool matches(const char *patterns, const char *fact, int flags)
{
    if (!patterns || !fact)
        return !patterns;
    AUTO_FREE char *copy = duplicate_text(patterns);
    char *rest;
    for (const char *each = strtok_r(copy, ", ", &rest); each;
         each = strtok_r(nullptr, ", ", &rest))
        if (fnmatch(each, fact, flags) == 0)
            return true;
    return false;
}

static bool matches_host_label(const struct settings *settings, const char *patterns)
{
    ARRAY_FOREACH(label, settings->labels) {
        const char *value;
        AUTO_FREE char *name = label_split(*label, &value);
        AUTO_FREE char *plain = format_text("%s=%s", name, value);
        if (matches(patterns, plain, 0))
            return true;
    }
    return !patterns;
}

static bool matches_host(const struct policy *policy, const struct rule *rule)
{
    return matches(rule->match_host, policy->host_name, FNM_CASEFOLD) &&
           matches(rule->match_region, policy->region, FNM_CASEFOLD) &&
           matches_host_label(policy->settings, rule->match_host_label);
}

static bool matches_process(const struct rule *rule, char *const *facts, enum runtime_id runtime)
{
    const char *path = facts[FACT_EXECUTABLE];
    const char *unit = facts[FACT_UNIT];
    AUTO_FREE char *bare_unit =
        unit ? format_text("%.*s", (int)(strrchr(unit, '.') ? strrchr(unit, '.') - unit : 0), unit)
             : nullptr;
    return matches(rule->match_namespace, facts[FACT_NAMESPACE], 0) &&
           matches(rule->match_pod, facts[FACT_POD], 0) &&
           matches(rule->match_container, facts[FACT_CONTAINER], 0) &&
           (matches(rule->match_unit, unit, 0) || matches(rule->match_unit, bare_unit, 0)) &&
           (matches(rule->match_executable, path, 0) ||
            matches(rule->match_executable, path ? text_file_name(path) : nullptr, 0)) &&
           matches(rule->match_runtime, runtime_facts[runtime].folder, FNM_CASEFOLD);
}

static void add_label(struct buffer *labels, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_append(labels, name, strlen(name) + 1);
    buffer_append(labels, value, strlen(value) + 1);
}

static void add_labels(struct buffer *labels, const struct text_list *list)
{
    ARRAY_FOREACH(label, *list) {
        const char *value;
        AUTO_FREE char *name = label_split(*label, &value);
        add_label(labels, name, value);
    }
}

struct ruling {
    enum profiling profiling;
    const char *service;
    bool may_be_off; /* some rule for this host switches something off */
};

/* The last rule that sets a thing decides it, and the first label of a name counts. */
static struct ruling apply_rules(const struct policy *policy, char *const *facts,
                                 enum runtime_id runtime, struct buffer *labels)
{
    const struct settings *settings = policy->settings;
    struct ruling ruling = {};
    for (size_t i = settings->rules.count; i-- > 0;) {
        const struct rule *rule = &settings->rules.items[i];
        if (!matches_host(policy, rule))
            continue;
        ruling.may_be_off |= rule->profiling > PROFILING_ON;
        if (!matches_process(rule, facts, runtime))
            continue;
        ruling.profiling = ruling.profiling ? ruling.profiling : rule->profiling;
        ruling.service = ruling.service ? ruling.service : rule->service;
        add_labels(labels, &rule->labels);
    }
    add_labels(labels, &settings->labels);
    ruling.profiling = ruling.profiling ? ruling.profiling : settings->profiling;
    return ruling;
}

bool policy_decide(const struct policy *policy, const struct candidate *candidate,
                   struct buffer *labels)
{
    static const struct workload unknown;
    const struct workload *workload = candidate->workload ? candidate->workload : &unknown;
    char *const *facts = workload->facts;
    CLEANUP(buffer_done) struct buffer of_rules = {};
    struct ruling ruling = {};
    if (policy->settings)
        ruling = apply_rules(policy, facts, candidate->runtime, &of_rules);

    AUTO_FREE char *own = workload_service(workload);
    add_label(labels, "service", ruling.service ? ruling.service : own ? own : candidate->service);
    AUTO_FREE char *unit = workload_unit(workload);
    add_label(labels, "unit", unit);
    add_label(labels, "container", facts[FACT_CONTAINER]);
    add_label(labels, "container_id", facts[FACT_CONTAINER_ID]);
    add_label(labels, "image", facts[FACT_IMAGE]);
    add_label(labels, "pod", facts[FACT_POD]);
    add_label(labels, "namespace", facts[FACT_NAMESPACE]);
    buffer_append(labels, of_rules.items, of_rules.count);
    if (!policy->settings)
        return true;

    /* What cannot be told from a process that is off is not profiled. */
    if (ruling.profiling == PROFILING_OFF || (!candidate->workload && ruling.may_be_off))
        return false;
    bool wanted;
    if (facts[FACT_OWN_CHOICE] && !parse_switch(facts[FACT_OWN_CHOICE], &wanted))
        return wanted;
    return ruling.profiling == PROFILING_ON;
}

bool policy_is_off_by_region(const struct policy *policy)
{
    ARRAY_FOREACH(rule, policy->settings->rules)
        if (rule->match_region && rule->profiling > PROFILING_ON && matches_host(policy, rule))
            return true;
    return false;
}

bool policy_includes_host(const struct policy *policy)
{
    return XXH3_64bits(policy->host_name, strlen(policy->host_name)) % 100 <
           policy->settings->rollout;
}
