#include "orchestrator/gprofiler/files.h"

#include <limits.h>
#include <sys/stat.h>

#include "native/base/clock.h"
#include "native/base/log.h"
#include "native/base/text.h"
#include "orchestrator/outputs/formats.h"
#include "orchestrator/outputs/output.h"
#include "orchestrator/profile/tables.h"

#define STEM "profile_"

static struct files_settings files;

static void write_col(const struct profile *profile, FILE *stream)
{
    struct col_options options = files.col;
    options.host_name = profile_fact(profile, "hostname");
    col_write(profile, &options, stream);
}

int files_open(const struct files_settings *settings)
{
    files = *settings;
    /* As `mkdir -p` would. A failure shows in the check. */
    AUTO_FREE char *path = format_text("%s/" STEM ".col", files.folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        (void)mkdir(path, 0755);
    }
    AUTO(output) *output = nullptr;
    return output_open_as(path, write_col, &output);
}

static int move_link(const char *link, const char *name)
{
    AUTO_FREE char *path = format_text("%s/%s", files.folder, link);
    AUTO_FREE char *draft = format_text("%s/.%s.tmp", files.folder, link);
    char old[NAME_MAX + 1] = "";
    UNUSED ssize_t length = readlink(path, old, sizeof(old) - 1);
    (void)unlink(draft);
    if (symlink(name, draft) < 0 || rename(draft, path) < 0)
        return log_error(or_errno(-1), "cannot make the link %s: %m; check the folder's disk",
                         path);

    /* Whoever can write to the folder may have aimed the link elsewhere. */
    AUTO_FREE char *old_path = format_text("%s/%s", files.folder, old);
    if (files.rotating && text_starts_with(old, STEM) && !strchr(old, '/') &&
        strcmp(old, name) != 0)
        (void)unlink(old_path);
    return 0;
}

static int write_one(const struct profile *profile, u64 end, const char *ending, const char *link,
                     profile_writer *write)
{
    AUTO_FREE char *path =
        format_text("%s/" STEM "%s%s", files.folder, col_time_of(end).text, ending);
    AUTO(output) *output = nullptr;
    int r = output_open_as(path, write, &output);
    if (r == 0)
        r = output_write(output, profile);
    return r < 0 ? r : move_link(link, text_file_name(path));
}

int files_write(const struct profile *profile)
{
    /* The last cycle may end in the same second as the one before it. */
    static u64 last_end;
    u64 end = profile->times.start + profile->times.duration;
    last_end = end / SECOND == last_end / SECOND ? end + SECOND : end;
    int r = write_one(profile, last_end, ".col", "last_profile.col", write_col);
    if (r == 0 && files.page)
        r = write_one(profile, last_end, ".html", "last_flamegraph.html", page_write);
    return r;
}
