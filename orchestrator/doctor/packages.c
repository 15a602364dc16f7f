/* Reads dpkg's lists of the host's own files. A container's lists are a target's, and are not read.
 */
#include "orchestrator/doctor/packages.h"

#include <fnmatch.h>
#include <glob.h>

#include "native/base/cleanup.h"
#include "native/base/text.h"
#include "orchestrator/profile/interner.h"

static glob_t lists;
static struct interner owners; /* by path; the value is an index into `lists` */

/* /lib and /usr/lib are one folder, which a list may call by either name. */
static const char *without_usr(const char *path)
{
    return text_starts_with(path, "/usr/") ? path + strlen("/usr") : path;
}

static void read_lists(void)
{
    (void)glob("/var/lib/dpkg/info/*.list", 0, nullptr, &lists);
    AUTO_FREE char *line = nullptr;
    size_t size = 0;
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        AUTO_FILE *list = fopen(lists.gl_pathv[i], "re");
        while (list && getline(&line, &size, list) > 0) {
            const char *path = without_usr(line);
            if (!text_starts_with(path, "/share/") && !text_starts_with(path, "/include/") &&
                !text_starts_with(path, "/src/"))
                interner_add(&owners, path, strcspn(path, "\n"))->value = i;
        }
    }
}

static char *debug_package_for(const char *package)
{
    /* These have one package for all that is built from their source. */
    if (strcmp(package, "libc6") == 0)
        return duplicate_text("libc6-dbg");
    const char *python = text_starts_with(package, "lib") ? package + strlen("lib") : package;
    if (fnmatch("python[23].[0-9]*", python, 0) == 0)
        return format_text("%.*s-dbg", (int)strcspn(python, "-"), python);
    if (fnmatch("openjdk-*-j[dr][ke]*", package, 0) == 0)
        return format_text("%.*s-dbg", (int)(strstr(package, "-j") - package), package);
    return format_text("%s-dbgsym", package);
}

char *debug_package_of(const char *path)
{
    if (lists.gl_pathc == 0)
        read_lists();
    path = without_usr(path);
    const struct interned *owner = interner_find(&owners, path, strlen(path));
    if (!owner)
        return nullptr;
    /* PACKAGE.list or PACKAGE:ARCHITECTURE.list */
    const char *list = text_file_name(lists.gl_pathv[owner->value]);
    AUTO_FREE char *package =
        format_text("%.*s", (int)LESSER(strcspn(list, ":"), strlen(list) - strlen(".list")), list);
    return debug_package_for(package);
}
