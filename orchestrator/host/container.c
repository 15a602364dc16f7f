/* Reads the state files of Docker, containerd, CRI-O and Podman, and the kubelet's log links. */
#include "orchestrator/host/container.h"

#include <glob.h>
#include <jansson.h>
#include <pthread.h>

#include "native/base/clock.h"
#include "native/base/memory.h"
#include "native/base/text.h"
#include "orchestrator/processes/safe_open.h"
#include "orchestrator/supervision/worker.h"

#define STATE_BYTES_MAX (16 * MIB)
/* Any user can write such a file, and its parsed form can be fifty times as large. */
#define USERS_STATE_BYTES_MAX (256 * KIB)
#define CONTAINERS_KEPT 512
/* A container's files may be written a moment after its first process starts. */
#define LOOK_AGAIN_AFTER (5 * SECOND)

static const struct {
    const char *label;
    enum workload_fact fact;
} labels[] = {
    {"io.kubernetes.container.name", FACT_CONTAINER},
    {"io.kubernetes.cri.container-name", FACT_CONTAINER},
    {"nerdctl/name", FACT_CONTAINER},
    {"io.kubernetes.pod.name", FACT_POD},
    {"io.kubernetes.cri.sandbox-name", FACT_POD},
    {"io.kubernetes.pod.namespace", FACT_NAMESPACE},
    {"io.kubernetes.cri.sandbox-namespace", FACT_NAMESPACE},
    {"io.kubernetes.cri.image-name", FACT_IMAGE},
    {"io.kubernetes.cri-o.ImageName", FACT_IMAGE},
    {CHOICE_LABEL, FACT_OWN_CHOICE},
    {"annotation." CHOICE_LABEL, FACT_OWN_CHOICE},
};

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void take_labels(struct workload *found, const json_t *object)
{
    for (size_t i = 0; i < LENGTH(labels); i++)
        workload_set(found, labels[i].fact, text_at(object, labels[i].label));
}

/* Runtimes keep some JSON as a string within JSON. */
static json_t *nested_at(const json_t *object, const char *key)
{
    const char *text = text_at(object, key);
    return text ? json_loads(text, 0, nullptr) : nullptr;
}

static json_t *load(const char *path)
{
    CLEANUP(buffer_done) struct buffer text = {};
    AUTO_FD int fd = safe_open(path);
    if (fd < 0 || buffer_read(&text, fd,
                              strstr(path, "/home/") ? USERS_STATE_BYTES_MAX : STATE_BYTES_MAX) < 0)
        return nullptr;
    return json_loadb((const char *)text.items, text.count, 0, nullptr);
}

static void read_docker(struct workload *found, const char *path)
{
    json_auto_t *state = load(path);
    const json_t *config = json_object_get(state, "Config");
    const char *name = text_at(state, "Name");
    take_labels(found, json_object_get(config, "Labels"));
    workload_set(found, FACT_CONTAINER, name ? text_file_name(name) : nullptr);
    workload_set(found, FACT_IMAGE, text_at(config, "Image"));
}

static void read_oci_spec(struct workload *found, const char *path)
{
    json_auto_t *spec = load(path);
    const json_t *annotations = json_object_get(spec, "annotations");
    json_auto_t *of_pod = nested_at(annotations, "io.kubernetes.cri-o.Annotations");
    take_labels(found, annotations);
    take_labels(found, of_pod);
}

static void read_podman_list(struct workload *found, const char *path)
{
    json_auto_t *list = load(path);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *container = json_array_get(list, i);
        const char *id = text_at(container, "id");
        if (!id || strcmp(id, found->facts[FACT_CONTAINER_ID]) != 0)
            continue;
        json_auto_t *metadata = nested_at(container, "metadata");
        workload_set(found, FACT_CONTAINER,
                     json_string_value(json_array_get(json_object_get(container, "names"), 0)));
        workload_set(found, FACT_IMAGE, text_at(metadata, "image-name"));
    }
}

