#include "orchestrator/supervision/file_servers.h"

#include <sys/wait.h>

#include "native/base/clock.h"

#define SERVERS_MAX 64
#define AVOIDED_FOR (60 * SECOND)

static struct server {
    u64 device;
    u64 used_at;
    u64 avoided_until;
    pid_t helper; /* that it stalled, and that may be unable to die */
} servers[SERVERS_MAX];

static bool is_avoided(struct server *server, u64 now)
{
    if (server->helper &&
        waitid(P_PID, (id_t)server->helper, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT) < 0)
        server->helper = 0;
    return server->helper || now < server->avoided_until;
}

bool file_servers_allow(const struct file_identity *file)
{
    if (!file_has_server(file))
        return true;
    u64 now = clock_now();
    struct server *chosen = nullptr;
    for (struct server *each = servers; each < servers + SERVERS_MAX; each++) {
        if (each->device == file->device) {
            chosen = each;
            break;
        }
        if (!is_avoided(each, now) && (!chosen || each->used_at < chosen->used_at))
            chosen = each;
    }
    if (!chosen || is_avoided(chosen, now))
        return false;
    *chosen = (struct server){.device = file->device, .used_at = now};
    return true;
}

bool file_servers_blame(u64 since, pid_t helper)
{
    bool found = false;
    for (struct server *each = servers; each < servers + SERVERS_MAX; each++) {
        if (!each->used_at || each->used_at < since)
            continue;
        each->avoided_until = clock_now() + AVOIDED_FOR;
        each->helper = helper;
        found = true;
    }
    return found;
}
