/* Copies stackweave.1.in from standard input, with the tables set in where its marks are. */
#include "native/base/text.h"
#include "orchestrator/commands/commands.h"
#include "orchestrator/manual/manual.h"

static void print_roff(const char *text)
{
    for (; *text; text++)
        if (*text == '-' || *text == '\\')
            (void)fputs(*text == '-' ? "\\-" : "\\e", stdout);
        else
            (void)putchar(*text);
}

static void print_option(const struct option_row *row)
{
    (void)puts(".TP");
    if (row->letter)
        (void)printf("\\fB\\-%c\\fR, ", row->letter);
    (void)fputs("\\fB\\-\\-", stdout);
    print_roff(row->name);
    (void)fputs(row->value ? "\\fR \\fI" : "", stdout);
    print_roff(row->value ? row->value : "");
    (void)fputs("\\fR\n\\&", stdout);
    print_roff(row->help);
    if (row->fallback && row->value)
        (void)printf(" (%s)", row->fallback);
    (void)putchar('\n');
}

static void print_usage(const struct command *command)
{
    (void)printf(".B stackweave %s\n.RI [ OPTION ...]\n\\&", command->name);
    print_roff(command->operands);
    (void)puts("\n.br");
}

static void print_command(const struct command *command)
{
    (void)printf(".SS %s\n", command->name);
    print_roff(command->summary);
    const struct command *first = commands;
    while (first->flag != command->flag)
        first++;
    if (first != command)
        (void)printf("\nIt takes the options of \\fB%s\\fR.", first->name);
    (void)putchar('\n');
    for (const struct option_row *row = option_rows; first == command && row->name; row++)
        if (row->commands & command->flag && row->commands != ALL_COMMANDS)
            print_option(row);
}

static void print_keys(const struct option_row *rows)
{
    for (const struct option_row *row = rows; row->name; row++) {
        (void)fputs("\\fB", stdout);
        print_roff(row->name);
        (void)printf("\\fR%c\n", row[1].name ? ',' : '.');
    }
}

static void print_mark(const char *mark)
{
    for (const struct command *command = commands; command->name; command++)
        if (text_starts_with(mark, "@SYNOPSIS@"))
            print_usage(command);
        else if (text_starts_with(mark, "@COMMANDS@"))
            print_command(command);
    for (const struct option_row *row = option_rows; row->name; row++)
        if (text_starts_with(mark, "@COMMON_OPTIONS@") && row->commands == ALL_COMMANDS)
            print_option(row);
    if (text_starts_with(mark, "@TITLE@"))
        (void)puts(".TH STACKWEAVE 1 \"\" \"stackweave " STACKWEAVE_VERSION "\" \"User Commands\"");
    else if (text_starts_with(mark, "@RULE_KEYS@"))
        print_keys(rule_rows);
    else if (text_starts_with(mark, "@UPLOAD_KEYS@"))
        print_keys(destination_rows);
}

void print_man_page(void)
{
    AUTO_FREE char *line = nullptr;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;)
        if (*line == '@')
            print_mark(line);
        else
            (void)fputs(line, stdout);
}
