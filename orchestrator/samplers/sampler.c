/* Chooses a sampler by trying each in turn, the best first. */
#include "orchestrator/samplers/sampler.h"

#include <sys/stat.h>

#include "native/base/log.h"

/* PROC_PID_INIT_INO */
#define HOST_NAMESPACE_INODE 0xeffffffcU

const struct sampler_kind *const sampler_kinds[] = {&bpf_sampler, &perf_sampler, &ptrace_sampler,
                                                    nullptr};

static int open_kind(const struct sampler_kind *kind, const struct sampling *sampling,
                     struct sampler_listener *listener, struct sampler **ret)
{
    if (sampling->off_cpu && kind != &bpf_sampler)
        return log_error(-ENOTSUP,
                         "the %s sampler cannot see waits; --off-cpu needs the bpf sampler",
                         kind->name);
    return kind->open(sampling, listener, ret);
}

static int open_quietly(const struct sampler_kind *kind, const struct sampling *sampling,
                        struct sampler_listener *listener, struct sampler **ret, char **ret_why)
{
    log_catch_errors();
    int r = open_kind(kind, sampling, listener, ret);
    AUTO_FREE char *why = log_caught_error();
    if (r < 0)
        *ret_why = why ? STEAL(why) : duplicate_text(strerror(-r));
    return r;
}

int sampler_probe(const struct sampler_kind *kind, const struct sampling *sampling, char **ret_text)
{
    struct sampler *sampler;
    int r = open_quietly(kind, sampling, &(struct sampler_listener){}, &sampler, ret_text);
    if (r < 0)
        return r;
    *ret_text = duplicate_text(sampler->lacks ? sampler->lacks : "");
    kind->free(sampler);
    return 0;
}

int sampler_add_cpu(void *context, int cpu)
{
    struct sampler *sampler = context;
    if (!sampler->kind->add_cpu)
        return 0;
    return sampler->kind->add_cpu(sampler, cpu) ?: process_events_add_cpu(sampler->events, cpu);
}

bool sampler_suits(const struct sampler_kind *kind, const struct selection *selection)
{
    struct stat namespace;
    return !kind->stops_threads || selection->kind != SELECT_ALL ||
           (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != HOST_NAMESPACE_INODE);
}

static int open_best(const struct sampling *sampling, struct sampler_listener *listener,
                     struct sampler **ret)
{
    char *whys[LENGTH(sampler_kinds)] = {};
    int r = -ENOTSUP;
    for (size_t i = 0; r < 0 && sampler_kinds[i]; i++)
        if (sampler_suits(sampler_kinds[i], sampling->selection))
            r = open_quietly(sampler_kinds[i], sampling, listener, ret, &whys[i]);
        else
            whys[i] = format_text("the %s sampler stops threads, so it takes a whole host only if "
                                  "told to; give -p, --cgroup or a command",
                                  sampler_kinds[i]->name);
    for (size_t i = 0; whys[i]; i++) {
        log_message(r < 0 ? LOG_LEVEL_ERROR : LOG_LEVEL_DEBUG, "%s", whys[i]);
        free(whys[i]);
    }
    if (r == 0 && (*ret)->lacks)
        log_info("using the %s sampler, as no better one works here (-v says why): %s",
                 (*ret)->kind->name, (*ret)->lacks);
    else if (r == 0)
        log_debug("using the %s sampler", (*ret)->kind->name);
    return r;
}

int sampler_open(const struct sampling *sampling, struct sampler_listener *listener,
                 struct sampler **ret)
{
    const char *name = sampling->sampler;
    for (size_t i = 0; name && sampler_kinds[i]; i++)
        if (strcasecmp(name, sampler_kinds[i]->name) == 0)
            return open_kind(sampler_kinds[i], sampling, listener, ret);
    /* Waits leave no choice. */
    return sampling->off_cpu ? open_kind(&bpf_sampler, sampling, listener, ret)
                             : open_best(sampling, listener, ret);
}
