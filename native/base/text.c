#include "native/base/text.h"

#include <string.h>
#include <unistr.h>

void text_make_printable(char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        ucs4_t character = (u8)*text;
        int decoded = character < 0x80 ? 1 : u8_mbtoucr(&character, (const u8 *)text, left);
        size_t length = decoded > 0 ? (size_t)decoded : 1;
        if (decoded <= 0 || character < 0x20 || (character >= 0x7f && character < 0xa0))
            memset(text, '?', length);
        text += length;
        left -= length;
    }
}

char *text_trim(char *text, const char *blanks)
{
    text += strspn(text, blanks);
    for (char *end = text + strlen(text); end > text && strchr(blanks, end[-1]);)
        *--end = '\0';
    return text;
}

bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool text_ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text);
    size_t ending_length = strlen(ending);
    return length >= ending_length && strcmp(text + length - ending_length, ending) == 0;
}

const char *text_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
