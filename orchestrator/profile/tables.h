/* The inside of a profile, for the code that shows or stores one. Tables refer to rows by index. */
#pragma once

#include "orchestrator/profile/interner.h"
#include "orchestrator/profile/profile.h"

/* Shown for a process or a frame that has no name. */
#define UNKNOWN_NAME "[unknown]"

struct profile {
    struct profile_times times;
    struct interner texts; /* text 0 is empty, and means not known */
    struct interner frames;
    struct interner label_sets; /* each an array of label rows; set 0 is empty */
    struct interner owners;
    struct interner stacks;
    struct interner samples; /* the value is the weight */
    struct interner facts;   /* a name's text; the value is the value's text */
};

/* `struct frame`, with texts as indexes. */
struct frame_row {
    u64 address;
    u32 name;
    u32 spelling; /* the name and its kind's suffix */
    u32 signature;
    u32 module;
    u32 file;
    u32 build_id;
    u32 note;
    u32 line;
    u32 first_line;
    u8 kind;
    u8 tier;
    bool inlined;
};

/* `struct sample_owner`, with texts as indexes. */
struct owner_row {
    u64 process_start;
    u32 process;
    u32 thread;
    u32 pid;
    u32 exec_generation;
    u32 tid;
    u32 label_set;
};

struct label_row {
    u32 name;
    u32 value;
};

struct label_rows {
    const struct label_row *items;
    size_t count;
};

struct sample_row {
    u32 kind;
    u32 owner;
    u32 stack;
};

struct sample {
    enum sample_kind kind;
    u32 owner_index;
    const struct owner_row *owner;
    const u32 *frames; /* innermost first */
    size_t depth;
    u64 weight;
};

/* What tells the kind in a name: `_[k]`, or nothing for native code. */
const char *frame_kind_suffix(enum frame_kind kind);

struct sample profile_sample(const struct profile *profile, u32 index);
/* The frame as profile_add_frame() takes it. */
struct frame profile_frame(const struct profile *profile, u32 index);
/* Cuts the text and makes it printable. NULL is the empty one. */
u32 profile_add_text(struct profile *profile, const char *text);
/* The two halves of profile_add_frame(), for frames that share their texts. */
void profile_make_row(struct profile *profile, const struct frame *frame, struct frame_row *ret);
u32 profile_add_row(struct profile *profile, struct frame_row *row);
/* The two halves of profile_add_sample(), for samples that share their owner. */
u32 profile_add_owner(struct profile *profile, const struct sample_owner *owner);
void profile_add_sample_of(struct profile *profile, enum sample_kind kind, u32 owner,
                           const u32 *frames, size_t depth, u64 weight);
/* `text_copies` gives for each of the source's texts its index here, or 0 until it has one. */
u32 profile_copy_frame(struct profile *profile, const struct profile *source,
                       const struct frame_row *frame, u32 *text_copies);
/* The owner as profile_add_sample() takes it. Its labels are put in `labels`. */
struct sample_owner profile_owner(const struct profile *profile, const struct owner_row *row,
                                  struct label labels[static SAMPLE_LABELS_MAX]);
struct label_rows profile_label_rows(const struct profile *profile, const struct owner_row *owner);
/* The value of an owner's label, or NULL. */
const char *profile_label(const struct profile *profile, const struct owner_row *owner,
                          const char *name);
/* `index` is below interner_count(&profile->facts). */
struct label profile_fact_at(const struct profile *profile, u32 index);
/* The value of a fact, or NULL. */
const char *profile_fact(const struct profile *profile, const char *name);
bool profile_is_off_cpu(const struct profile *profile);
/* The number of samples that a weight stands for. */
u64 profile_count(const struct profile *profile, u64 weight);

static inline const char *profile_text(const struct profile *profile, u32 index)
{
    return interner_key(&profile->texts, index);
}

static inline const struct frame_row *profile_frame_row(const struct profile *profile, u32 index)
{
    return interner_key(&profile->frames, index);
}
