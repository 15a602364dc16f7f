/*
 * What a runtime implements for its helper. Its walker is apart, in walkers.h.
 * All of this runs without privileges, on files and memory that the target controls. The walkers'
 * primitives work here too, on the same target, so a routine can serve both the walk and naming.
 */
#pragma once

#include "native/code_range.h"
#include "native/frame.h"
#include "native/module.h"
#include "native/process_memory.h"
#include "runtimes/attachment.h"
#include "runtimes/list.h"

/* The most bytes that load_function() may keep. */
#define FUNCTION_BYTES_MAX MIB

/* A process, for the length of one request. */
struct target {
    struct process_memory memory;
    const void *layout;
    /* In rising order. Not given for naming. */
    const struct code_range *ranges;
    size_t range_count;
};

/* A module and where the target has loaded it. */
struct loaded_module {
    struct module *module;
    u64 bias;
};

struct runtime {
    /* Whether this binary holds the runtime. Asked of every binary, so it must be quick. */
    bool (*recognise)(struct module *module);

    /*
     * Fills `ret`, which starts zeroed. -EAGAIN: the runtime is still starting, so ask again.
     * After any other error, `remark` says why.
     */
    int (*attach)(const struct target *target, const struct loaded_module *binary,
                  struct attachment *ret);

    /*
     * Copies all that describe() needs of a frame's function, which may be freed at any moment.
     * Fails unless what it read still matches the frame's key. The copy is cached by key and type.
     */
    int (*load_function)(const struct target *target, const struct raw_frame *frame,
                         struct buffer *ret);

    /* Gives `sink` the frames at the frame's position. With none, the frame counts as unnamed. */
    void (*describe)(const struct target *target, const struct buffer *function,
                     const struct raw_frame *frame, struct frame_sink *sink, size_t index);
};

#define X(folder, title, kind) extern const struct runtime folder##_runtime;
RUNTIMES(X)
#undef X

/* The module behind one of the target's ranges, valid until the request ends. */
int target_module(const struct code_range *range, struct loaded_module *ret);

/* Where the target has the exported symbol, or 0. */
static inline u64 loaded_symbol(const struct loaded_module *binary, const char *name)
{
    struct module_symbol symbol;
    return module_find_export(binary->module, name, &symbol) < 0 ? 0
                                                                 : symbol.address + binary->bias;
}

/* Sets the remark, and yields -ENOTSUP, which is final. */
int attachment_refuse(struct attachment *attachment, const char *format, ...) PRINTF(2);

/*
 * A refusal that rests on the target's memory, and so counts only once it has been repeated: while
 * the dynamic linker maps a library, its variables hold whatever the file has at their place.
 */
#define ATTACHMENT_DOUBT(...) (attachment_refuse(__VA_ARGS__), -EINPROGRESS)

/* Stores the layout, with the runtime's version as the remark. */
void attachment_accept(struct attachment *attachment, const void *layout, size_t size,
                       const char *version);

/* Adds a function, and the nameless part to which the compiler has moved its unlikely code. */
void attachment_add_eval_function(struct attachment *attachment, const struct loaded_module *binary,
                                  struct module_symbol function);
