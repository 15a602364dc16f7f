#include "orchestrator/inputs/file.h"

#include <ctype.h>
#include <fcntl.h>
#include <resolv.h>
#include <sys/stat.h>
#include <unistr.h>

#include "native/base/text.h"
#include "orchestrator/inputs/readers.h"
#include "orchestrator/profile/gzip.h"

#define INPUT_BYTES_MAX (1024 * MIB)
#define GZIP_MAGIC "\x1f\x8b"
#define UTF8_MARK "\xef\xbb\xbf"
#define PAGE_PROFILE "<script id=\"profile\" type=\"application/gzip\">"
#define SNIFFED_BYTES 512

static bool starts_with(const struct buffer *bytes, const char *start)
{
    return bytes->count >= strlen(start) && memcmp(bytes->items, start, strlen(start)) == 0;
}

static void replace(struct buffer *bytes, struct buffer *with)
{
    buffer_done(bytes);
    *bytes = *with;
    *with = (struct buffer){};
}

static int refuse_size(const char *path)
{
    return log_error(-EFBIG, "%s holds over 1 GiB, which is the most that is read; split it", path);
}

static int unzip(const char *path, struct buffer *bytes)
{
    CLEANUP(buffer_done) struct buffer plain = {};
    for (size_t at = 0, used; at < bytes->count; at += used) {
        int r = gunzip_part(bytes->items + at, bytes->count - at, INPUT_BYTES_MAX - plain.count,
                            &plain, &used);
        if (r == -EFBIG)
            return refuse_size(path);
        if (r < 0)
            return log_error(
                r,
                "%s is damaged or cut short by byte %zu of its gzip data; copy or record it again",
                path, at + used);
    }
    replace(bytes, &plain);
    return 0;
}

/* Text has few control characters, if any. pprof has several in each row, and NULs. */
static bool is_binary(const struct buffer *bytes)
{
    size_t count = LESSER(bytes->count, SNIFFED_BYTES), controls = 0;
    for (size_t i = 0; i < count; i++)
        controls += bytes->items[i] < ' ' && !isspace(bytes->items[i]) && bytes->items[i] != '\033';
    return 16 * controls > count;
}

static size_t line_at(const char *text, const char *place)
{
    size_t line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

static int read_page(const char *path, char *text, struct profile **ret)
{
    char *start = strstr(text, PAGE_PROFILE);
    if (!start)
        return log_error(
            -EBADMSG,
            "%s is a page with no stackweave profile in it: it is cut short, or another "
            "tool's; give that tool's pprof or folded text",
            path);
    start += strlen(PAGE_PROFILE);
    char *end = strchrnul(start, '<');
    bool closed = *end;
    *end = '\0';
    CLEANUP(buffer_done) struct buffer bytes = {};
    ARRAY_RESERVE(bytes, (size_t)(end - start) + 1);
    int size = closed ? b64_pton(start, bytes.items, bytes.capacity) : -1;
    if (size < 0)
        return log_error(-EBADMSG, "%s:%zu: the page's profile is %s; copy or record it again",
                         path, line_at(text, start), closed ? "not base64" : "cut short");
    bytes.count = (size_t)size;
    int r = unzip(path, &bytes);
    return r < 0 ? r : read_pprof(path, &bytes, ret);
}

/* As PowerShell saves a command's output. */
static int decode_utf16(const char *path, struct buffer *bytes)
{
    if (bytes->items[0] == 0xfe)
        for (u16 *unit = (u16 *)bytes->items; (u8 *)(unit + 1) <= bytes->items + bytes->count;
             unit++)
            *unit = __builtin_bswap16(*unit);
    struct buffer text = {};
    text.items = u16_to_u8((const u16 *)bytes->items, bytes->count / 2, nullptr, &text.count);
    if (!text.items)
        return log_error(-EBADMSG, "%s starts as UTF-16, but is not; save it as UTF-8", path);
    text.capacity = text.count;
    replace(bytes, &text);
    return 0;
}

static int read_text(const char *path, struct buffer *bytes, struct profile **ret)
{
    size_t skipped = starts_with(bytes, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    size_t length = bytes->count - skipped;
    buffer_append(bytes, "", 1);
    char *text = (char *)bytes->items + skipped;
    if (strlen(text) < length)
        return log_error(
            -EBADMSG,
            "%s:%zu: a NUL byte, so it is damaged or not text; copy it again, or save it as UTF-8",
            path, line_at(text, text + strlen(text)));
    const char *first = text + strspn(text, " \t\r\n");
    bool is_page = strncasecmp(first, "<!doctype", strlen("<!doctype")) == 0 ||
                   text_starts_with(first, "<html") || text_starts_with(first, "<!--");
    return is_page ? read_page(path, text, ret) : read_folded(path, text, ret);
}

int input_read_file(const char *path, struct profile **ret)
{
    bool piped = strcmp(path, "-") == 0;
    AUTO_FD int fd =
        or_errno(piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
    path = piped ? "standard input" : path;
    CLEANUP(buffer_done) struct buffer bytes = {};
    struct stat file;
    if (fstat(fd, &file) == 0 && (u64)file.st_size > INPUT_BYTES_MAX)
        return refuse_size(path);
    int r = fd < 0 ? fd : buffer_read(&bytes, fd, INPUT_BYTES_MAX);
    if (r == -EFBIG)
        return refuse_size(path);
    if (r < 0)
        return log_error(r, "cannot read %s: %m; check its name and permissions", path);

    if (starts_with(&bytes, GZIP_MAGIC))
        r = unzip(path, &bytes);
    if (r == 0 && (starts_with(&bytes, "\xff\xfe") || starts_with(&bytes, "\xfe\xff")))
        r = decode_utf16(path, &bytes);
    if (r < 0)
        return r;
    return is_binary(&bytes) ? read_pprof(path, &bytes, ret) : read_text(path, &bytes, ret);
}
