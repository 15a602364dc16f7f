/* Who a process is: its program, unit and container. Reading these may block. */
#pragma once

#include "native/base/cleanup.h"
#include "native/base/types.h"

/* Longer facts are cut. */
#define FACT_BYTES_MAX 255

enum workload_fact {
    FACT_EXECUTABLE,  /* its path */
    FACT_APPLICATION, /* the jar, script or module that an interpreter runs */
    FACT_UNIT,
    FACT_CONTAINER,
    FACT_CONTAINER_ID,
    FACT_IMAGE,
    FACT_POD,
    FACT_NAMESPACE,
    FACT_OWN_SERVICE, /* OTEL_SERVICE_NAME */
    FACT_OWN_CHOICE,  /* STACKWEAVE_PROFILE, or the container's label */
    FACT_COUNT,
};

/* Never changed once it has been read, so that children can share it. */
struct workload {
    u32 references;
    char *facts[FACT_COUNT]; /* NULL where not known */
};

/* NULL if the process has gone. */
struct workload *workload_read(u32 pid);
struct workload *workload_hold(struct workload *workload);
void workload_release(struct workload *workload);

/* Servers overwrite their environment to change their title, so what it once said still counts. */
void workload_keep_own_words(struct workload *workload, const struct workload *former);
/* For a program that had gone before it could be read: what it has from the one that started it. */
struct workload *workload_after_exec(const struct workload *former, const char *executable);

/* Sets a fact that is not set yet, unless `text` is NULL or empty. */
void workload_set(struct workload *workload, enum workload_fact fact, const char *text);

/* Takes the unit and the container's id from the text of /proc/PID/cgroup, which it changes. */
void workload_parse_cgroups(struct workload *workload, char *text);

/* Less any instance, which may be an account's name or a client's address. The caller frees it. */
char *workload_unit(const struct workload *workload);

/* The best name that the facts give, or NULL. The caller frees it. */
char *workload_service(const struct workload *workload);
