/* stackweave doctor: what works on this host or process, what does not, and the fix. */
#include "native/base/log.h"
#include "orchestrator/commands/commands.h"
#include "orchestrator/doctor/checks.h"
#include "orchestrator/supervision/examine.h"
#include "orchestrator/supervision/supervisor.h"

static void run_checks(json_t *document, const struct settings *given,
                       const struct selection *selection)
{
    json_t *host = finding_list(document, "host");
    json_t *samplers = finding_list(document, "samplers");
    json_t *processes = finding_list(document, "processes");
    CLEANUP(settings_done) struct settings agent = {};
    check_host(host);
    check_config(host, given, &agent);
    check_samplers(samplers, &agent, selection);
    bool has_debuginfod = check_backends(finding_list(document, "backends"), &agent);
    check_processes(processes, &given->pids, &agent,
                    has_debuginfod ? agent.debuginfod.url : nullptr);
}

int command_doctor(const struct settings *settings)
{
    if (settings->operands[0]) {
        log_info("doctor takes no \"%s\"; name processes with -p, and a config file with -c",
                 settings->operands[0]);
        return EXIT_USAGE;
    }
    CLEANUP(selection_done) struct selection selection = {};
    if (supervisor_check_proc() < 0 || select_targets(settings, &selection) < 0)
        return EXIT_FAILURE;
    int r = examine_start();
    if (r < 0) {
        log_failure(r, "cannot set up the event loop: %m; raise `ulimit -n` and `ulimit -u`");
        return EXIT_FAILURE;
    }
    json_auto_t *document = json_pack("{s:s}", "version", STACKWEAVE_VERSION);
    run_checks(document, settings, &selection);
    examine_stop();

    bool has_problems = findings_have_problems(document);
    (void)json_object_set_new(document, "ok", json_boolean(!has_problems));
    if (settings->json) {
        (void)json_dumpf(document, stdout, JSON_INDENT(2));
        (void)putchar('\n');
    } else {
        findings_print(document, settings->pids.count > 0);
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_failure(-errno, "cannot print the findings: %m; send them elsewhere");
        return EXIT_FAILURE;
    }
    return has_problems ? EXIT_FAILURE : EXIT_SUCCESS;
}
