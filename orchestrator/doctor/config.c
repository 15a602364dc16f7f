/* Reads the agent's config as the agent would, and makes findings of what that logs. */
#include "native/base/cleanup.h"
#include "native/base/log.h"
#include "orchestrator/config/file.h"
#include "orchestrator/config/options.h"
#include "orchestrator/doctor/checks.h"

static const struct buffer nothing;

/* Our own flags mean nothing to the agent. */
static struct settings bare_command_line(const char *config)
{
    static char *words[] = {"agent", nullptr};
    return (struct settings){.config = config, .argc = 1, .argv = words};
}

void check_config(json_t *list, const struct settings *given, struct settings *ret)
{
    struct settings bare = bare_command_line(given->config);
    const char *path = config_file_path(given);
    CLEANUP(buffer_done) struct buffer text = {};
    log_catch_errors();
    int r = config_load(&bare, &text, ret);
    AUTO_FREE char *error = log_caught_error();
    if (r < 0) {
        finding_add(list, HEALTH_PROBLEM, "config", "%s", error);
        *ret = (struct settings){.command = FOR_AGENT};
        options_apply_defaults(ret);
    } else {
        finding_add(list, HEALTH_OK, "config",
                    access(path, F_OK) == 0 ? "%s is good" : "there is no %s, so defaults apply",
                    path);
    }
    ret->debuginfod.url = given->debuginfod.url ?: ret->debuginfod.url;
}

char *remote_config_problem(const char *text)
{
    struct settings bare = bare_command_line(nullptr);
    CLEANUP(settings_done) struct settings settings = {};
    log_catch_errors();
    (void)config_resolve(&bare, &nothing, &(struct buffer){(u8 *)text, strlen(text), 0}, &settings);
    return log_caught_error();
}
