#include "orchestrator/top/screen.h"

#include <locale.h>

#include "native/base/log.h"
#include "orchestrator/top/state.h"

#define ESCAPE 27
#define DELETE 127
#define CONTROL(letter) ((letter) & 31)
#define ESCAPE_DELAY_MS 25

/* For the log's writer, which has no argument for it. */
static struct screen *open_screen;

static void keep_message(UNUSED enum log_level level, UNUSED const char *format, const char *line)
{
    free(open_screen->message);
    open_screen->message = duplicate_text(line);
}

static bool is_chosen(const struct level *level, const struct function_time *row)
{
    return level->chosen && row->pid == level->chosen_pid && strcmp(row->name, level->chosen) == 0;
}

static void redraw(struct screen *screen)
{
    struct level *level = screen->level;
    size_t height = (size_t)GREATER(LINES - OTHER_LINES, 1);
    level->cursor = LESSER(level->cursor, GREATER(screen->listing.rows.count, 1) - 1);
    level->first = LESSER(level->first, level->cursor);
    if (level->cursor >= level->first + height)
        level->first = level->cursor + 1 - height;
    screen_draw(screen);
}

static void list_again(struct screen *screen)
{
    struct level *level = screen->level;
    struct listing_query query = {
        .processes = level->processes,
        .functions = {.pid = level->pid, .callee = level->callee},
        .sort = level->sort,
        .filter = level->filter,
    };
    function_times_done(&screen->listing);
    if (screen->shown.profile)
        screen->listing = listing_of(screen->shown.profile, &query);
    for (size_t i = 0; i < screen->listing.rows.count; i++)
        if (is_chosen(level, &screen->listing.rows.items[i]))
            level->cursor = i;
}

static void add_up_windows(struct screen *screen)
{
    profile_sum_done(&screen->shown);
    for (size_t i = 0; i < WINDOWS_SHOWN; i++)
        if (screen->windows[i])
            (void)profile_sum_add(&screen->shown, screen->windows[i], (struct label){}, 1);
}

void screen_add_window(struct screen *screen, struct profile *profile)
{
    profile_free(screen->windows[0]);
    for (size_t i = 1; i < WINDOWS_SHOWN; i++)
        screen->windows[i - 1] = screen->windows[i];
    screen->windows[WINDOWS_SHOWN - 1] = profile;
    if (screen->paused)
        return;
    add_up_windows(screen);
    list_again(screen);
    redraw(screen);
}

static void move_cursor(struct screen *screen, s64 rows)
{
    struct level *level = screen->level;
    s64 last = (s64)screen->listing.rows.count - 1;
    if (last < 0)
        return;
    level->cursor = (size_t)GREATER(LESSER((s64)level->cursor + rows, last), 0);
    const struct function_time *row = &screen->listing.rows.items[level->cursor];
    free(level->chosen);
    level->chosen = duplicate_text(row->name);
    level->chosen_pid = row->pid;
}

static void rewind_cursor(struct level *level)
{
    free(STEAL(level->chosen));
    level->cursor = 0;
}

static void level_done(struct level *level)
{
    free(level->process);
    free(level->callee);
    free(level->chosen);
    *level = (struct level){};
}

static void drill_in(struct screen *screen)
{
    const struct level *above = screen->level;
    if (screen->listing.rows.count == 0 || above == &screen->levels[LEVELS_MAX - 1])
        return;
    move_cursor(screen, 0);
    struct level *level = ++screen->level;
    if (above->processes) {
        level->pid = above->chosen_pid;
        level->process = duplicate_text(above->chosen);
    } else {
        level->pid = above->pid;
        level->process = above->process ? duplicate_text(above->process) : nullptr;
        level->callee = duplicate_text(above->chosen);
        level->sort = SORT_BY_TOTAL;
    }
}

static void go_back(struct screen *screen)
{
    if (*screen->level->filter)
        *screen->level->filter = '\0';
    else if (screen->level > screen->levels)
        level_done(screen->level--);
}

