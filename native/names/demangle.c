#include "native/names/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "native/base/cleanup.h"
#include "native/base/memory.h"
#include "native/base/text.h"

#define SYMBOL_MAX (16 * KIB)

/* Cuts off a version (`@@GLIBC_2.34`) and clone marks (`.isra.0.cold`). */
static void cut_suffixes(char *symbol)
{
    static const char *const marks[] = {".cold",       ".part",     ".isra",
                                        ".constprop",  ".lto_priv", ".llvm",
                                        ".localalias", ".__uniq",   ".specialized"};
    symbol[strcspn(symbol, "@")] = '\0';
    for (char *dot = symbol; *dot && (dot = strchr(dot + 1, '.'));) {
        for (size_t i = 0; i < LENGTH(marks); i++) {
            if (!text_starts_with(dot, marks[i]) || dot[-1] == '.')
                continue;
            char next = dot[strlen(marks[i])];
            if (next == '\0' || next == '.') {
                *dot = '\0';
                return;
            }
        }
    }
}

struct demangled {
    char *text;
    size_t length;
    jmp_buf full;
};

/* A short symbol can expand exponentially, and a jump is the only way to stop the demangler. */
static void append(const char *piece, size_t length, void *context)
{
    struct demangled *into = context;
    size_t taken = LESSER(length, FRAME_TEXT_MAX - 1 - into->length);
    memcpy(into->text + into->length, piece, taken);
    into->length += taken;
    into->text[into->length] = '\0';
    if (taken < length)
        longjmp(into->full, 1);
}

static bool demangle(const char *symbol, struct demangled *into)
{
    if (setjmp(into->full))
        return true;
    /* Rust goes first, since its older symbols are valid C++ too. */
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, into))
        return into->length > 0;
    into->length = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append, into) && into->length > 0;
}

void name_from_symbol(struct frame *frame, const char *symbol, struct function_name *room)
{
    AUTO_FREE char *plain = format_text("%.*s", (int)SYMBOL_MAX, symbol);
    cut_suffixes(plain);
    (void)snprintf(room->symbol, sizeof(room->symbol), "%s", plain);
    struct demangled into = {.text = room->name};
    bool mangled = demangle(plain, &into);
    frame->name = mangled ? room->name : room->symbol;
    frame->signature = mangled ? room->symbol : nullptr;
}
