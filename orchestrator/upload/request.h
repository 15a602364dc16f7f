/* What the supervisor hands `stackweave-upload`. Both descriptors are files, to be read whole. */
#pragma once

#include "orchestrator/supervision/child.h"

#define UPLOADER_PROGRAM "stackweave-upload"
/* The one argument: only check the URL, or send the profile to it. */
#define UPLOADER_CHECK "check"
#define UPLOADER_SEND "send"

#define UPLOADER_URL_FD CHILD_FIRST_FD           /* with its final NUL */
#define UPLOADER_PROFILE_FD (CHILD_FIRST_FD + 1) /* as pprof_encode() writes it */

/* The uploader ends itself with SIGALRM after this long. */
#define UPLOADER_SECONDS_MAX 180
/* Its exit status for a URL that cannot be used. It logs its own errors. */
#define UPLOADER_BAD_URL 2
