/* Closing a file on FUSE waits for its server, so the event loop leaves that to a worker. */
#pragma once

/* Empties `*fd`, which may be negative. */
void close_on_worker(int *fd);
