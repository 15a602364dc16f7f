#include "runtimes/helper/protocol.h"

#include <sys/socket.h>

#include "native/base/cleanup.h"

/* A body of up to this size travels with its header. */
#define BODY_BYTES_INLINE (16 * KIB)
/* A larger body's memory is given back once it has been read. */
#define BODY_BYTES_KEPT (64 * KIB)

struct header {
    u32 type;
    s32 result;
    u64 size;
};

union descriptor_space {
    char bytes[CMSG_SPACE(sizeof(int))];
    struct cmsghdr header;
};

struct frame_numbers {
    u64 index;
    u64 address;
    u32 line;
    u32 first_line;
    u32 reach_before, reach_after;
    u32 kind;
    u16 tier;
    u16 inlined;
};

int channel_send(const struct channel *channel, enum message_type type, int result,
                 const struct buffer *body, int fd)
{
    struct header header = {.type = type, .result = result, .size = body ? body->count : 0};
    if (header.size > MESSAGE_BYTES_MAX)
        return -EMSGSIZE;
    bool is_inline = header.size <= BODY_BYTES_INLINE;
    if (!is_inline && pwrite(channel->body, body->items, header.size, 0) != (ssize_t)header.size)
        return -ENOSPC;

    struct iovec vectors[] = {{&header, sizeof(header)},
                              {body ? body->items : nullptr, header.size}};
    struct msghdr packet = {.msg_iov = vectors, .msg_iovlen = is_inline ? 2 : 1};
    union descriptor_space space = {};
    if (fd >= 0) {
        space.header.cmsg_len = CMSG_LEN(sizeof(fd));
        space.header.cmsg_level = SOL_SOCKET;
        space.header.cmsg_type = SCM_RIGHTS;
        memcpy(space.bytes + CMSG_LEN(0), &fd, sizeof(fd));
        packet.msg_control = &space;
        packet.msg_controllen = sizeof(space);
    }
    return LESSER(or_errno(sendmsg(channel->socket, &packet, MSG_NOSIGNAL)), 0);
}

int channel_receive(const struct channel *channel, struct message *ret)
{
    struct header header = {};
    u8 inline_body[BODY_BYTES_INLINE];
    struct iovec vectors[] = {{&header, sizeof(header)}, {inline_body, sizeof(inline_body)}};
    union descriptor_space space = {};
    struct msghdr packet = {
        .msg_iov = vectors,
        .msg_iovlen = LENGTH(vectors),
        .msg_control = &space,
        .msg_controllen = CMSG_LEN(sizeof(int)),
    };
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(channel->socket, &packet, MSG_CMSG_CLOEXEC));
    if (received <= 0)
        return received == 0 ? -EPIPE : or_errno(received);

    AUTO_FD int fd = -1;
    if (packet.msg_controllen > 0 && space.header.cmsg_type == SCM_RIGHTS)
        memcpy(&fd, space.bytes + CMSG_LEN(0), sizeof(fd));
    bool is_inline = header.size <= BODY_BYTES_INLINE;
    if ((size_t)received != sizeof(header) + (is_inline ? header.size : 0) ||
        header.type > MESSAGE_RESULT || header.size > MESSAGE_BYTES_MAX)
        return -EBADMSG;

    CLEANUP(buffer_done) struct buffer body = {};
    ARRAY_RESERVE(body, header.size);
    if (is_inline)
        memcpy(body.items, inline_body, header.size);
    else if (pread(channel->body, body.items, header.size, 0) != (ssize_t)header.size)
        return -EBADMSG;
    if (header.size > BODY_BYTES_KEPT && ftruncate(channel->body, BODY_BYTES_KEPT) < 0)
        return -EIO;
    *ret = (struct message){
        .type = header.type,
        .result = header.result,
        .fd = steal_fd(&fd),
        .body = {.items = STEAL(body.items), .count = header.size},
    };
    return 0;
}

void message_done(struct message *message)
{
    close_fd(&message->fd);
    buffer_done(&message->body);
}

static void put_sized(struct buffer *body, const void *bytes, size_t size, size_t terminator)
{
    static const u8 zeroes[2 * sizeof(u64)];
    u64 total = size + terminator;
    buffer_append(body, &total, sizeof(total));
    buffer_append(body, bytes, size);
    buffer_append(body, zeroes, terminator + -total % sizeof(u64));
}

void part_put(struct buffer *body, const void *bytes, size_t size)
{
    put_sized(body, bytes, size, 0);
}

static void put_text(struct buffer *body, const char *text, size_t limit)
{
    put_sized(body, text, text ? strnlen(text, limit) : 0, text ? 1 : 0);
}

void part_put_text(struct buffer *body, const char *text)
{
    put_text(body, text, MESSAGE_BYTES_MAX);
}

void part_put_frame(struct buffer *body, size_t index, const struct frame *frame)
{
    struct frame_numbers numbers = {
        .index = index,
        .address = frame->address,
        .line = frame->line,
        .first_line = frame->first_line,
        .reach_before = frame->reach_before,
        .reach_after = frame->reach_after,
        .kind = frame->kind,
        .tier = (u16)frame->tier,
        .inlined = frame->inlined,
    };
    const char *texts[] = {frame->name, frame->signature, frame->module,
                           frame->file, frame->build_id,  frame->note};
    PART_PUT(body, numbers);
    /* A little over the limit, so that the profile can cut between two characters. */
    for (size_t i = 0; i < LENGTH(texts); i++)
        put_text(body, texts[i], FRAME_TEXT_MAX + 4);
}

const void *part_take(struct message *message, size_t item_size, size_t *ret_count)
{
    size_t left = message->malformed ? 0 : message->body.count - message->at;
    u64 size = 0;
    if (left >= sizeof(size))
        memcpy(&size, message->body.items + message->at, sizeof(size));
    u64 padded = sizeof(size) + size + -size % sizeof(u64);
    if (size > left || padded > left || size % item_size) {
        message->malformed = true;
        *ret_count = 0;
        return nullptr;
    }
    const u8 *part = message->body.items + message->at + sizeof(size);
    message->at += padded;
    *ret_count = size / item_size;
    return part;
}

void part_take_value(struct message *message, void *into, size_t size)
{
    size_t count;
    const void *part = part_take(message, size, &count);
    if (count == 1) {
        memcpy(into, part, size);
        return;
    }
    message->malformed = true;
    memset(into, 0, size);
}

const char *part_take_text(struct message *message)
{
    size_t size;
    const char *text = part_take(message, 1, &size);
    if (size > 0 && text[size - 1] != '\0')
        message->malformed = true;
    return size == 0 || message->malformed ? nullptr : text;
}

bool part_take_frame(struct message *message, size_t *ret_index, struct frame *ret)
{
    if (!message_has_more(message))
        return false;
    struct frame_numbers numbers;
    PART_TAKE(message, numbers);
    struct frame frame = {
        .address = numbers.address,
        .line = numbers.line,
        .first_line = numbers.first_line,
        .reach_before = numbers.reach_before,
        .reach_after = numbers.reach_after,
        .kind = numbers.kind,
        .tier = numbers.tier,
        .inlined = numbers.inlined != 0,
    };
    const char **texts[] = {&frame.name, &frame.signature, &frame.module,
                            &frame.file, &frame.build_id,  &frame.note};
    for (size_t i = 0; i < LENGTH(texts); i++)
        *texts[i] = part_take_text(message);
    if (!frame.name || numbers.kind >= FRAME_KIND_COUNT || numbers.tier >= TIER_COUNT)
        message->malformed = true;
    if (message->malformed)
        return false;
    *ret_index = numbers.index;
    *ret = frame;
    return true;
}
