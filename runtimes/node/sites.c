#include "runtimes/node/sites.h"

#include "native/base/text.h"
#include "runtimes/node/functions.h"

#define SITES_MAX (FUNCTION_BYTES_MAX / 2 / sizeof(struct site))
#define TEXT_BYTES_MAX (FUNCTION_BYTES_MAX / 4)

struct packed_sites {
    enum frame_kind kind;
    enum frame_tier tier;
    size_t count;
    struct site list[]; /* then the text */
};

void node_sites_done(struct sites *sites)
{
    ARRAY_FREE(sites->list);
    buffer_done(&sites->text);
}

struct site node_site_named(struct sites *sites, const char *name, const char *file)
{
    struct site site = {.text_at = (u32)sites->text.count & INT32_MAX};
    buffer_append(&sites->text, name, strlen(name) + 1);
    buffer_append(&sites->text, file, strlen(file) + 1);
    return site;
}

bool node_sites_add(struct sites *sites, struct site site)
{
    if (sites->list.count >= SITES_MAX || sites->text.count > TEXT_BYTES_MAX)
        return false;
    ARRAY_PUSH(sites->list, site);
    return true;
}

void node_sites_pack(const struct sites *sites, struct buffer *ret)
{
    struct packed_sites header = {sites->kind, sites->tier, sites->list.count};
    buffer_append(ret, &header, sizeof(header));
    buffer_append(ret, sites->list.items, sites->list.count * sizeof(struct site));
    buffer_append(ret, sites->text.items, sites->text.count);
}

enum frame_tier node_sites_tier(const struct buffer *packed)
{
    return ((const struct packed_sites *)packed->items)->tier;
}

/* The installed package that a file belongs to, else the file's own name. */
static char *package_of(const char *file)
{
    const char *package = node_path_in_packages(file);
    if (!package)
        return duplicate_text(text_starts_with(file, "node:") ? "node" : text_file_name(file));
    size_t length = strcspn(package, "/");
    if (package[0] == '@' && package[length])
        length += 1 + strcspn(package + length + 1, "/");
    return format_text("%.*s", (int)length, package);
}

void node_sites_describe(const struct buffer *packed, u32 position, struct frame_sink *sink,
                         size_t index)
{
    const struct packed_sites *sites = (const void *)packed->items;
    size_t first = 0;
    for (size_t i = 1; i < sites->count && sites->list[i].from <= position; i++)
        if (!sites->list[i - 1].inlined)
            first = i;

    for (const struct site *site = &sites->list[first]; site < &sites->list[sites->count]; site++) {
        const char *name = (const char *)&sites->list[sites->count] + site->text_at;
        const char *file = name + strlen(name) + 1;
        AUTO_FREE char *package = *file ? package_of(file) : nullptr;
        struct frame named = {
            .kind = sites->kind,
            .tier = sites->tier,
            .name = name,
            .module = package,
            .file = *file ? file : nullptr,
            .line = site->line,
            .first_line = site->first_line,
            .inlined = site->inlined,
        };
        if (*file && sites->tier == TIER_NONE)
            named.note =
                "its code was changing or gone, so its line and inlined calls are not known";
        sink->add(sink, index, &named);
        if (!site->inlined)
            break;
    }
}
