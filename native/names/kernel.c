/* Names kernel addresses in one pass over /proc/kallsyms, whose modules come in no order. */
#include "native/symbols.h"

#include "native/base/memory.h"
#include "native/base/text.h"
#include "native/names/demangle.h"
#include "native/names/sorted.h"

/* The list gives no sizes. Code further than this from a symbol is not listed. */
#define FUNCTION_BYTES_MAX (256 * KIB)
#define LINE_BYTES_MAX 1024

/* The highest symbol between an address and the one before it in the batch. */
struct nearest {
    u64 address;
    char *line; /* from the type on: "t name\t[module]" */
};

/* Returns whether the list shows addresses at all. */
static bool find_nearest(FILE *list, struct addresses addresses, struct nearest *nearest)
{
    bool shown = false;
    char line[LINE_BYTES_MAX];
    while (fgets_unlocked(line, sizeof(line), list)) {
        char *rest;
        u64 address = strtoull(line, &rest, 16);
        if (address == 0 || strnlen(rest, 4) < 4)
            continue;
        shown = true;
        size_t index = first_from(addresses, address);
        if (index == addresses.count) {
            /* The kernel's own symbols come first and rise, and modules lie above them. */
            if (!strchr(rest, '\t'))
                break;
            continue;
        }
        /* Among aliases, the kernel lists the best name first. */
        if (address > nearest[index].address) {
            free(nearest[index].line);
            nearest[index] = (struct nearest){address, duplicate_text(rest + 1)};
        }
    }
    return shown;
}

static bool name_from_line(struct frame *frame, char *line, struct function_name *room)
{
    char *rest = line + 2;
    const char *symbol = strsep(&rest, " \t\n");
    if (!strchr("tTwW", line[0]) || strcmp(symbol, "_etext") == 0 ||
        strcmp(symbol, "_einittext") == 0)
        return false;
    name_from_symbol(frame, symbol, room);
    if (rest && *rest == '[')
        frame->module = strsep(&rest, "\n");
    return true;
}

/* The address is left out, since it would give away where the kernel is loaded. */
static struct frame unknown_frame(bool addresses_are_shown)
{
    return (struct frame){
        .kind = FRAME_KERNEL,
        .name = "[unknown]",
        .module = "[kernel]",
        .note = addresses_are_shown ? "/proc/kallsyms does not list this code; if it is a BPF "
                                      "program, set net.core.bpf_jit_kallsyms=1"
                                    : "/proc/kallsyms hides addresses; grant CAP_SYSLOG, and set "
                                      "kernel.kptr_restrict to 0 or 1",
    };
}

static void name_or_not(char *line, bool addresses_are_shown, struct frame_sink *sink, size_t index)
{
    struct frame frame = {.kind = FRAME_KERNEL, .module = "[kernel]"};
    struct function_name room;
    if (!line || !name_from_line(&frame, line, &room))
        frame = unknown_frame(addresses_are_shown);
    sink->add(sink, index, &frame);
}

void symbols_name_printed(const char *printed, struct frame_sink *sink)
{
    AUTO_FREE char *line = text_starts_with(printed, "0x") ? nullptr : format_text("t %s", printed);
    name_or_not(line, true, sink, 0);
}

void symbols_name_kernel(int kallsyms_fd, const u64 *addresses, size_t count,
                         struct frame_sink *sink)
{
    AUTO_FREE struct nearest *nearest = allocate(count * sizeof(*nearest));
    AUTO_FILE *list = fdopen(kallsyms_fd, "r");
    if (!list)
        close_fd(&kallsyms_fd);
    bool shown = list && find_nearest(list, (struct addresses){addresses, count}, nearest);

    const struct nearest *symbol = nullptr;
    for (size_t i = 0; i < count; i++) {
        if (nearest[i].line)
            symbol = &nearest[i];
        bool near = symbol && addresses[i] - symbol->address < FUNCTION_BYTES_MAX;
        AUTO_FREE char *line = near ? duplicate_text(symbol->line) : nullptr;
        name_or_not(line, shown, sink, i);
    }
    for (size_t i = 0; i < count; i++)
        free(nearest[i].line);
}
