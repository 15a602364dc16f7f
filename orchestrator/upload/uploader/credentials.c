#include "orchestrator/upload/uploader/credentials.h"

#include <ctype.h>

#include "native/base/text.h"

#define SECRET_BYTES_MAX (16 * KIB)
#define PEM_BYTES_MAX (2 * MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* A server may repeat only the start of a secret. */
#define TELLING_LENGTH 12

static char *trimmed(char *text, const char *blanks)
{
    if (text_starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    return text_trim(text, blanks);
}

static const char *content_fault(enum task_file role, const char *text)
{
    if (!*text)
        return "is empty; fill it";
    if (role == TASK_PASSWORD)
        return strpbrk(text, "\r\n") ? "has several lines; leave only the password" : nullptr;
    if (role != TASK_TOKEN)
        return strstr(text, "-----BEGIN ") ? nullptr : "is not PEM; convert it";
    for (; *text; text++)
        if (!isgraph((u8)*text))
            return "has several words or a character outside ASCII; leave only the token";
    return nullptr;
}

static const char *read_one(enum task_file role, int fd, char **ret)
{
    size_t size_max =
        role == TASK_TOKEN || role == TASK_PASSWORD ? SECRET_BYTES_MAX : PEM_BYTES_MAX;
    CLEANUP(buffer_done) struct buffer bytes = {};
    int r = task_file_read(fd, size_max, &bytes);
    if (r < 0)
        return r == -EFBIG ? "is too large; check its path" : "cannot be read; check its disk";
    buffer_append(&bytes, "", 1);
    char *text = (char *)bytes.items;
    if (strlen(text) + 1 < bytes.count)
        return "is binary or UTF-16; save it as plain text";
    /* A password may start or end with a space. */
    *ret = duplicate_text(trimmed(text, role == TASK_PASSWORD ? "\r\n" : " \t\r\n"));
    return content_fault(role, *ret);
}

char *credentials_read(const struct task_files *files, struct credentials *ret)
{
    for (enum task_file role = TASK_TOKEN; files && role < TASK_FILE_COUNT; role++) {
        int fd = files->fds[role];
        const char *fault = fd < 0 ? nullptr : read_one(role, fd, &ret->texts[role]);
        if (fault)
            return format_text("%s %s", task_file_titles[role], fault);
    }
    return nullptr;
}

void credentials_done(struct credentials *credentials)
{
    for (size_t i = 0; i < TASK_FILE_COUNT; i++)
        free(STEAL(credentials->texts[i]));
}

static bool appears_in(const char *secret, const char *message)
{
    return secret && memmem(message, strlen(message), secret, strnlen(secret, TELLING_LENGTH));
}

bool credentials_appear_in(const struct credentials *credentials, const char *message)
{
    const char *password = credentials->texts[TASK_PASSWORD];
    return appears_in(credentials->texts[TASK_TOKEN], message) || appears_in(password, message) ||
           (password && strcasestr(message, "Basic "));
}
