#include "orchestrator/profile/gaps.h"

#include "native/base/text.h"
#include "native/jit_map.h"
#include "orchestrator/profile/tables.h"

const char *gap_cause(enum walk_status status)
{
    switch (status) {
    case WALK_TOO_DEEP:
        return "the stack is over 1,024 frames deep";
    case WALK_NO_RULE:
        return "code has neither unwind tables nor frame pointers; build it with "
               "-fasynchronous-unwind-tables";
    case WALK_UNREADABLE:
        return "part of the stack was paged out, or beyond the copy made of it";
    case WALK_NOT_CODE:
        return "a return address led to no known code; hand-written or generated "
               "code may have wrong unwind tables or none";
    case WALK_BAD_RUNTIME_FRAME:
        return "the runtime was in the middle of changing its frames";
    case WALK_CODE_REPLACED:
        return "a library was unloaded, and other code took its place";
    case WALK_PROCESS_GONE:
        return "the process or its files could not be read; it had ended, or we "
               "lack CAP_SYS_PTRACE";
    case WALK_OVERLOADED:
        return "stackweave fell behind; lower the frequency";
    case WALK_32_BIT:
        return "32-bit programs are not supported";
    case WALK_WAIT_NOT_SAMPLED:
        return "this long wait came amid too many short ones to walk them all; raise the frequency";
    default:
        return "a helper crashed or hung";
    }
}

struct frame gap_truncated(enum walk_status status)
{
    return (struct frame){.name = "[truncated]", .note = gap_cause(status)};
}

struct frame gap_marker(enum marker marker)
{
    if (marker == MARKER_NATIVE_MISSED)
        return (struct frame){
            .name = "[native frames missed]",
            .note = "the native walk ended before it reached the interpreter's frames",
        };
    return (struct frame){
        .name = "[runtime frames missed]",
        .note = "the sample came before the runtime's layout was known, or while it changed frames",
    };
}

struct frame gap_anonymous_code(void)
{
    return (struct frame){
        .kind = FRAME_NATIVE,
        .name = JIT_UNKNOWN_NAME,
        .note =
            "no helper knows the JIT that made this code; have it write a perf map or a jitdump",
    };
}

struct frame gap_unnamed(enum frame_kind kind)
{
    return (struct frame){
        .kind = kind,
        .name = UNKNOWN_NAME,
        .note = kind == FRAME_KERNEL
                    ? "/proc/kallsyms could not be read"
                    : "the function was freed, or its process ended, before it could be named",
    };
}

struct frame gap_unreadable_file(const char *path, char name[FRAME_TEXT_MAX])
{
    (void)snprintf(name, FRAME_TEXT_MAX, "[%s]", text_file_name(path));
    return (struct frame){
        .kind = FRAME_NATIVE,
        .name = name,
        .module = path,
        .note = "the file could not be read: it had gone or been overwritten, or a helper failed",
    };
}
