/* Arguments may be secret, so only a word that can be nothing but the program's name is taken. */
#include "orchestrator/host/application.h"

#include <ctype.h>
#include <fnmatch.h>

#include "native/base/cleanup.h"
#include "native/base/text.h"

#define NAME_LENGTH_MAX 100
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

/* Lists of words have a space at both ends. */
static const struct interpreter {
    const char *executable;
    const char *naming;     /* options whose value is the program */
    const char *with_value; /* other options that take the next word */
    const char *inline_code;
    const char *endings; /* of a program; NULL if the first plain word is one whatever its name */
} interpreters[] = {
    {"java", " -jar -m --module ",
     " -cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules "
     "--add-opens --add-exports --add-reads --patch-module --limit-modules --source "
     "--enable-native-access ",
     "", nullptr},
    {"python*", " -m ", " -W -X --check-hash-based-pycs ", " -c - ", nullptr},
    {"node*", "", " -r --require --import --loader --env-file --title -C --conditions ",
     " -e --eval -p --print - ", nullptr},
    {"ruby*", " -S ", " -I -r -C -E ", " -e - ", nullptr},
    {"php", " -f ", " -c -d -S -t ", " -r ", " .php .phar "},
    {"php[0-9]*", " -f ", " -c -d -S -t ", " -r ", " .php .phar "},
    {"uwsgi*", " -w --module --wsgi --wsgi-file ", "", "", ""},
};

struct words {
    const char *at;
    const char *end;
};

static const char *next_word(struct words *words)
{
    words->at += strlen(words->at) + 1;
    return words->at < words->end ? words->at : nullptr;
}

static bool is_among(const char *word, const char *list)
{
    AUTO_FREE char *spaced = format_text(" %.40s ", word);
    return !strchr(word, ' ') && strstr(list, spaced);
}

static char *plain_name(const char *word)
{
    const char *name = text_file_name(word);
    size_t length = strspn(name, NAME_CHARACTERS);
    if (length == 0 || length > NAME_LENGTH_MAX || (name[length] && name[length] != ':'))
        return nullptr;
    const char *ending = strrchr(name, '.');
    if (ending && ending > name && is_among(ending, " .jar .war .py .js .mjs .cjs .rb .php .phar "))
        length = (size_t)(ending - name);
    return format_text("%.*s", (int)length, name);
}

/* A WSGI or ASGI server is given MODULE:OBJECT. */
static char *served_module(struct words words)
{
    const char *before = "";
    for (const char *word; words.at < words.end && (word = next_word(&words)); before = word) {
        const char *colon = strchr(word, ':');
        if (colon && isalpha((u8)word[0]) && isalpha((u8)colon[1]) && !strchr(word, '/') &&
            (before[0] != '-' || is_among(before, " --preload --reload --factory -D --daemon ")))
            return plain_name(word);
    }
    return nullptr;
}

/* Whether an option has code or a program in it or after it, so that a later word is an argument.
 */
static bool holds_program(const struct interpreter *interpreter, const char *word)
{
    AUTO_FREE char *option =
        format_text("%.*s", (int)LESSER(strcspn(word, "="), NAME_LENGTH_MAX), word);
    bool found =
        is_among(option, interpreter->naming) || is_among(option, interpreter->inline_code);
    /* Short options may be run together, and with their value. Java has no such ones. */
    for (const char *at = word + 1; !found && *interpreter->inline_code && isalnum((u8)*at); at++) {
        const char letter[] = {'-', *at, '\0'};
        if (is_among(letter, interpreter->with_value))
            break;
        found = is_among(letter, interpreter->naming) || is_among(letter, interpreter->inline_code);
    }
    return found;
}

static const char *find_program(const struct interpreter *interpreter, struct words *words)
{
    for (const char *word; (word = next_word(words));) {
        const char *ending = strrchr(word, '.');
        if (is_among(word, interpreter->naming))
            return next_word(words);
        if (word[0] == '@' || (is_among(word, interpreter->with_value) && !next_word(words)))
            return nullptr;
        if (word[0] == '-' && !is_among(word, interpreter->with_value) &&
            holds_program(interpreter, word))
            return nullptr;
        if (word[0] != '-' &&
            (!interpreter->endings || (ending && is_among(ending, interpreter->endings))))
            return word;
    }
    return nullptr;
}

char *application_of(const char *executable, const struct buffer *arguments)
{
    struct words words = {(const char *)arguments->items,
                          (const char *)arguments->items + arguments->count};
    /* gunicorn can overwrite its arguments with "gunicorn: worker [MODULE:OBJECT]". */
    if (text_starts_with(words.at, "gunicorn: ") && strchr(words.at, '['))
        return plain_name(strchr(words.at, '[') + 1);

    for (size_t i = 0; i < LENGTH(interpreters); i++) {
        const char *program = fnmatch(interpreters[i].executable, executable, 0) == 0
                                  ? find_program(&interpreters[i], &words)
                                  : nullptr;
        if (!program)
            continue;
        char *name = plain_name(program);
        char *served =
            name && is_among(name, " gunicorn uvicorn hypercorn daphne granian waitress-serve ")
                ? served_module(words)
                : nullptr;
        if (served)
            free(name);
        return served ? served : name;
    }
    return nullptr;
}
