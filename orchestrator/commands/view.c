/* stackweave view and stackweave diff: profiles that were taken earlier. */
#include <sys/stat.h>

#include "native/base/log.h"
#include "native/base/text.h"
#include "orchestrator/commands/commands.h"
#include "orchestrator/inputs/file.h"
#include "orchestrator/inputs/history.h"
#include "orchestrator/outputs/output.h"
#include "orchestrator/outputs/summary.h"
#include "orchestrator/outputs/wait_report.h"
#include "orchestrator/profile/combine.h"
#include "orchestrator/profile/tables.h"

struct viewing {
    const struct settings *settings;
    ARRAY(struct output *) outputs;
    struct profile_sum sum;
    char *estimate;
};

static void viewing_done(struct viewing *viewing)
{
    ARRAY_FOREACH(output, viewing->outputs)
        output_free(*output);
    ARRAY_FREE(viewing->outputs);
    profile_sum_done(&viewing->sum);
    free(viewing->estimate);
}

static bool is_folder(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

/* Here -EINVAL is wrong usage. */
static int check_arguments(struct viewing *viewing)
{
    const struct settings *settings = viewing->settings;
    bool has_history = settings->split;
    for (char *const *input = settings->operands; *input; input++)
        has_history |= is_folder(*input) || access(*input, F_OK) < 0;
    if ((settings->since || settings->until) && !has_history)
        return log_error(-EINVAL,
                         "--since and --until choose among an agent's windows; give its state-dir");
    if (settings->until && settings->since >= settings->until)
        return log_error(-EINVAL,
                         "--since must be earlier than --until, as in --since 2h --until 1h");
    for (size_t i = 0; i < GREATER(settings->outputs.count, 1); i++) {
        struct output *output;
        int r =
            output_open(settings->outputs.count ? settings->outputs.items[i] : nullptr, &output);
        if (r < 0)
            return r;
        ARRAY_PUSH(viewing->outputs, output);
    }
    return 0;
}

static struct history_query query_of(const struct settings *settings)
{
    return (struct history_query){
        .since = settings->since,
        .until = settings->until,
        .every_window = settings->every_window,
        .off_cpu = settings->off_cpu,
    };
}

/* `side` is NULL outside a comparison. */
static int add_input(struct viewing *viewing, const char *path, const struct history_query *query,
                     const char *side)
{
    AUTO(profile) *part = nullptr;
    int r = is_folder(path) ? history_read(path, query, &part) : input_read_file(path, &part);
    if (r < 0)
        return r;
    bool alone = !side && !viewing->settings->operands[1];
    if (profile_is_comparison(part) && !alone)
        return log_error(-EBADMSG,
                         "%s is a comparison already; give the profiles that it was made of", path);
    if (side && profile_weight(part) == 0)
        return log_error(-ENODATA, "%s has no samples, so no shares to compare; record it again",
                         path);
    if (profile_fact(part, ESTIMATE_FACT)) {
        log_info("%s: %s", path, profile_fact(part, ESTIMATE_FACT));
        free(viewing->estimate);
        viewing->estimate = duplicate_text(profile_fact(part, ESTIMATE_FACT));
    }
    if (alone)
        viewing->sum.profile = STEAL(part);
    if (alone || profile_sum_add(&viewing->sum, part, (struct label){SIDE_LABEL, side}, 1))
        return 0;
    if (profile_sum_is_too_heavy(&viewing->sum))
        return log_error(-EBADMSG, "with %s, the times add up to over a century; give less", path);
    return log_error(-EBADMSG, "%s holds %s, unlike what comes before it; give only one sort", path,
                     profile_is_off_cpu(part) ? "waits" : "CPU time");
}

static int deliver(struct viewing *viewing)
{
    struct profile *profile = viewing->sum.profile;
    profile_add_fact(profile, ESTIMATE_FACT, viewing->estimate);
    int result = EXIT_SUCCESS;
    /* Files first: a pager that quits must not cost them. */
    ARRAY_FOREACH(output, viewing->outputs)
        if (output_write(*output, profile) < 0)
            result = EXIT_FAILURE;
        else
            log_info("wrote %s", output_path(*output));
    if (profile_is_off_cpu(profile) && !profile_is_comparison(profile))
        wait_report_print(profile, stdout);
    else
        summary_print(profile, SUMMARY_ROWS, stdout);
    return result;
}

static int usage(const char *words)
{
    log_info("use %s", words);
    return EXIT_USAGE;
}

int command_view(const struct settings *settings)
{
    if (!settings->operands[0])
        return usage("`stackweave view FILE...` or `stackweave view " DEFAULT_STATE_FOLDER
                     " --since 1h`");
    CLEANUP(viewing_done) struct viewing viewing = {.settings = settings};
    int r = check_arguments(&viewing);
    if (r < 0)
        return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
    struct history_query query = query_of(settings);
    for (char *const *input = settings->operands; *input; input++)
        if (add_input(&viewing, *input, &query, nullptr) < 0)
            return EXIT_FAILURE;
    return deliver(&viewing);
}

int command_diff(const struct settings *settings)
{
    char *const *inputs = settings->operands;
    if (!inputs[0] ||
        (settings->split ? inputs[1] || !is_folder(inputs[0]) : !inputs[1] || inputs[2]))
        return usage("`stackweave diff BEFORE AFTER` or `stackweave diff STATE_DIR --split TIME`");
    CLEANUP(viewing_done) struct viewing viewing = {.settings = settings};
    int r = check_arguments(&viewing);
    if (r < 0)
        return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;

    struct history_query before = query_of(settings), after = before;
    if (settings->split) {
        before.until = after.since = settings->split;
        if (settings->split <= settings->since ||
            (settings->until && settings->split >= settings->until))
            return usage("a --split that lies between --since and --until");
    }
    const char *second = settings->split ? inputs[0] : inputs[1];
    if (add_input(&viewing, inputs[0], &before, SIDE_BEFORE) < 0 ||
        add_input(&viewing, second, &after, SIDE_AFTER) < 0)
        return EXIT_FAILURE;
    bool distinct = strcmp(text_file_name(inputs[0]), text_file_name(second)) != 0;
    if (!settings->split) {
        profile_add_fact(viewing.sum.profile, SIDE_BEFORE,
                         distinct ? text_file_name(inputs[0]) : inputs[0]);
        profile_add_fact(viewing.sum.profile, SIDE_AFTER,
                         distinct ? text_file_name(second) : second);
    }
    return deliver(&viewing);
}
