/* Names a PHP frame from its function, mostly as the sample copied it. */
#include "runtimes/php/names.h"

#include "native/base/text.h"
#include "runtimes/php/keys.h"

typedef char php_text[PHP_TEXT_MAX + 1];

/* A text ends at its first NUL, which cuts an anonymous class's name down to `class@anonymous`. */
static bool read_text(const struct target *target, u64 address, php_text ret)
{
    memset(ret, 0, sizeof(php_text));
    if (!address)
        return true;
    u64 length = memory_word(&target->memory, address + PHP_STRING_LENGTH);
    return memory_read(&target->memory, ret, LESSER(length, PHP_TEXT_MAX),
                       address + PHP_STRING_TEXT);
}

/* Followed by the name and the file, each with its NUL. */
struct named_function {
    u32 first_line;
    u32 file_at;
};

static char *spell(const char *name, const char *class_name, const char *file)
{
    if (!*name)
        return duplicate_text(text_file_name(file));
    /* PHP puts the namespace before this, or from 8.4 on the closure's place within it. */
    if (strstr(name, "{closure"))
        name = "{closure}";
    return format_text("%s%s%s", class_name, *class_name ? "::" : "", name);
}

int php_load_function(const struct target *target, const struct raw_frame *frame,
                      struct buffer *ret)
{
    const struct php_layout *layout = target->layout;
    struct php_function function;
    if (!php_read_function(walk_current(), &layout->offsets, frame->address, &function))
        return -ESTALE;

    const u64 addresses[PHP_TEXT_COUNT] = {
        [PHP_NAME] = function.name,
        [PHP_CLASS] = php_class_name(function.scope),
        [PHP_FILE] = function.file,
    };
    php_text texts[PHP_TEXT_COUNT];
    u64 keys[PHP_TEXT_COUNT];
    for (u32 i = 0; i < PHP_TEXT_COUNT; i++) {
        if (!read_text(target, addresses[i], texts[i]) || !(keys[i] = php_text_key(addresses[i])))
            return -ESTALE;
        if (frame->type & PHP_BY_ADDRESS(i))
            keys[i] = i == PHP_CLASS ? function.scope : addresses[i];
    }
    if (frame->key != php_frame_key(php_owner_key(keys[PHP_CLASS], keys[PHP_FILE]), keys[PHP_NAME],
                                    function.first_line, frame->position))
        return -ESTALE;

    AUTO_FREE char *name = spell(texts[PHP_NAME], texts[PHP_CLASS], texts[PHP_FILE]);
    struct named_function named = {
        .first_line = function.first_line,
        .file_at = (u32)(sizeof(named) + strlen(name) + 1),
    };
    buffer_append(ret, &named, sizeof(named));
    buffer_append(ret, name, strlen(name) + 1);
    buffer_append(ret, texts[PHP_FILE], strlen(texts[PHP_FILE]) + 1);
    return 0;
}

/* The Composer package that a file belongs to, else the file's own name. */
static char *package_of(const char *file)
{
    const char *vendor = strstr(file, "/vendor/");
    const char *start = vendor ? vendor + strlen("/vendor/") : nullptr;
    const char *middle = start ? strchr(start, '/') : nullptr;
    const char *end = middle ? strchr(middle + 1, '/') : nullptr;
    return end ? format_text("%.*s", (int)(end - start), start)
               : duplicate_text(text_file_name(file));
}

void php_describe(UNUSED const struct target *target, const struct buffer *function,
                  const struct raw_frame *frame, struct frame_sink *sink, size_t index)
{
    const struct named_function *header = (const void *)function->items;
    const char *file = (const char *)function->items + header->file_at;
    AUTO_FREE char *package = *file ? package_of(file) : nullptr;
    struct frame named = {
        .kind = FRAME_PHP,
        .name = (const char *)(header + 1),
        .module = package,
        .file = *file ? file : nullptr,
        .first_line = header->first_line,
        .line = frame->position,
    };
    sink->add(sink, index, &named);
}
