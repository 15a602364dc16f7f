/* What is kept of some code, to name its frames once the process is gone. */
#pragma once

#include "runtimes/runtime.h"

/* One frame at the positions from `from` on. Those inlined at a position come first. */
struct site {
    u32 from;
    u32 line;
    u32 first_line;
    u32 text_at : 31; /* of the name and the file, each with its NUL */
    u32 inlined : 1;
};

struct sites {
    enum frame_kind kind;
    enum frame_tier tier;
    ARRAY(struct site) list; /* by rising `from` */
    struct buffer text;
};

void node_sites_done(struct sites *sites);

/* A site that is named so, with no line. */
struct site node_site_named(struct sites *sites, const char *name, const char *file);

/* False once the list is full. */
bool node_sites_add(struct sites *sites, struct site site);

void node_sites_pack(const struct sites *sites, struct buffer *ret);
enum frame_tier node_sites_tier(const struct buffer *packed);
void node_sites_describe(const struct buffer *packed, u32 position, struct frame_sink *sink,
                         size_t index);
