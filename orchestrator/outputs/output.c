/*
 * The folder is held open from the check to the write. The profile goes to a new file of a random
 * name there, which is then renamed: that follows no link, and shows no half-written file.
 */
#include "orchestrator/outputs/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>

#include "native/base/log.h"
#include "native/base/memory.h"
#include "native/base/text.h"
#include "orchestrator/outputs/formats.h"

#define DEFAULT_STEM "stackweave"
#define DEFAULT_ENDING ".html"
#define DEFAULT_NAMES_MAX 100000
#define WRITE_BUFFER_SIZE (64 * KIB)

static const struct format {
    const char *ending;
    profile_writer *write;
} formats[] = {
    {".html", page_write},
    {".pb.gz", pprof_write},
    {".folded", folded_write},
};

struct output {
    profile_writer *write;
    char *path;
    char *draft; /* the name of a file that has to be removed, or NULL */
    int folder;
    bool default_name;
};

static profile_writer *writer_of(const char *path)
{
    for (size_t i = 0; i < LENGTH(formats); i++)
        if (text_ends_with(path, formats[i].ending))
            return formats[i].write;
    return nullptr;
}

static int create(const struct output *output, const char *name)
{
    return or_errno(openat(output->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
}

static int create_draft(struct output *output)
{
    AUTO_FREE char *name = format_text(".stackweave-%08" PRIx32 ".tmp", arc4random());
    int fd = create(output, name);
    if (fd >= 0)
        output->draft = STEAL(name);
    return fd;
}

static void remove_draft(struct output *output)
{
    if (output->draft)
        (void)unlinkat(output->folder, output->draft, 0);
    free(STEAL(output->draft));
}

static int check_folder(struct output *output)
{
    AUTO_FREE char *copy = duplicate_text(output->path);
    const char *folder = dirname(copy);
    output->folder = or_errno(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (output->folder == -ENOENT)
        return log_error(-ENOENT, "cannot write %s: the folder %s does not exist; create it first",
                         output->path, folder);

    AUTO_FD int probe = output->folder < 0 ? output->folder : create_draft(output);
    remove_draft(output);
    if (probe < 0) {
        log_failure(probe, "cannot write %s: %m; give -o a file in a writable folder",
                    output->path);
        return -EACCES;
    }
    return 0;
}

/* Why a rename must not, or could not, replace this file; NULL if it may. */
static const char *obstacle(const struct statx *file)
{
    if (S_ISDIR(file->stx_mode))
        return "a folder";
    if (S_ISLNK(file->stx_mode))
        return "a symbolic link";
    if (!S_ISREG(file->stx_mode))
        return "not a regular file";
    if (file->stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return "a mount point";
    if (file->stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND))
        return "protected from change";
    return nullptr;
}

static int check_name(const char *path)
{
    struct statx file;
    int r = or_errno(statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &file));
    if (r == -ENAMETOOLONG)
        return log_error(r, "cannot write %s: %m; give -o a shorter name", path);
    if (r == 0 && obstacle(&file))
        return log_error(-EEXIST, "cannot write %s: it is %s; give -o the name of a file", path,
                         obstacle(&file));
    return 0;
}

int output_open_as(const char *path, profile_writer *write, struct output **ret)
{
    int r = path ? check_name(path) : 0;
    if (r < 0)
        return r;

    AUTO(output) *output = NEW(struct output);
    output->folder = -1;
    output->default_name = !path;
    output->path = duplicate_text(path ? path : DEFAULT_STEM DEFAULT_ENDING);
    output->write = write ? write : writer_of(output->path);
    if (!output->write)
        return log_error(-EINVAL,
                         "cannot tell the format of %s; end the name with .html, .pb.gz "
                         "or .folded",
                         output->path);
    r = check_folder(output);
    if (r < 0)
        return r;
    *ret = STEAL(output);
    return 0;
}

int output_open(const char *path, struct output **ret)
{
    return output_open_as(path, nullptr, ret);
}

void output_free(struct output *output)
{
    if (!output)
        return;
    close_fd(&output->folder);
    free(output->path);
    free(output);
}

static bool read_id(const char *variable, u32 *ret)
{
    const char *text = getenv(variable);
    if (!text)
        return false;
    char *end;
    u64 id = strtoull(text, &end, 10);
    *ret = (u32)id;
    return end != text && *end == '\0' && id < UINT32_MAX;
}

static void give_to_invoking_user(const struct output *output, int fd)
{
    u32 user;
    u32 group;
    if (geteuid() == 0 && read_id("SUDO_UID", &user) && read_id("SUDO_GID", &group) &&
        fchown(fd, user, group) < 0)
        log_failure(-errno, "cannot give %s to user %" PRIu32 ": %m; read it as root", output->path,
                    user);
}

static int write_draft(struct output *output, const struct profile *profile)
{
    AUTO_FD int fd = create_draft(output);
    if (fd < 0)
        return fd;
    give_to_invoking_user(output, fd);
    FILE *stream = fdopen(fd, "w");
    if (!stream)
        return or_errno(-1);
    (void)steal_fd(&fd);

    AUTO_FREE char *buffer = allocate(WRITE_BUFFER_SIZE);
    (void)setvbuf(stream, buffer, _IOFBF, WRITE_BUFFER_SIZE);
    output->write(profile, stream);
    int written = or_errno(ferror(stream) ? -1 : 0);
    int closed = or_errno(fclose(stream));
    return written < 0 ? written : closed;
}

/* Takes the first free default name with an empty file, so that no other run can. */
static int claim_default_name(struct output *output)
{
    for (int number = 2; number <= DEFAULT_NAMES_MAX; number++) {
        AUTO_FD int fd = create(output, output->path);
        if (fd != -EEXIST)
            return LESSER(fd, 0);
        free(output->path);
        output->path = format_text(DEFAULT_STEM "-%d" DEFAULT_ENDING, number);
    }
    return -EEXIST;
}

int output_write(struct output *output, const struct profile *profile)
{
    int r = write_draft(output, profile);
    if (r == 0 && output->default_name)
        r = claim_default_name(output);
    if (r == 0)
        r = or_errno(
            renameat(output->folder, output->draft, output->folder, text_file_name(output->path)));
    if (r < 0) {
        remove_draft(output);
        return log_error(r, "cannot write %s: %m; make room there, or give -o another place",
                         output->path);
    }
    free(STEAL(output->draft));
    return 0;
}

const char *output_path(const struct output *output)
{
    return output->path;
}
