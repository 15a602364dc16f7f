/* What can follow an option is told by the name of its value in the help: FILE, on|off and so on.
 */
#include "native/base/text.h"
#include "orchestrator/commands/commands.h"
#include "orchestrator/gprofiler/gprofiler.h"
#include "orchestrator/manual/manual.h"

#define FOR_EACH_OPTION(row, command)                                        \
    for (const struct option_row *(row) = option_rows; (row)->name; (row)++) \
        if ((row)->commands & (command)->flag)

/* The same completion, in each shell's words. */
struct completer {
    const char *start; /* of a value's name, or of a command's operands */
    const char *bash;
    const char *zsh;
};

static const struct completer value_completers[] = {
    {"FILE", "_stackweave_paths -f", "_files"},
    {"FOLDER", "_stackweave_paths -d", "_files -/"},
    {"PATH", "_stackweave_paths -d", "_files -/"},
    {"PID", "_stackweave_words $(cd /proc && echo [0-9]*)", "_sequence _pids"},
    {"", ":", " "},
};

static const struct completer operand_completers[] = {
    {"[-- COMMAND", "_stackweave_command", "'(-)*::command:_normal'"},
    {"check FILE", "_stackweave_config", "'1:action:(check show)' '2:file:_files'"},
    {"INPUT", "_stackweave_paths -f", "'*:profile:_files'"},
    {"BEFORE", "_stackweave_paths -f", "'*:profile:_files'"},
    {"", "_stackweave_words $flags", ""},
};

static const struct completer *completer_of(const struct completer *completers, const char *text)
{
    while (!text_starts_with(text, completers->start))
        completers++;
    return completers;
}

/* NULL unless the value is one of a few words. */
static char *choices_of(const struct option_row *row)
{
    char *words = strchr(row->value, '|') ? duplicate_text(row->value) : nullptr;
    for (char *at = words; at && (at = strchr(at, '|'));)
        *at = ' ';
    return words;
}

static void print_bash_command(const struct command *command)
{
    (void)printf("    %s)\n        flags='", command->name);
    FOR_EACH_OPTION(row, command)
    (void)printf(" --%s", row->name);
    (void)puts("'\n        case $previous in");
    FOR_EACH_OPTION(row, command)
    {
        if (!row->value)
            continue;
        AUTO_FREE char *choices = choices_of(row);
        (void)printf("        --%s", row->name);
        if (row->letter)
            (void)printf(" | -%c", row->letter);
        (void)printf(") %s%s ;;\n", choices ? "_stackweave_words " : "",
                     choices ? choices : completer_of(value_completers, row->value)->bash);
    }
    (void)printf("        *) if [[ $word == -* ]]; then _stackweave_words $flags; else %s; fi ;;\n"
                 "        esac\n        ;;\n",
                 completer_of(operand_completers, command->operands)->bash);
}

void print_bash_completion(void)
{
    (void)puts(
        "# bash completion for stackweave\n"
        "_stackweave_words() {\n"
        "    mapfile -t COMPREPLY < <(compgen -W \"$*\" -- \"$word\")\n"
        "}\n"
        "_stackweave_paths() {\n"
        "    compopt -o filenames 2>/dev/null\n"
        "    mapfile -t COMPREPLY < <(compgen \"$1\" -- \"$word\")\n"
        "}\n"
        "_stackweave_command() {\n"
        "    if [[ $previous == -- ]]; then _stackweave_paths -c; else _stackweave_paths -f; fi\n"
        "}\n"
        "_stackweave_config() {\n"
        "    if [[ $previous == check ]]; then _stackweave_paths -f; else _stackweave_words check "
        "show; fi\n"
        "}\n"
        "_stackweave() {\n"
        "    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} flags\n"
        "    # bash makes three words of --option=value.\n"
        "    [[ $word == = ]] && word=\n"
        "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
        "    COMPREPLY=()\n"
        "    if ((COMP_CWORD == 1)); then");
    (void)fputs("        _stackweave_words --help --version " GPROFILER_NAME, stdout);
    for (const struct command *command = commands; command->name; command++)
        (void)printf(" %s", command->name);
    (void)puts("\n        return\n    fi\n    case ${COMP_WORDS[1]} in");
    for (const struct command *command = commands; command->name; command++)
        print_bash_command(command);
    (void)puts("    esac\n}\ncomplete -F _stackweave stackweave");
}

/* Within single quotes, and within a specification that _arguments splits at brackets and colons.
 */
static void print_zsh_text(const char *text)
{
    for (; *text; text++)
        if (*text == '\'')
            (void)fputs("'\\''", stdout);
        else
            (void)printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
}

static void print_zsh_option(const struct option_row *row)
{
    (void)fputs(row->traits & OPTION_REPEATS ? "        '*'" : "        ", stdout);
    const char *equals = row->value ? "=" : "";
    if (row->letter)
        (void)printf("{-%c%s,--%s%s}'[", row->letter, row->value ? "+" : "", row->name, equals);
    else
        (void)printf("'--%s%s[", row->name, equals);
    print_zsh_text(row->help);
    (void)putchar(']');
    if (row->value) {
        AUTO_FREE char *choices = choices_of(row);
        (void)putchar(':');
        print_zsh_text(row->value);
        if (choices)
            (void)printf(":(%s)", choices);
        else
            (void)printf(":%s", completer_of(value_completers, row->value)->zsh);
    }
    (void)puts("' \\");
}

void print_zsh_completion(void)
{
    (void)puts("#compdef stackweave\n\nif ((CURRENT == 2)); then\n    local -a names=(");
    for (const struct command *command = commands; command->name; command++) {
        (void)printf("        '%s:", command->name);
        print_zsh_text(command->summary);
        (void)puts("'");
    }
    (void)fputs("        '" GPROFILER_NAME ":", stdout);
    print_zsh_text(GPROFILER_SUMMARY);
    (void)puts("'\n    )\n    _describe command names\n    return\nfi\n\n"
               "shift words\n((CURRENT--))\ncase $words[1] in");
    for (const struct command *command = commands; command->name; command++) {
        (void)printf("%s)\n    _arguments -s -S \\\n", command->name);
        FOR_EACH_OPTION(row, command)
        print_zsh_option(row);
        (void)printf("        %s\n    ;;\n",
                     completer_of(operand_completers, command->operands)->zsh);
    }
    (void)puts("esac");
}
