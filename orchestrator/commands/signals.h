/* The signals that end or steer a command: SIGINT, SIGTERM, SIGHUP and SIGCHLD. */
#pragma once

#include <sys/signalfd.h>

#include "orchestrator/supervision/loop.h"

/* Opens `watch->fd`. Must come before any thread is started. Logs its errors. */
int signals_watch(struct watch *watch);
bool signals_take(const struct watch *watch, struct signalfd_siginfo *ret);

/* Drops those that are pending, and lets later ones end us. */
void signals_release(void);
