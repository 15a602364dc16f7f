/*
 * A config is refused with one error, or can be shown and applied. The input is the file; after a
 * form feed comes what the config URL says.
 */
#include "orchestrator/config/file.h"
#include "orchestrator/config/policy.h"
#include "tests/fuzz/support.h"

void fuzz_prepare(void)
{
    (void)clearenv();
}

static void apply_rules(const struct settings *settings)
{
    struct workload workload = {.references = 1};
    char fact[] = "web";
    for (size_t i = 0; i < FACT_OWN_SERVICE; i++)
        workload.facts[i] = fact;
    const struct policy policy = {.settings = settings, .host_name = "web", .region = "north"};
    const struct candidate candidates[] = {{&workload, nullptr, RUNTIME_java}, {.service = "sh"}};
    for (size_t i = 0; i < LENGTH(candidates); i++) {
        CLEANUP(buffer_done) struct buffer labels = {};
        (void)policy_decide(&policy, &candidates[i], &labels);
        size_t texts = 0;
        ARRAY_FOREACH(byte, labels)
            texts += *byte == '\0';
        REQUIRE(texts % 2 == 0);
    }
    (void)policy_is_off_by_region(&policy);
    (void)policy_includes_host(&policy);
}

void fuzz_one(struct span input)
{
    const u8 *feed = memchr(input.bytes, '\f', input.size);
    size_t file_size = feed ? (size_t)(feed - input.bytes) : input.size;
    struct span rest = span_from(input, file_size + 1);
    const struct buffer file = {.items = (u8 *)input.bytes, .count = file_size};
    const struct buffer remote = {.items = (u8 *)rest.bytes, .count = rest.size};

    char command[] = "agent";
    const struct settings given = {.argc = 1, .argv = (char *[]){command, nullptr}};
    CLEANUP(settings_done) struct settings settings = {};
    int r = config_resolve(&given, &file, &remote, &settings);
    REQUIRE(fuzz_errors == (r < 0));
    if (r < 0)
        return;
    config_print(&settings, fuzz_nowhere);
    apply_rules(&settings);
}
