/* Linked into a runtime's helper, writes what that reads to `recording` in the current folder. */
#include <fcntl.h>

#include "orchestrator/profile/interner.h"
#include "runtimes/helper/modules.h"
#include "runtimes/helper/requests.h"
#include "tests/fuzz/recording.h"

int __real_handle_attach(struct request_context *context);
int __real_handle_whole_walk(struct request_context *context);
ssize_t __real_pread(int fd, void *into, size_t size, off_t offset);
int __wrap_handle_attach(struct request_context *context);
int __wrap_handle_whole_walk(struct request_context *context);
ssize_t __wrap_pread(int fd, void *into, size_t size, off_t offset);

static int output;
static int target_memory = -1;
static bool is_attached;
static struct buffer entries;

/* Before the sandbox. */
__attribute__((constructor)) static void open_output(void)
{
    output = open("recording", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
}

static void begin_entry(enum recorded_kind kind, u32 runtime, u64 number)
{
    struct recorded entry = {kind, runtime, number};
    PART_PUT(&entries, entry);
}

static void note_page(u64 address)
{
    static struct interner seen; /* the value is a hash of the page when it was last noted */
    u64 words[PAGE_BYTES / WORD_BYTES], hash = 1;
    if (__real_pread(target_memory, words, sizeof(words), (off_t)address) != sizeof(words))
        return;
    for (size_t i = 0; i < LENGTH(words); i++)
        hash = hash_mix(hash, words[i]);
    struct interned *page = interner_add(&seen, &address, sizeof(address));
    if (page->value == hash)
        return;
    page->value = hash;
    begin_entry(RECORDED_PAGE, 0, address);
    PART_PUT(&entries, words);
}

ssize_t __wrap_pread(int fd, void *into, size_t size, off_t offset)
{
    ssize_t got = __real_pread(fd, into, size, offset);
    for (u64 page = (u64)offset & -PAGE_BYTES; fd == target_memory && (off_t)page < offset + got;
         page += PAGE_BYTES)
        note_page(page);
    return got;
}

static void note_target(const struct request_context *context, enum recorded_kind kind, u64 number)
{
    static struct interner seen;
    const struct target *target = &context->target;
    for (size_t i = 0; i < target->range_count; i++) {
        u32 id = target->ranges[i].module;
        struct loaded_module binary;
        if (interner_add(&seen, &id, sizeof(id))->value++ > 0 ||
            target_module(&target->ranges[i], &binary) < 0)
            continue;
        begin_entry(RECORDED_MODULE, 0, id);
        part_put_text(&entries, module_path(binary.module));
    }
    begin_entry(kind, context->runtime_id, number);
    PART_PUT_ARRAY(&entries, target->ranges, target->range_count);
}

static void flush(void)
{
    if (write(output, entries.items, entries.count) != (ssize_t)entries.count)
        abort();
    entries.count = 0;
    target_memory = -1;
}

int __wrap_handle_attach(struct request_context *context)
{
    struct message request = *context->request;
    u32 id;
    PART_TAKE(&request, id);
    target_memory = context->target.memory.fd;
    int r = __real_handle_attach(context);
    if (r == 0 && !is_attached)
        note_target(context, RECORDED_ATTACHMENT, id);
    is_attached |= r == 0;
    flush();
    return r;
}

static void ignore_frame(UNUSED struct frame_sink *sink, UNUSED size_t index,
                         UNUSED const struct frame *frame)
{
}

/* So that the pages which name a sample's frames are noted with it. */
static void name_frames(const struct request_context *context)
{
    struct user_walk *walk = context->walk;
    const struct target live = {.memory.fd = target_memory, .layout = context->target.layout};
    size_t count = walk->walk.frame_count;
    user_walk_begin(walk, &live.memory, live.layout);
    for (const struct raw_frame *frame = walk->frames; frame < walk->frames + count; frame++) {
        CLEANUP(buffer_done) struct buffer function = {};
        if (frame->kind == RAW_RUNTIME &&
            context->runtime->load_function(&live, frame, &function) == 0)
            context->runtime->describe(&live, &function, frame, &(struct frame_sink){ignore_frame},
                                       0);
    }
}

int __wrap_handle_whole_walk(struct request_context *context)
{
    if (!is_attached)
        return __real_handle_whole_walk(context);
    struct message request = *context->request;
    struct walk_cursor cursor;
    PART_TAKE(&request, cursor);
    target_memory = context->target.memory.fd;
    int r = __real_handle_whole_walk(context);
    name_frames(context);
    note_target(context, RECORDED_SAMPLE, 0);
    part_put(&entries, context->target.memory.copies, context->target.memory.copies_size);
    PART_PUT(&entries, cursor);
    flush();
    return r;
}
