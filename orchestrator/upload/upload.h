/* The supervisor's side of an upload. The network is used only by the uploader, a child. */
#pragma once

#include "orchestrator/profile/profile.h"

/* Refuses, with a logged cause and -EINVAL, a URL that no upload could use. */
int upload_check_url(const char *url);

/* Pushes the profile to Pyroscope and waits, for a bounded time, for the outcome. Logs errors. */
int upload_profile(const char *url, const struct profile *profile);
