/* stackweave-upload: the only process that uses the network. request.h says how it is run. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "native/base/log.h"
#include "native/base/privileges.h"
#include "orchestrator/profile/pprof.h"
#include "orchestrator/upload/http.h"
#include "orchestrator/upload/request.h"

/* The mapping lasts as long as the process. */
static const void *map_file(int fd, size_t *ret_size)
{
    struct stat file;
    if (fstat(fd, &file) < 0)
        return NULL;
    *ret_size = (size_t)file.st_size;
    const void *bytes = mmap(NULL, *ret_size, PROT_READ, MAP_PRIVATE, fd, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

static int send_profile(struct http *http, const struct backend *backend)
{
    size_t size;
    const u8 *bytes = map_file(UPLOADER_PROFILE_FD, &size);
    AUTO(profile) *profile = NULL;
    int r = bytes ? pprof_decode(bytes, size, &profile) : -EBADF;
    if (r < 0)
        return log_error(r, "the uploader cannot read the profile: %m; reinstall stackweave");

    struct host host;
    r = host_identify(&host);
    return r < 0 ? r : backend->send(http, profile, &host);
}

int main(int argc, char **argv)
{
    if (privileges_drop() < 0)
        return EXIT_FAILURE;
    (void)signal(SIGALRM, SIG_DFL);
    (void)alarm(UPLOADER_SECONDS_MAX);

    size_t size;
    const char *url = argc == 2 ? map_file(UPLOADER_URL_FD, &size) : NULL;
    if (!url || url[size - 1] != '\0') {
        log_failure(-EINVAL, UPLOADER_PROGRAM " is started by stackweave; run `stackweave record "
                                              "--upload URL`");
        return EXIT_FAILURE;
    }

    const struct backend *backend = &pyroscope_backend;
    AUTO(http) *http = NULL;
    if (http_open(url, backend, &http) < 0)
        return UPLOADER_BAD_URL;
    if (strcmp(argv[1], UPLOADER_SEND) == 0 && send_profile(http, backend) < 0)
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
