#include "runtimes/java/streams.h"

#include <ctype.h>

#define NUMBER_BYTES_MAX 5
#define FIRST_CONTINUING_BYTE 192
#define LINE_ESCAPE 0xff

static u8 next_byte(struct java_stream *stream)
{
    u8 byte = span_u8(stream->rest, 0);
    stream->ran_out |= stream->rest.size == 0;
    stream->rest = span_from(stream->rest, 1);
    return byte;
}

u32 java_stream_number(struct java_stream *stream)
{
    u32 excluded = stream->version >= 20;
    u32 sum = 0;
    for (u32 i = 0; i < NUMBER_BYTES_MAX; i++) {
        u8 byte = next_byte(stream);
        sum += (byte - excluded) << 6 * i;
        if (byte < FIRST_CONTINUING_BYTE)
            break;
    }
    return stream->ran_out ? 0 : sum;
}

static u32 signed_number(struct java_stream *stream)
{
    u32 folded = java_stream_number(stream);
    return folded >> 1 ^ -(folded & 1);
}

u32 java_line_at(struct span line_table, u32 version, u32 index)
{
    struct java_stream stream = {.rest = line_table, .version = version};
    u32 start = 0, line = 0, best_start = 0, best_line = 0;
    for (u8 step; (step = next_byte(&stream));) {
        start += step == LINE_ESCAPE ? signed_number(&stream) : step >> 3;
        line += step == LINE_ESCAPE ? signed_number(&stream) : step & 7;
        if (stream.ran_out)
            break;
        if (start == index)
            return line;
        if (start < index && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return best_line;
}

void java_spell_class(char *name)
{
    /* Classes that the JDK generates are numbered in the order that they come to be needed. */
    static const struct {
        const char *text;
        size_t dropped;
    } numbered[] = {
        {"$$Lambda$", 1},
        {"/$Proxy", 0},
        {"jdk/proxy", 0},
        {"reflect/GeneratedMethodAccessor", 0},
        {"reflect/GeneratedConstructorAccessor", 0},
        {"reflect/GeneratedSerializationConstructorAccessor", 0},
    };
    char *address = strstr(name, "+0x");
    if (address)
        *address = '\0';
    for (size_t i = 0; i < LENGTH(numbered); i++) {
        char *found = strstr(name, numbered[i].text);
        char *number = found ? found + strlen(numbered[i].text) : nullptr;
        if (!number || !isdigit((u8)*number))
            continue;
        const char *rest = number + strspn(number, "0123456789");
        memmove(number - numbered[i].dropped, rest, strlen(rest) + 1);
    }
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
}
