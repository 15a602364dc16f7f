#include "orchestrator/agent/metrics.h"

#include <inttypes.h>

#include "orchestrator/supervision/helpers.h"

static const char *const reasons[WALK_STATUS_COUNT] = {
    [WALK_TOO_DEEP] = "too_deep",
    [WALK_NO_RULE] = "no_unwind_rule",
    [WALK_UNREADABLE] = "unreadable_stack",
    [WALK_NOT_CODE] = "not_code",
    [WALK_BAD_RUNTIME_FRAME] = "runtime_in_flux",
    [WALK_CODE_REPLACED] = "code_replaced",
    [WALK_PROCESS_GONE] = "process_gone",
    [WALK_HELPER_FAILED] = "helper_failed",
    [WALK_OVERLOADED] = "overloaded",
    [WALK_32_BIT] = "32_bit",
    [WALK_WAIT_NOT_SAMPLED] = "wait_not_sampled",
};

static void append(struct buffer *text, char *line)
{
    buffer_append(text, line, strlen(line));
    free(line);
}

static void declare(struct buffer *text, const char *name, const char *type, const char *help)
{
    append(text, format_text("# HELP stackweave_%s %s\n# TYPE stackweave_%s %s\n", name, help, name,
                             type));
}

void agent_metrics_write(const struct supervisor *supervisor, u32 frequency, struct buffer *text)
{
    struct supervisor_counts counts = supervisor_counts(supervisor);
    const struct {
        const char *name, *type, *help;
        u64 value;
    } rows[] = {
        {"frequency_hertz", "gauge", "Samples a second on each CPU.", frequency},
        {"samples_total", "counter", "Samples put in a window.", counts.samples},
        {"samples_lost_total", "counter", "Samples lost to a full buffer.", counts.lost},
        {"samples_discarded_total", "counter", "Samples of processes found to be switched off.",
         counts.discarded},
        {"samples_without_runtime_frames_total", "counter", "Samples that lack a runtime's frames.",
         counts.runtime_missed},
        {"process_events_lost_total", "counter", "Times that all processes were learned anew.",
         counts.events_lost},
        {"helper_restarts_total", "counter", "Times that a helper died or hung.",
         helpers_restarts()},
    };
    for (size_t i = 0; i < LENGTH(rows); i++) {
        declare(text, rows[i].name, rows[i].type, rows[i].help);
        append(text, format_text("stackweave_%s %" PRIu64 "\n", rows[i].name, rows[i].value));
    }
    declare(text, "samples_truncated_total", "counter", "Stacks that missed their thread's root.");
    for (size_t i = 0; i < LENGTH(reasons); i++)
        if (reasons[i])
            append(text,
                   format_text("stackweave_samples_truncated_total{reason=\"%s\"} %" PRIu64 "\n",
                               reasons[i], counts.by_status[i]));
}
