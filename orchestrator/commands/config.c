/* stackweave config: checks a file, or shows the settings in force. */
#include "native/base/log.h"
#include "orchestrator/commands/commands.h"
#include "orchestrator/config/file.h"

int command_config(const struct settings *given)
{
    char *const *words = given->operands;
    bool checks = words[0] && strcmp(words[0], "check") == 0;
    if ((!checks && (!words[0] || strcmp(words[0], "show") != 0)) || (words[1] && words[2])) {
        log_info("use `stackweave config check FILE` or `stackweave config show`");
        return EXIT_USAGE;
    }
    struct settings named = *given;
    named.config = words[1] ? words[1] : given->config;
    if (checks && !named.config)
        named.config = DEFAULT_CONFIG_FILE;

    CLEANUP(buffer_done) struct buffer text = {};
    CLEANUP(settings_done) struct settings settings = {};
    if (config_load(&named, &text, &settings) < 0)
        return EXIT_FAILURE;
    if (checks)
        (void)printf("%s is good. Rules: %zu. Upload destinations: %zu.\n", named.config,
                     settings.rules.count, settings.destinations.count);
    else
        config_print(&settings, stdout);
    return EXIT_SUCCESS;
}
