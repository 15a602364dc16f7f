/* Confines a child that has given up its privileges: a seccomp filter, and a limit on its heap. */
#pragma once

enum sandbox {
    SANDBOX_HELPER,   /* only the descriptors that it is given */
    SANDBOX_UPLOADER, /* also the network, threads, and reading public files */
};

/* Logs its errors. */
int sandbox_enter(enum sandbox sandbox);