static void read_log_link(struct workload *found, const char *path)
{
    /* POD_NAMESPACE_CONTAINER-ID.log */
    AUTO_FREE char *name = duplicate_text(text_file_name(path));
    char *rest = name;
    *strrchr(name, '-') = '\0';
    workload_set(found, FACT_POD, strsep(&rest, "_"));
    workload_set(found, FACT_NAMESPACE, strsep(&rest, "_"));
    workload_set(found, FACT_CONTAINER, rest);
}

/* Each pattern is `before`, and then the id and `after` unless that is NULL. */
static const struct {
    const char *before;
    const char *after;
    void (*read)(struct workload *found, const char *path);
} sources[] = {
    {"/var/lib/docker/containers/", "/config.v2.json", read_docker},
    {"/run/{,k3s/}containerd/io.containerd.runtime.v2.task/*/", "/config.json", read_oci_spec},
    {"/{run,var/lib}/containers/storage/*-containers/", "/userdata/config.json", read_oci_spec},
    {"/var/log/containers/*_*_*-", ".log", read_log_link},
    {"/var/lib/containers/storage/*-containers/{,volatile-}containers.json", nullptr,
     read_podman_list},
    /* Any user can write these, so they come last. */
    {"/home/*/.local/share/containers/storage/{overlay,vfs,btrfs}-containers/"
     "{,volatile-}containers.json",
     nullptr, read_podman_list},
};

static void look_up(struct workload *found)
{
    /* In a container that shares the host's PIDs, this is the host's root. */
    const char *root = access("/proc/1/root/", X_OK) == 0 ? "/proc/1/root" : "";
    for (size_t i = 0; i < LENGTH(sources) && !found->facts[FACT_CONTAINER]; i++) {
        /* Some are in users' homes, where anything may be mounted. */
        if (worker_enter(PLACE_FOLDER, (u64)&sources[i]) < 0)
            continue;
        const char *after = sources[i].after;
        AUTO_FREE char *pattern =
            format_text("%s%s%s%s", root, sources[i].before,
                        after ? found->facts[FACT_CONTAINER_ID] : "", after ? after : "");
        CLEANUP(globfree) glob_t paths = {};
        (void)glob(pattern, GLOB_BRACE | GLOB_NOSORT, nullptr, &paths);
        for (size_t j = 0; j < paths.gl_pathc; j++)
            sources[i].read(found, paths.gl_pathv[j]);
    }
}

static struct {
    pthread_mutex_t lock;
    struct kept_container {
        struct workload *facts;
        u64 read_at;
    } kept[CONTAINERS_KEPT];
    size_t next;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void copy_facts(struct workload *to, const struct workload *from)
{
    for (enum workload_fact fact = 0; fact < FACT_COUNT; fact++)
        workload_set(to, fact, from->facts[fact]);
}

static bool copy_from_cache(struct workload *workload, u64 now)
{
    bool found = false;
    (void)pthread_mutex_lock(&cache.lock);
    for (const struct kept_container *each = cache.kept;
         !found && each < cache.kept + CONTAINERS_KEPT && each->facts; each++) {
        char *const *facts = each->facts->facts;
        found = strcmp(facts[FACT_CONTAINER_ID], workload->facts[FACT_CONTAINER_ID]) == 0 &&
                (facts[FACT_CONTAINER] || now < each->read_at + LOOK_AGAIN_AFTER);
        if (found)
            copy_facts(workload, each->facts);
    }
    (void)pthread_mutex_unlock(&cache.lock);
    return found;
}

void container_describe(struct workload *workload)
{
    u64 now = clock_now();
    if (copy_from_cache(workload, now))
        return;
    struct workload *found = NEW(struct workload);
    found->references = 1;
    workload_set(found, FACT_CONTAINER_ID, workload->facts[FACT_CONTAINER_ID]);
    look_up(found);
    copy_facts(workload, found);

    (void)pthread_mutex_lock(&cache.lock);
    struct kept_container *oldest = &cache.kept[cache.next++ % CONTAINERS_KEPT];
    workload_release(oldest->facts);
    *oldest = (struct kept_container){found, now};
    (void)pthread_mutex_unlock(&cache.lock);
}
