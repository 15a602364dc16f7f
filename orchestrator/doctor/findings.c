#include "orchestrator/doctor/findings.h"

#include <ctype.h>
#include <stdarg.h>

#include "native/base/cleanup.h"
#include "native/base/memory.h"
#include "native/base/text.h"

static const char *const health_names[HEALTH_COUNT] = {"ok", "warning", "problem"};
static const char *const sections[] = {"host", "samplers", "processes", "backends"};

void finding_set_text(json_t *finding, const char *key, const char *text)
{
    AUTO_FREE char *clean = text ? duplicate_text(text) : nullptr;
    if (clean)
        text_make_printable(clean);
    if (json_object_set_new(finding, key, clean ? json_string(clean) : json_null()) < 0)
        out_of_memory();
}

json_t *finding_add(json_t *list, enum health health, const char *name, const char *format, ...)
{
    AUTO_FREE char *detail = nullptr;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&detail, format, arguments);
    va_end(arguments);
    json_t *finding = json_object();
    if (length < 0 || json_array_append_new(list, finding) < 0)
        out_of_memory();

    char *fix = nullptr;
    for (char *at = detail; health != HEALTH_OK && (at = strstr(at, "; ")); at++)
        fix = at;
    if (fix)
        *fix = '\0';
    finding_set_text(finding, "name", name);
    finding_set_text(finding, "status", health_names[health]);
    finding_set_text(finding, "detail", detail);
    finding_set_text(finding, "fix", fix ? fix + strlen("; ") : nullptr);
    return finding;
}

json_t *finding_list(json_t *parent, const char *key)
{
    json_t *list = json_array();
    if (json_object_set_new(parent, key, list) < 0)
        out_of_memory();
    return list;
}

static const char *text_of(const json_t *finding, const char *key)
{
    return json_string_value(json_object_get(finding, key));
}

static enum health health_of(const json_t *finding)
{
    enum health health = HEALTH_OK;
    while (health < HEALTH_PROBLEM && strcmp(text_of(finding, "status"), health_names[health]) != 0)
        health++;
    return health;
}

static size_t count_problems(const json_t *document)
{
    size_t count = 0, at;
    const json_t *finding;
    for (size_t i = 0; i < LENGTH(sections); i++)
        json_array_foreach(json_object_get(document, sections[i]), at, finding) count +=
            health_of(finding) == HEALTH_PROBLEM;
    return count;
}

bool findings_have_problems(const json_t *document)
{
    return count_problems(document) > 0;
}

static void print_finding(const json_t *finding, int indent)
{
    (void)printf("  %-8s %*s%s: %s\n", text_of(finding, "status"), indent, "",
                 text_of(finding, "name"), text_of(finding, "detail"));
    if (text_of(finding, "fix"))
        (void)printf("  %-8s %*s  fix: %s\n", "", indent, "", text_of(finding, "fix"));
}

static void print_files(const json_t *process, bool in_full)
{
    size_t others = 0, unwell = 0, at;
    const json_t *file;
    json_array_foreach(json_object_get(process, "files"), at, file)
    {
        if (in_full || json_is_true(json_object_get(file, "main"))) {
            print_finding(file, 2);
        } else {
            others++;
            unwell += health_of(file) != HEALTH_OK;
        }
    }
    if (unwell > 0)
        (void)printf(
            "  %-8s   names are lacking in %zu of %zu libraries; see `stackweave doctor -p "
            "%" JSON_INTEGER_FORMAT "`\n",
            "", unwell, others, json_integer_value(json_object_get(process, "pid")));
}

void findings_print(const json_t *document, bool in_full)
{
    for (size_t i = 0; i < LENGTH(sections); i++) {
        const json_t *list = json_object_get(document, sections[i]), *finding;
        size_t at;
        (void)printf("%c%s\n", toupper(*sections[i]), sections[i] + 1);
        json_array_foreach(list, at, finding)
        {
            print_finding(finding, 0);
            print_files(finding, in_full);
        }
        if (json_array_size(list) == 0)
            (void)puts(strcmp(sections[i], "processes") == 0 ? "  none is busy; name one with -p"
                                                             : "  none is configured");
        (void)putchar('\n');
    }
    size_t problems = count_problems(document);
    if (problems == 0)
        (void)puts("No problems.");
    else
        (void)printf("%zu problem%s.\n", problems, problems == 1 ? "" : "s");
}
