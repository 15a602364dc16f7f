#include "orchestrator/agent/reload.h"

#include "native/base/clock.h"
#include "orchestrator/config/file.h"

#define SETTLING_TIME (900 * MILLISECOND)

static bool are_equal(const struct config_text *a, const struct config_text *b)
{
    return a->result == b->result && a->bytes.count == b->bytes.count &&
           (a->bytes.count == 0 || memcmp(a->bytes.items, b->bytes.items, a->bytes.count) == 0);
}

static void copy(struct config_text *to, const struct config_text *from)
{
    to->result = from->result;
    to->bytes.count = 0;
    buffer_append(&to->bytes, from->bytes.items, from->bytes.count);
}

static void read_file(struct job *job)
{
    struct reload *reload = CONTAINER_OF(job, struct reload, job);
    reload->latest.bytes.count = 0;
    reload->latest.result = config_file_read(reload->path, &reload->latest.bytes);
}

static void on_read(struct job *job)
{
    struct reload *reload = CONTAINER_OF(job, struct reload, job);
    reload->busy = false;
    u64 now = clock_now();
    if (!are_equal(&reload->latest, &reload->previous))
        reload->changed_at = now;
    if (reload->forced || (!are_equal(&reload->latest, &reload->reported) &&
                           now - reload->changed_at > SETTLING_TIME)) {
        copy(&reload->reported, &reload->latest);
        reload->on_change(reload, &reload->reported);
    }
    copy(&reload->previous, &reload->latest);
    if (reload->wanted)
        reload_poll(reload);
}

void reload_init(struct reload *reload, const struct buffer *first)
{
    reload->job = (struct job){.run = read_file, .done = on_read};
    copy(&reload->reported, &(struct config_text){.bytes = *first});
    copy(&reload->previous, &reload->reported);
}

void reload_poll(struct reload *reload)
{
    if (reload->busy)
        return;
    reload->busy = true;
    reload->forced = reload->wanted;
    reload->wanted = false;
    workers_submit(&reload->job);
}

void reload_now(struct reload *reload)
{
    reload->wanted = true;
    reload_poll(reload);
}

bool reload_has_seen_change(const struct reload *reload)
{
    return !are_equal(&reload->previous, &reload->reported);
}
