#pragma once

#include "orchestrator/host/workload.h"

#define CONTAINER_ID_LENGTH 64
/* A container's label or a pod's annotation, by which it opts in or out. */
#define CHOICE_LABEL "stackweave.profile"

/* Adds what the container runtimes' state files say of the workload's container id. May block. */
void container_describe(struct workload *workload);
