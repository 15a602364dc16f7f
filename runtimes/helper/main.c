/* stackweave-helper RUNTIME: serves the supervisor's requests until it hangs up. */
#include <poll.h>
#include <sys/prctl.h>

#include "native/base/clock.h"
#include "native/base/log.h"
#include "native/base/privileges.h"
#include "native/base/sandbox.h"
#include "runtimes/helper/modules.h"
#include "runtimes/helper/requests.h"

static const struct {
    int (*handle)(struct request_context *context);
    bool has_target;
} handlers[] = {
    [REQUEST_INSPECT] = {handle_inspect, false},
    [REQUEST_ATTACH] = {handle_attach, true},
    [REQUEST_WALK] = {handle_walk, true},
    [REQUEST_WHOLE_WALK] = {handle_whole_walk, true},
    [REQUEST_NAME_RUNTIME] = {handle_name_runtime, true},
    [REQUEST_NAME_NATIVE] = {handle_name_native, false},
    [REQUEST_NAME_KERNEL] = {handle_name_kernel, false},
    [REQUEST_NAME_GENERATED] = {handle_name_generated, false},
    [REQUEST_NAME_SOURCE] = {handle_name_source, false},
    [REQUEST_CHECK_DEBUG_FILE] = {handle_check_debug_file, false},
};

static void take_target(struct message *request, struct target *ret)
{
    static u64 layout[WALK_LAYOUT_BYTES / WORD_BYTES];
    size_t size;
    const void *given = part_take(request, 1, &size);
    memset(layout, 0, sizeof(layout));
    if (size > 0)
        memcpy(layout, given, LESSER(size, sizeof(layout)));
    ret->layout = layout;
    ret->ranges = part_take(request, sizeof(*ret->ranges), &ret->range_count);
    ret->memory.copies = part_take(request, 1, &ret->memory.copies_size);
    ret->memory.fd = request->fd;
}

static int serve_one(enum runtime_id id)
{
    CLEANUP(message_done) struct message request = {.fd = -1};
    CLEANUP(buffer_done) struct buffer reply = {};
    int r = channel_receive(&HELPER_CHANNEL, &request);
    if (r < 0)
        return r;
    if (request.type >= LENGTH(handlers))
        return -EBADMSG;

    static struct user_walk walk;
    struct request_context context = {
        .walk = &walk,
        .runtime_id = id,
        .runtime = runtimes[id],
        .request = &request,
        .reply = &reply,
    };
    if (handlers[request.type].has_target)
        take_target(&request, &context.target);
    user_walk_begin(&walk, &context.target.memory, context.target.layout);
    r = request.malformed ? -EBADMSG : handlers[request.type].handle(&context);
    r = channel_send(&HELPER_CHANNEL, MESSAGE_RESULT, r, &reply, -1);
    modules_trim(MODULES_KEPT);
    return r;
}

/* What was read of a large binary would count as our memory for as long as it stays mapped. */
static void await_request(void)
{
    static u64 unmap_at;
    if (!modules_are_open())
        return;
    u64 now = clock_now();
    unmap_at = unmap_at ?: now + HELPER_MAPS_FOR;
    struct pollfd socket = {HELPER_CHANNEL.socket, POLLIN, 0};
    if (now < unmap_at && poll(&socket, 1, (int)((unmap_at - now) / MILLISECOND)) != 0)
        return;
    unmap_at = 0;
    modules_trim(0);
    memory_trim();
}

int main(int argc, char **argv)
{
    if (privileges_drop() < 0)
        return EXIT_FAILURE;

    enum runtime_id id = RUNTIME_native;
    while (id < RUNTIME_COUNT && (argc != 2 || strcmp(argv[1], runtime_facts[id].folder) != 0))
        id++;
    if (id == RUNTIME_COUNT) {
        log_info("this program is started by stackweave itself; see `stackweave --help`");
        return 2;
    }
    AUTO_FREE char *name = format_text("weave-%s", argv[1]);
    (void)prctl(PR_SET_NAME, name);
    if (sandbox_enter(SANDBOX_HELPER) < 0)
        return EXIT_FAILURE;

    int r;
    while ((r = serve_one(id)) == 0)
        await_request();
    return r == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE;
}
