#include "orchestrator/config/settings.h"

const char *settings_keep(struct settings *settings, const char *text)
{
    const char *copy = duplicate_text(text);
    ARRAY_PUSH(settings->owned, copy);
    return copy;
}

void settings_done(struct settings *settings)
{
    ARRAY_FOREACH(rule, settings->rules)
        ARRAY_FREE(rule->labels);
    ARRAY_FOREACH(text, settings->owned)
        free((void *)*text);
    ARRAY_FREE(settings->owned);
    ARRAY_FREE(settings->given);
    ARRAY_FREE(settings->rules);
    ARRAY_FREE(settings->destinations);
    ARRAY_FREE(settings->labels);
    ARRAY_FREE(settings->pids);
    ARRAY_FREE(settings->outputs);
}
