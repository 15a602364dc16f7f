/* Text is inserted rather than added, which cuts a long line where it would otherwise wrap. */
#include <inttypes.h>

#include "orchestrator/top/state.h"

#define KEYS_HELP "Enter drill in  Esc back  p processes  s sort  / filter  Space pause  q quit"
#define PERCENTAGES_WIDTH 18

void screen_start_colours(void)
{
    static const short colours[FRAME_KIND_COUNT] = {
        [FRAME_MARKER] = -1,        [FRAME_KERNEL] = COLOR_RED,        [FRAME_NATIVE] = -1,
        [FRAME_JAVA] = COLOR_GREEN, [FRAME_PYTHON] = COLOR_CYAN,       [FRAME_RUBY] = COLOR_MAGENTA,
        [FRAME_PHP] = COLOR_BLUE,   [FRAME_JAVASCRIPT] = COLOR_YELLOW,
    };
    if (getenv("NO_COLOR") || start_color() == ERR || use_default_colors() == ERR)
        return;
    for (int kind = FRAME_KERNEL; kind < FRAME_KIND_COUNT; kind++)
        (void)init_pair((short)kind, colours[kind], -1);
}

static void put_line(int line, const char *text, attr_t look)
{
    (void)mvinsstr(line, 0, text);
    (void)mvchgat(line, 0, -1, look, 0, nullptr);
}

static void draw_head(const struct screen *screen)
{
    const struct level *level = screen->level;
    AUTO_FREE char *headline = screen->shown.profile
                                   ? listing_headline(screen->shown.profile, screen->off_cpu)
                                   : duplicate_text("sampling...");
    AUTO_FREE char *title =
        format_text("stackweave top%s: %s", screen->paused ? " (paused)" : "", headline);
    put_line(0, title, A_BOLD);

    AUTO_FREE char *scope = level->pid
                                ? format_text("%s (PID %" PRIu32 ")", level->process, level->pid)
                                : duplicate_text("All processes");
    AUTO_FREE char *place =
        format_text("%s%s%s%s%s", scope, *level->filter ? " > names with " : "", level->filter,
                    level->callee ? " > callers of " : "", level->callee ? level->callee : "");
    put_line(1, place, A_NORMAL);

    const char *name = level->processes ? "    PID  Process"
                       : level->callee  ? "Caller"
                                        : "Function";
    AUTO_FREE char *titles = format_text("%7s%c%7s%c  %s%c", level->processes ? "User" : "Self",
                                         level->sort == SORT_BY_SELF ? '*' : ' ', "Total",
                                         level->sort == SORT_BY_TOTAL ? '*' : ' ', name,
                                         level->sort == SORT_BY_NAME ? '*' : ' ');
    put_line(2, titles, A_BOLD | A_UNDERLINE);
}

static void draw_row(const struct screen *screen, size_t index)
{
    const struct function_time *row = &screen->listing.rows.items[index];
    double scale = 100 / (double)screen->listing.whole;
    int line = HEAD_LINES + (int)(index - screen->level->first);
    AUTO_FREE char *pid =
        screen->level->processes ? format_text("%7" PRIu32 "  ", row->pid) : duplicate_text("");
    AUTO_FREE char *text = format_text("%6.1f%% %6.1f%%   %s%s", scale * (double)row->self,
                                       scale * (double)row->total, pid, row->name);
    bool chosen = index == screen->level->cursor;
    put_line(line, text, chosen ? A_REVERSE : A_NORMAL);
    if (!chosen)
        (void)mvchgat(line, PERCENTAGES_WIDTH, -1, A_NORMAL, (short)row->kind, nullptr);
}

void screen_draw(const struct screen *screen)
{
    const struct level *level = screen->level;
    (void)erase();
    draw_head(screen);
    size_t end = level->first + (size_t)GREATER(LINES - OTHER_LINES, 0);
    for (size_t i = level->first; i < LESSER(end, screen->listing.rows.count); i++)
        draw_row(screen, i);
    if (screen->shown.profile && screen->listing.rows.count == 0)
        put_line(HEAD_LINES,
                 *level->filter  ? "No name matches."
                 : level->callee ? "No callers."
                                 : "No samples.",
                 A_DIM);

    AUTO_FREE char *prompt = format_text("Filter: %s_", level->filter);
    if (LINES > HEAD_LINES)
        put_line(LINES - 1,
                 screen->typing    ? prompt
                 : screen->message ? screen->message
                                   : KEYS_HELP,
                 screen->typing || screen->message ? A_BOLD : A_DIM);
    (void)refresh();
}
