/* confined [helper|uploader]: enters that sandbox, if any, and prints what it can still do. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "native/base/cleanup.h"
#include "native/base/sandbox.h"

static void report(const char *ability, int works)
{
    if (works)
        puts(ability);
}

int main(int argc, char **argv)
{
    pid_t self = getpid();
    if (argc > 1 &&
        sandbox_enter(strcmp(argv[1], "helper") ? SANDBOX_UPLOADER : SANDBOX_HELPER) < 0)
        return 1;
    report("read", open("/dev/null", O_RDONLY) >= 0);
    report("write", open("/dev/null", O_WRONLY) >= 0);
    report("network", socket(AF_INET, SOCK_STREAM, 0) >= 0);
    report("signal", kill(self, 0) == 0);
    report("exec", execl("", "", NULL) < 0 && errno == ENOENT);
    report("grow", mmap(NULL, 2UL << 30, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                        -1, 0) != MAP_FAILED);
    return 0;
}
