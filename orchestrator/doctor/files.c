/* Where the names in each of a process's files come from, and how to get those that are lacking. */
#include <fcntl.h>
#include <sys/stat.h>

#include "orchestrator/doctor/checks.h"
#include "orchestrator/doctor/packages.h"
#include "orchestrator/processes/proc.h"
#include "orchestrator/profile/interner.h"
#include "orchestrator/supervision/examine.h"

/* For all of the questions about single files. */
#define DEBUGINFOD_TIME (20 * SECOND)

static const struct {
    const char *key, *title;
} sources[NAME_SOURCE_COUNT] = {
    [NAMES_EXPORTS] = {"exports", "stripped, so only exported functions have names"},
    [NAMES_MINI_DEBUG_INFO] = {"mini-debug-info", "names from MiniDebugInfo"},
    [NAMES_SYMBOL_TABLE] = {"symbol-table", "names from its symbol table"},
    [NAMES_DEBUG_FILE] = {"debug-file", "names from a debug file"},
    [NAMES_DWARF] = {"dwarf", "names and lines from its own DWARF"},
    [NAMES_GO_TABLE] = {"go-table", "names and lines from Go's function table"},
};

static bool is_on_server(const char *debuginfod, const char *build_id)
{
    static struct interner answers;
    static u64 time_spent;
    if (!debuginfod || !*build_id)
        return false;
    u32 known = interner_count(&answers);
    struct interned *answer = interner_add(&answers, build_id, strlen(build_id));
    if (answer->index == known && time_spent < DEBUGINFOD_TIME) {
        u64 start = clock_now();
        answer->value = debuginfod_has(debuginfod, build_id) > 0;
        time_spent += clock_now() - start;
    }
    return answer->value;
}

/* Looks only at paths that the host's own packages list. */
static char *host_package(const struct binary *binary)
{
    AUTO_FREE char *package = debug_package_of(binary->path);
    struct stat ours;
    return package && stat(binary->path, &ours) == 0 && ours.st_ino == binary->identity.inode
               ? STEAL(package)
               : nullptr;
}

static char *fix_for(const char *package, const char *build_id)
{
    if (package)
        return format_text("apt install %s%s", package,
                           strstr(package, "-dbgsym") ? " (from the debug archive)" : "");
    if (!*build_id)
        return duplicate_text("run a build that is not stripped");
    return format_text("install its debug package, set debuginfod, or put its debug file at "
                       "/usr/lib/debug/.build-id/%.2s/%s.debug",
                       build_id, build_id + 2);
}

static json_t *add_binary(json_t *list, const char *path, const struct binary *binary,
                          const char *debuginfod)
{
    struct binary_names names;
    if (!binary || examine_binary(binary, &names) < 0)
        return finding_add(list, HEALTH_WARNING, path,
                           "cannot be read, so its code has no names; run as root, and restart "
                           "the process if the file was overwritten");
    const char *id = names.build_id.hex, *key = sources[names.source].key;
    const char *title = sources[names.source].title;
    AUTO_FREE char *package = nullptr;
    json_t *finding;
    if (names.source != NAMES_EXPORTS) {
        finding = finding_add(list, HEALTH_OK, path, "%s", title);
    } else if (is_on_server(debuginfod, id)) {
        finding = finding_add(list, HEALTH_OK, path, "names from the debuginfod server");
        key = "debuginfod";
    } else {
        package = host_package(binary);
        AUTO_FREE char *fix = fix_for(package, id);
        finding = finding_add(list, HEALTH_WARNING, path, "%s; %s", title, fix);
    }
    finding_set_text(finding, "symbols", key);
    finding_set_text(finding, "build_id", *id ? id : nullptr);
    finding_set_text(finding, "debug_package", package);
    return finding;
}

const struct mapped_file *program_file(const struct process *process)
{
    struct stat program;
    AUTO_FD int link = proc_open(process->identity.pid, "exe", O_PATH);
    if (fstat(link, &program) < 0)
        return nullptr;
    ARRAY_FOREACH(mapping, process->mappings.list)
        if (mapping->file && mapping->file->inode == program.st_ino)
            return mapping->file;
    return nullptr;
}

void check_files(json_t *list, const struct process *process, const char *debuginfod)
{
    CLEANUP(interner_done) struct interner seen = {};
    const struct mapped_file *program = program_file(process);
    ARRAY_FOREACH(mapping, process->mappings.list) {
        const struct mapped_file *file = mapping->file;
        if (!file || file->inode == 0 || (file->binary && !mapping_binary(mapping)) ||
            interner_add(&seen, file->path, strlen(file->path))->value++ > 0 ||
            interner_count(&seen) > CODE_RANGES_MAX)
            continue;
        AUTO_FREE char *path = format_text("%.*s", (int)proc_path_length(file->path), file->path);
        json_t *finding = add_binary(list, path, file->binary, debuginfod);
        bool is_main =
            file == program || (file->binary && file->binary == process_runtime_binary(process));
        (void)json_object_set_new(finding, "main", json_boolean(is_main));
    }
}
