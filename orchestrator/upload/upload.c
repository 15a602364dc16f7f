#include "orchestrator/upload/upload.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include "native/base/log.h"
#include "native/base/text.h"
#include "orchestrator/profile/pprof.h"
#include "orchestrator/upload/request.h"

static const char *const proxy_variables[] = {
    "http_proxy=", "https_proxy=", "HTTPS_PROXY=", "all_proxy=",
    "ALL_PROXY=",  "no_proxy=",    "NO_PROXY=",
};

static int memory_file(const void *bytes, size_t size)
{
    AUTO_FD int fd = memfd_create("upload", MFD_CLOEXEC);
    if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
        return log_error(or_errno(-1), "cannot hand data to the uploader: %m; free some memory");
    return steal_fd(&fd);
}

static int wait_for_uploader(pid_t pid)
{
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return log_error(-errno, "cannot wait for the uploader: %m");
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        return log_error(-ETIMEDOUT, "the upload did not finish in %d s; check the server's load",
                         UPLOADER_SECONDS_MAX);
    if (WIFSIGNALED(status))
        return log_error(-EIO, "the upload failed: the uploader ended with signal %d",
                         WTERMSIG(status));
    if (WEXITSTATUS(status) == UPLOADER_BAD_URL)
        return -EINVAL;
    return WEXITSTATUS(status) == EXIT_SUCCESS ? 0 : -EIO;
}

/* The URL may hold a password, so it is no argument: anyone can read those. */
static int run_uploader(const char *action, const char *url, const struct buffer *profile)
{
    AUTO_FD int url_fd = memory_file(url, strlen(url) + 1);
    if (url_fd < 0)
        return url_fd;
    AUTO_FD int profile_fd = profile ? memory_file(profile->items, profile->count) : -1;
    if (profile && profile_fd < 0)
        return profile_fd;

    const char *environment[LENGTH(proxy_variables) + 1] = {NULL};
    size_t count = 0;
    for (char **entry = environ; *entry; entry++)
        for (size_t i = 0; i < LENGTH(proxy_variables) && count < LENGTH(proxy_variables); i++)
            if (text_starts_with(*entry, proxy_variables[i]))
                environment[count++] = *entry;

    const char *const arguments[] = {UPLOADER_PROGRAM, action, NULL};
    const int fds[] = {url_fd, profile_fd};
    pid_t pid;
    int r = child_start(arguments, environment, fds, profile ? 2 : 1, &pid);
    return r < 0 ? r : wait_for_uploader(pid);
}

int upload_check_url(const char *url)
{
    return run_uploader(UPLOADER_CHECK, url, NULL);
}

int upload_profile(const char *url, const struct profile *profile)
{
    CLEANUP(buffer_done) struct buffer bytes = {0};
    pprof_encode(profile, PPROF_TIME_ONLY, &bytes);
    return run_uploader(UPLOADER_SEND, url, &bytes);
}
