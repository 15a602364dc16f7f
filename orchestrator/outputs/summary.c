#include "orchestrator/outputs/summary.h"

#include <math.h>
#include <unistr.h>

#include "orchestrator/outputs/functions.h"
#include "orchestrator/profile/combine.h"

#define NAME_SHOWN_MAX 120
/* In points of a percentage; less would be printed as none. */
#define SMALLEST_CHANGE 0.05

#define RED "\033[31m"
#define BLUE "\033[34m"
#define PLAIN "\033[m"

/* Percentages, before and after. */
struct change {
    const char *name;
    double self[2];
    double total[2];
};

static double percentage(u64 part, u64 whole)
{
    return whole ? 100 * (double)part / (double)whole : 0;
}

static void print_name(const char *name, FILE *stream)
{
    size_t length = strnlen(name, NAME_SHOWN_MAX);
    const char *broken = (const char *)u8_check((const u8 *)name, length);
    if (broken)
        length = (size_t)(broken - name);
    (void)fprintf(stream, "%.*s%s\n", (int)length, name, name[length] ? "..." : "");
}

static void print_hottest(const struct profile *profile, size_t rows, FILE *stream)
{
    CLEANUP(function_times_done)
    struct function_times times = functions_add_up(profile, &(struct function_query){});
    if (times.whole == 0)
        return;
    struct function_time *functions = times.rows.items;
    size_t count = 0;
    ARRAY_FOREACH(function, times.rows)
        if (function->self > 0)
            functions[count++] = *function;
    qsort(functions, count, sizeof(*functions), functions_hottest_first);
    (void)fputs("  Self   Total  Function\n", stream);
    for (size_t i = 0; i < LESSER(count, rows); i++) {
        (void)fprintf(stream, "%5.1f%%  %5.1f%%  ", percentage(functions[i].self, times.whole),
                      percentage(functions[i].total, times.whole));
        print_name(functions[i].name, stream);
    }
}

static double size_of(const double shares[2])
{
    double size = fabs(shares[1] - shares[0]);
    return size < SMALLEST_CHANGE ? 0 : size;
}

static int largest_first(const void *left, const void *right)
{
    const struct change *a = left;
    const struct change *b = right;
    int order = COMPARE(size_of(b->self), size_of(a->self));
    order = order ? order : COMPARE(size_of(b->total), size_of(a->total));
    return order ? order : strcmp(a->name, b->name);
}

static void print_shares(const double shares[2], FILE *stream)
{
    double change = size_of(shares) > 0 ? shares[1] - shares[0] : 0;
    bool coloured = change != 0 && isatty(fileno(stream)) && !getenv("NO_COLOR");
    (void)fprintf(stream, "%5.1f%%  %5.1f%%  %s%+6.1f%s   ", shares[0], shares[1],
                  coloured ? (change > 0 ? RED : BLUE) : "", change, coloured ? PLAIN : "");
}

static void print_changes(const struct profile *profile, size_t rows, FILE *stream)
{
    CLEANUP(function_times_done)
    struct function_times before =
        functions_add_up(profile, &(struct function_query){.before = true});
    CLEANUP(function_times_done)
    struct function_times after = functions_add_up(profile, &(struct function_query){});
    AUTO_FREE struct change *changes = allocate(after.rows.count * sizeof(*changes));
    size_t count = 0;
    for (size_t i = 0; i < after.rows.count; i++) {
        const struct function_time *old = &before.rows.items[i];
        const struct function_time *new = &after.rows.items[i];
        changes[count] = (struct change){
            .name = new->name,
            .self = {percentage(old->self, before.whole), percentage(new->self, after.whole)},
            .total = {percentage(old->total, before.whole), percentage(new->total, after.whole)},
        };
        count += size_of(changes[count].self) > 0 || size_of(changes[count].total) > 0;
    }
    qsort(changes, count, sizeof(*changes), largest_first);
    (void)fputs(count == 0 ? "No function's share has changed.\n"
                           : "         Self                     Total\n"
                             "Before   After  Change   Before   After  Change   Function\n",
                stream);
    for (size_t i = 0; i < LESSER(count, rows); i++) {
        print_shares(changes[i].self, stream);
        print_shares(changes[i].total, stream);
        print_name(changes[i].name, stream);
    }
}

void summary_print(const struct profile *profile, size_t rows, FILE *stream)
{
    (profile_is_comparison(profile) ? print_changes : print_hottest)(profile, rows, stream);
}
