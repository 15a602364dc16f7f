#include "runtimes/helper/modules.h"

#include <sys/stat.h>

#include "native/base/clock.h"
#include "native/base/hash.h"
#include "runtimes/runtime.h"

struct open_module {
    u32 id;
    struct module *module;
    struct open_module *prev, *next;
};

static struct open_module *by_use;

static int ask(enum message_type question, const struct buffer *body, struct message *ret)
{
    int r = channel_send(&HELPER_CHANNEL, question, 0, body, -1);
    if (r == 0)
        r = channel_receive(&HELPER_CHANNEL, ret);
    if (r < 0)
        _exit(EXIT_FAILURE); /* the supervisor has gone */
    return ret->result == 0 && ret->fd < 0 ? -EMFILE : ret->result;
}

int modules_open(u32 id, struct module **ret)
{
    CLEANUP(buffer_done) struct buffer question = {};
    CLEANUP(message_done) struct message answer = {.fd = -1};
    PART_PUT(&question, id);
    int r = ask(QUESTION_MODULE, &question, &answer);
    if (r < 0)
        return r;

    struct file_version version;
    PART_TAKE(&answer, version);
    const char *path = part_take_text(&answer);
    struct stat status;
    if (!path || fstat(answer.fd, &status) < 0)
        return -EIO;
    if (status.st_size != version.size || (s64)clock_time_of(status.st_mtim) != version.modified)
        return -ESTALE;
    return module_open(steal_fd(&answer.fd), path, ret);
}

int modules_open_debug_file(u32 id, enum file_root root, const char *path)
{
    CLEANUP(buffer_done) struct buffer question = {};
    CLEANUP(message_done) struct message answer = {.fd = -1};
    u32 root_number = root;
    PART_PUT(&question, id);
    PART_PUT(&question, root_number);
    part_put_text(&question, path);
    int r = ask(QUESTION_DEBUG_FILE, &question, &answer);
    return r < 0 ? r : steal_fd(&answer.fd);
}

int modules_get(u32 id, struct module **ret)
{
    struct open_module *open;
    DL_SEARCH_SCALAR(by_use, open, id, id);
    if (open) {
        DL_DELETE(by_use, open);
    } else {
        struct module *module;
        int r = modules_open(id, &module);
        if (r < 0)
            return r;
        open = NEW(struct open_module);
        open->id = id;
        open->module = module;
    }
    DL_PREPEND(by_use, open);
    *ret = open->module;
    return 0;
}

void modules_trim(size_t kept)
{
    size_t count = 0;
    struct open_module *open, *next;
    DL_FOREACH_SAFE(by_use, open, next) {
        if (++count <= kept)
            continue;
        DL_DELETE(by_use, open);
        module_free(open->module);
        free(open);
    }
}

bool modules_are_open(void)
{
    return by_use != nullptr;
}

int target_module(const struct code_range *range, struct loaded_module *ret)
{
    if (!code_range_has_rules(range))
        return -ENOENT;
    struct loaded_module loaded;
    int r = modules_get(range->module, &loaded.module);
    if (r == 0)
        r = module_load_bias(loaded.module, range->start, range->file_offset, &loaded.bias);
    if (r == 0)
        *ret = loaded;
    return r;
}
