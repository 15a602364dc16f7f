#include "orchestrator/upload/uploader/host.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "native/base/cleanup.h"
#include "native/base/hash.h"
#include "native/base/log.h"
#include "native/base/text.h"
#include "orchestrator/profile/tables.h"

/*
 * Cloned machines share their name and machine id, but not their boot id. Containers share that
 * too, but not their PID namespace.
 */
int host_identify(struct host *ret)
{
    char boot_id[64];
    struct stat pid_namespace;
    AUTO_FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file || !fgets(boot_id, sizeof(boot_id), file) ||
        stat("/proc/self/ns/pid", &pid_namespace) < 0 ||
        gethostname(ret->name, sizeof(ret->name)) < 0)
        return log_error(or_errno(-1), "cannot identify this host: %m; mount all of /proc");

    text_make_printable(ret->name);
    u64 id = XXH3_64bits_withSeed(boot_id, strlen(boot_id), pid_namespace.st_ino);
    id = XXH3_64bits_withSeed(ret->name, strlen(ret->name), id);
    (void)snprintf(ret->id, sizeof(ret->id), "%016" PRIx64, id);
    return 0;
}

const char *host_name_in(const struct profile *profile, const struct host *host)
{
    const char *name = profile_fact(profile, "hostname");
    return name ? name : host->name;
}
