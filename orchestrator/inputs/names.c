#include "orchestrator/inputs/names.h"

#include <ctype.h>

#include "native/base/text.h"
#include "orchestrator/profile/tables.h"
#include "orchestrator/profile/waits.h"

static const struct {
    const char *suffix;
    enum frame_kind kind;
    enum frame_tier tier;
    bool inlined;
} foreign_suffixes[] = {
    {"_[i]", FRAME_JAVA, TIER_OPTIMISED, true},    {"_[1]", FRAME_JAVA, TIER_BASELINE, false},
    {"_[0]", FRAME_JAVA, TIER_INTERPRETED, false}, {"_[pe]", FRAME_PYTHON, TIER_NONE, false},
    {"_[pn]", FRAME_NATIVE, TIER_NONE, false},
};

static const struct {
    const char *ending;
    enum frame_kind kind;
} source_endings[] = {
    {".py", FRAME_PYTHON},      {".rb", FRAME_RUBY},       {".php", FRAME_PHP},
    {".java", FRAME_JAVA},      {".js", FRAME_JAVASCRIPT}, {".mjs", FRAME_JAVASCRIPT},
    {".cjs", FRAME_JAVASCRIPT}, {".ts", FRAME_JAVASCRIPT},
};

static bool cut_ending(char *text, const char *ending)
{
    bool ends = *ending && text_ends_with(text, ending);
    if (ends)
        text[strlen(text) - strlen(ending)] = '\0';
    return ends;
}

static bool is_marker(const char *name)
{
    return strcmp(name, "[truncated]") == 0 || wait_of_marker(name) != SAMPLE_ON_CPU ||
           text_starts_with(name, "[Profiling ") ||
           (*name == '[' && text_ends_with(name, " frames missed]"));
}

void names_read_suffix(char *name, struct frame *frame)
{
    frame->name = name;
    frame->kind = is_marker(name) ? FRAME_MARKER : FRAME_NATIVE;
    if (strcmp(name, "[truncated]") == 0)
        frame->note = "the file does not say why; a page or .pb.gz that stackweave wrote does";
    for (enum frame_kind kind = 0; kind < FRAME_KIND_COUNT; kind++)
        if (cut_ending(name, frame_kind_suffix(kind))) {
            frame->kind = kind;
            return;
        }
}

static char *last_of(char *text, const char *part)
{
    char *last = nullptr;
    for (char *at = text; (at = strstr(at, part)); at++)
        last = at;
    return last;
}

/* Takes FILE:LINE, if that is what stands between the separator and the ending. */
static bool cut_place(char *name, const char *separator, const char *ending, struct frame *frame)
{
    char *start = last_of(name, separator);
    char *colon = start ? strrchr(start, ':') : nullptr;
    if (!colon || !isdigit((u8)colon[1]))
        return false;
    char *end;
    u32 line = (u32)strtoul(colon + 1, &end, 10);
    /* gProfiler may name the package after the line. */
    if (strcmp(end, ending) != 0 && !(text_starts_with(end, " [") && text_ends_with(end, "])")))
        return false;
    *start = *colon = '\0';
    frame->file = start + strlen(separator);
    frame->line = line;
    return true;
}

static void cut_origin(char *name, struct frame *frame)
{
    if (cut_place(name, " (", ")", frame) ||
        (frame->kind == FRAME_PHP && cut_place(name, " ", "", frame)))
        return;
    if (cut_place(name, " - ", "", frame) || cut_ending(name, " - (unknown)")) {
        frame->kind = FRAME_RUBY;
        return;
    }
    /* A library, or a file with no line. */
    char *start = last_of(name, " (");
    bool is_library = start && strstr(start, ".so");
    if (start && (is_library || text_ends_with(start, ".py)")) && cut_ending(start, ")")) {
        *start = '\0';
        *(is_library ? &frame->module : &frame->file) = start + strlen(" (");
    }
}

/* Such as java/lang/Thread.run, but not net/http.Serve. */
static bool looks_like_java(const char *name)
{
    const char *slash = memrchr(name, '/', strcspn(name, "("));
    return slash && islower((u8)*name) && isupper((u8)slash[1]) && strchr(slash, '.') > slash &&
           strchr(name, '.') > strchr(name, '/') && !strchr(name, ' ');
}

static void spell_java(char *name)
{
    name[strcspn(name, "(")] = '\0';
    for (char *at = name; (at = strchr(at, '/'));)
        *at = '.';
}

void names_read_foreign(char *name, struct frame *frame)
{
    names_read_suffix(name, frame);
    for (size_t i = 0; i < LENGTH(foreign_suffixes); i++)
        if (cut_ending(name, foreign_suffixes[i].suffix)) {
            frame->kind = foreign_suffixes[i].kind;
            frame->tier = foreign_suffixes[i].tier;
            frame->inlined = foreign_suffixes[i].inlined;
        }
    if (!frame->file)
        cut_origin(name, frame);

    const char *file = frame->kind == FRAME_NATIVE && frame->file ? frame->file : "";
    for (size_t i = 0; i < LENGTH(source_endings); i++)
        if (text_ends_with(file, source_endings[i].ending))
            frame->kind = source_endings[i].kind;
    if (text_starts_with(file, "<frozen "))
        frame->kind = FRAME_PYTHON;
    if (frame->kind == FRAME_NATIVE && !*file && looks_like_java(name))
        frame->kind = FRAME_JAVA;
    if (frame->kind == FRAME_JAVA)
        spell_java(name);
}