static void toggle_processes(struct screen *screen)
{
    bool there = screen->level->processes;
    while (screen->level > screen->levels)
        level_done(screen->level--);
    if (!there)
        *++screen->level = (struct level){.processes = true, .sort = SORT_BY_TOTAL};
}

static void type_filter(struct screen *screen, int key)
{
    char *filter = screen->level->filter;
    size_t length = strlen(filter);
    if (key == '\n' || key == KEY_ENTER || key == ESCAPE) {
        screen->typing = false;
        length = key == ESCAPE ? 0 : length;
    } else if (key == KEY_BACKSPACE || key == DELETE || key == CONTROL('h')) {
        length -= length > 0;
        while (length > 0 && ((u8)filter[length] & 0xc0) == 0x80)
            length--;
    } else if (key >= ' ' && key <= UINT8_MAX && length + 1 < FILTER_MAX) {
        filter[length++] = (char)key;
    }
    filter[length] = '\0';
    rewind_cursor(screen->level);
}

static s64 rows_moved_by(int key)
{
    switch (key) {
    case KEY_UP:
    case 'k':
        return -1;
    case KEY_DOWN:
    case 'j':
        return 1;
    case KEY_PPAGE:
        return OTHER_LINES - LINES;
    case KEY_NPAGE:
        return LINES - OTHER_LINES;
    case KEY_HOME:
        return INT32_MIN;
    case KEY_END:
        return INT32_MAX;
    }
    return 0;
}

static void take_key(struct screen *screen, int key)
{
    switch (key) {
    case '\n':
    case KEY_ENTER:
    case KEY_RIGHT:
        drill_in(screen);
        break;
    case ESCAPE:
    case KEY_LEFT:
    case KEY_BACKSPACE:
    case DELETE:
        go_back(screen);
        break;
    case 'p':
        toggle_processes(screen);
        break;
    case 's':
        screen->level->sort = (screen->level->sort + 1) % SORT_COUNT;
        rewind_cursor(screen->level);
        break;
    case '/':
        screen->typing = true;
        break;
    case ' ':
        screen->paused = !screen->paused;
        if (!screen->paused)
            add_up_windows(screen);
        break;
    case CONTROL('l'):
        (void)clearok(stdscr, true);
        break;
    }
}

bool screen_take_keys(struct screen *screen)
{
    for (int key; (key = getch()) != ERR; redraw(screen)) {
        free(STEAL(screen->message));
        if (key == KEY_RESIZE)
            continue;
        if (!screen->typing && key == 'q')
            return false;
        if (!screen->typing && rows_moved_by(key)) {
            move_cursor(screen, rows_moved_by(key));
            continue;
        }
        (screen->typing ? type_filter : take_key)(screen, key);
        list_again(screen);
    }
    return true;
}

int screen_open(bool off_cpu, struct screen **ret)
{
    (void)setlocale(LC_CTYPE, "");
    SCREEN *terminal = newterm(nullptr, stdout, stdin);
    if (!terminal)
        return log_error(-ENOTTY, "this host does not know the terminal's type; run with "
                                  "TERM=xterm, or pipe through cat");
    struct screen *screen = NEW(struct screen);
    screen->terminal = terminal;
    screen->level = screen->levels;
    screen->off_cpu = off_cpu;
    (void)cbreak();
    (void)noecho();
    (void)nodelay(stdscr, true);
    (void)keypad(stdscr, true);
    (void)set_escdelay(ESCAPE_DELAY_MS);
    (void)curs_set(0);
    screen_start_colours();
    *ret = open_screen = screen;
    log_writer = keep_message;
    redraw(screen);
    return 0;
}

void screen_free(struct screen *screen)
{
    if (!screen)
        return;
    (void)endwin();
    delscreen(screen->terminal);
    log_writer = log_write_text;
    if (screen->message)
        log_info("%s", screen->message);
    for (size_t i = 0; i < WINDOWS_SHOWN; i++)
        profile_free(screen->windows[i]);
    for (size_t i = 0; i < LEVELS_MAX; i++)
        level_done(&screen->levels[i]);
    profile_sum_done(&screen->shown);
    function_times_done(&screen->listing);
    free(screen->message);
    free(screen);
}
