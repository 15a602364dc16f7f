#include "orchestrator/upload/settings.h"

#include <regex.h>

#include "native/base/text.h"

#define URL_BYTES_MAX 2048
#define HOST "(\\[[0-9a-fA-F:.]+\\]|[A-Za-z0-9._-]+)"
#define PORT "(:([1-5]?[0-9]{1,4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?"

static bool matches(const char *text, const char *pattern)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        out_of_memory();
    bool found = strlen(text) <= URL_BYTES_MAX && regexec(&compiled, text, 0, nullptr, 0) == 0;
    regfree(&compiled);
    return found;
}

enum upload_format upload_format_of(const char *name)
{
    static const char *const names[UPLOAD_FORMAT_COUNT] = {"pyroscope", "otlp", "gprofiler"};
    enum upload_format format = UPLOAD_PYROSCOPE;
    while (name && format < UPLOAD_FORMAT_COUNT && strcasecmp(name, names[format]) != 0)
        format++;
    return format;
}

const char *url_problem(const char *url)
{
    if (!text_starts_with(url, "http://") && !text_starts_with(url, "https://"))
        return "url starts with neither http:// nor https://; give one like http://HOST:4040";
    /* Else a part of a password would be taken for the host, and be logged. */
    if (matches(url, "://.*[/?#].*@"))
        return "url has an @ after a /, ? or #; percent-encode those in a password";
    if (!matches(url, "^https?://([^@[:space:]]*@)?" HOST PORT "([/?][[:graph:]]*)?$"))
        return "url has a bad host or port, or a space; give one like http://HOST:4040";
    return nullptr;
}

static const char *credentials_problem(const struct destination_settings *settings, bool studio)
{
    if (!settings->user != !settings->password_file)
        return "user and password-file go together; give both or neither";
    if (settings->user && !matches(settings->user, "^[^:[:cntrl:]]+$"))
        return "user is empty or has a colon; give only the name";
    if (settings->user && settings->token_file && !studio)
        return "token-file and user exclude each other; give only one";
    if (settings->key_file && !settings->certificate_file)
        return "key-file needs certificate-file; give that too";
    if ((settings->ca_file || settings->certificate_file) &&
        !text_starts_with(settings->url, "https://"))
        return "ca-file and certificate-file need TLS; start url with https://";
    if (settings->tenant && !matches(settings->tenant, "^[[:graph:]]+$"))
        return "tenant is empty, or has a space or a character outside ASCII; remove it";
    return nullptr;
}

const char *destination_problem(const struct destination_settings *destination)
{
    if (!destination->name || !matches(destination->name, "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$"))
        return "the name is not 1 to 64 letters, digits, _, - and .; rename it, as in [upload "
               "main]";
    enum upload_format format = upload_format_of(destination->format);
    if (format == UPLOAD_FORMAT_COUNT)
        return "format is unknown; give pyroscope, otlp or gprofiler";
    if (!destination->url)
        return "url is missing; give one like http://HOST:4040";
    if (strpbrk(destination->url, "@?#"))
        return "url has a user, a query or a fragment, which could hold a secret; use token-file, "
               "or user and password-file";
    const char *problem = url_problem(destination->url);
    if (problem)
        return problem;
    if (destination->proxy &&
        !matches(destination->proxy, "^(off|(https?|socks5h?)://" HOST PORT "/?)$"))
        return "proxy is neither off nor like http://HOST:3128; put one that takes a password in "
               "the variable https_proxy";

    bool studio = format == UPLOAD_STUDIO;
    if (studio && (!destination->service || !destination->token_file))
        return "format gprofiler needs service and token-file; give both";
    if (!studio && destination->service)
        return "service is only for format gprofiler; name services in a [rule]";
    if (studio && !matches(destination->service, "^[[:graph:]][[:print:]]*$"))
        return "service is empty or has a character outside ASCII; rename it";
    return credentials_problem(destination, studio);
}

char *copy_setting(const char *text)
{
    return text ? duplicate_text(text) : nullptr;
}

bool same_setting(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

const char **destination_setting(const struct destination_settings *settings, size_t index)
{
    return (const char **)((const char *)settings + index * sizeof(const char *));
}

struct destination_settings destination_settings_copy(const struct destination_settings *settings)
{
    struct destination_settings copy;
    for (size_t i = 0; i < DESTINATION_SETTING_COUNT; i++)
        *destination_setting(&copy, i) = copy_setting(*destination_setting(settings, i));
    return copy;
}

void destination_settings_done(struct destination_settings *settings)
{
    for (size_t i = 0; i < DESTINATION_SETTING_COUNT; i++)
        free((char *)STEAL(*destination_setting(settings, i)));
}

bool destination_settings_equal(const struct destination_settings *left,
                                const struct destination_settings *right)
{
    for (size_t i = 0; i < DESTINATION_SETTING_COUNT; i++)
        if (!same_setting(*destination_setting(left, i), *destination_setting(right, i)))
            return false;
    return true;
}
