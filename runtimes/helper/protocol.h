/*
 * How the supervisor and a helper talk. They take strict turns: a request, then any number of
 * questions from the helper, each with its answer, then the reply. A helper keeps only caches, so
 * it can be ended or replaced between any two requests.
 *
 * A message is a header on a socket, perhaps with a descriptor. A large body goes in a memfd, so
 * that sending never blocks. A body is a sequence of parts, each an array with its size in front.
 */
#pragma once

#include "native/base/clock.h"
#include "native/base/memory.h"
#include "native/frame.h"

#define MESSAGE_BYTES_MAX (64 * MIB)
/* How long a helper keeps a file mapped between requests. */
#define HELPER_MAPS_FOR (2 * SECOND)

/* Each comment gives the parts of the body, then those of the reply or answer. */
enum message_type {
    /* u32 modules[] -> s32 runtimes[], negative for a file that is not ELF */
    REQUEST_INSPECT,
    /* target, u32 module -> struct attachment */
    REQUEST_ATTACH,
    /* target, struct walk_cursor -> u32 status, struct raw_frame[], {struct chunk_id, rules[]}...
     */
    REQUEST_WALK,
    /* target, struct walk_cursor, struct snapshot_facts -> struct whole_walk_result, frames[] */
    REQUEST_WHOLE_WALK,
    /* target, u64 scope, struct raw_frame[] -> frames */
    REQUEST_NAME_RUNTIME,
    /* u32 module, u32 may_read_dwarf, u64 file_offsets[] -> frames; microseconds, if it did */
    REQUEST_NAME_NATIVE,
    /* u64 addresses[], with /proc/kallsyms as the descriptor -> frames */
    REQUEST_NAME_KERNEL,
    /* struct generated_naming, struct jit_question[], with the JIT's file -> frames */
    REQUEST_NAME_GENERATED,
    /* u32 module -> u32 enum name_source, build id, char go_release[] */
    REQUEST_NAME_SOURCE,
    /* build id, with the file as the descriptor -> nothing but the result */
    REQUEST_CHECK_DEBUG_FILE,
    /* u32 module -> struct file_version, path, with the descriptor */
    QUESTION_MODULE,
    /* u32 module, u32 root, path -> the descriptor */
    QUESTION_DEBUG_FILE,
    MESSAGE_RESULT,
};
/* A target is: layout, struct code_range[], memory copies, with /proc/PID/mem as the descriptor. */

struct chunk_id {
    u32 module;
    u32 chunk;
};

struct generated_naming {
    u64 now;
    u32 scope;
    u32 is_final;
};

/* Tells whether a file was overwritten since a process mapped it. */
struct file_version {
    s64 size;
    s64 modified;
};

struct channel {
    int socket;
    int body;
};

/* A received message, and how far its body has been read. */
struct message {
    enum message_type type;
    int result;
    int fd;
    bool malformed; /* set by any read that did not find what it wanted */
    struct buffer body;
    size_t at;
};

/* `body` may be NULL, and `fd` -1. */
int channel_send(const struct channel *channel, enum message_type type, int result,
                 const struct buffer *body, int fd);
/* -EPIPE when the other side has gone. */
int channel_receive(const struct channel *channel, struct message *ret);
void message_done(struct message *message);

void part_put(struct buffer *body, const void *bytes, size_t size);
void part_put_text(struct buffer *body, const char *text);
void part_put_frame(struct buffer *body, size_t index, const struct frame *frame);
#define PART_PUT(body, value) part_put(body, &(value), sizeof(value))
#define PART_PUT_ARRAY(body, items, count) part_put(body, items, (count) * sizeof(*(items)))

const void *part_take(struct message *message, size_t item_size, size_t *ret_count);
/* Copies a part of exactly this size, or zeroes. */
void part_take_value(struct message *message, void *into, size_t size);
const char *part_take_text(struct message *message);
/* False at the end. The frame's texts point into the message. */
bool part_take_frame(struct message *message, size_t *ret_index, struct frame *ret);
#define PART_TAKE(message, variable) part_take_value(message, &(variable), sizeof(variable))

static inline bool message_has_more(const struct message *message)
{
    return !message->malformed && message->at < message->body.count;
}
