#include "native/names/debug_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <zlib.h>

#include "native/base/text.h"
#include "native/dwarf_file.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define INFLATED_MAX (64 * MIB)
#define DECODER_BYTES_MAX (128 * MIB)

static struct build_id in_hex(struct span bytes)
{
    struct build_id id = {};
    if (bytes.size <= BUILD_ID_BYTES_MAX)
        for (size_t i = 0; i < bytes.size; i++)
            (void)snprintf(id.hex + 2 * i, 3, "%02x", bytes.bytes[i]);
    return id;
}

struct build_id build_id_of(Elf *elf)
{
    const void *bytes = nullptr;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return in_hex((struct span){bytes, size > 0 ? (u64)size : 0});
}

void debug_file_done(struct debug_file *file)
{
    (void)elf_end(STEAL(file->elf));
    free(STEAL(file->path));
    buffer_done(&file->inflated);
}

struct search {
    struct debug_file_opener *opener;
    struct build_id id;
    u32 checksum; /* of the whole file, for when there is no build id */
    ARRAY(char *) paths;
};

static void search_done(struct search *search)
{
    ARRAY_FOREACH(path, search->paths)
        free(*path);
    ARRAY_FREE(search->paths);
}

static bool is_wanted(const struct search *search, Elf *elf)
{
    size_t size = 0;
    const u8 *bytes = (const u8 *)elf_rawfile(elf, &size);
    if (!bytes || gelf_getclass(elf) != ELFCLASS64)
        return false;
    if (*search->id.hex)
        return strcmp(search->id.hex, build_id_of(elf).hex) == 0;
    return crc32_z(0, bytes, size) == search->checksum;
}

static bool try_file(const struct search *search, enum file_root root, const char *path,
                     struct debug_file *ret)
{
    AUTO_FD int fd = search->opener->open(search->opener, root, path);
    CLEANUP(close_elf) Elf *elf = fd < 0 ? nullptr : elf_begin(fd, ELF_C_READ_MMAP, nullptr);
    if (!elf || !is_wanted(search, elf) || elf_cntl(elf, ELF_C_FDDONE) != 0)
        return false;
    *ret = (struct debug_file){.elf = STEAL(elf), .path = duplicate_text(path)};
    return true;
}

static bool run_search(struct search *search, struct debug_file *ret)
{
    for (enum file_root root = ROOT_TARGET; root <= ROOT_HOST; root++)
        ARRAY_FOREACH(path, search->paths)
            if (try_file(search, root, *path, ret))
                return true;
    return *search->id.hex && try_file(search, ROOT_SERVER, search->id.hex, ret);
}

bool debug_file_is_of(int fd, const char *build_id)
{
    CLEANUP(close_elf) Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, nullptr);
    return elf && gelf_getclass(elf) == ELFCLASS64 && strcmp(build_id_of(elf).hex, build_id) == 0 &&
           (section_named(elf, ".symtab").data.size || has_dwarf_section(elf, "info") ||
            has_dwarf_section(elf, "str"));
}

static void try_build_id(struct search *search)
{
    const char *hex = search->id.hex;
    if (*hex)
        ARRAY_PUSH(search->paths,
                   format_text(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2));
}

/* Tries `name` in the folder of `path`, with something before and after that folder. */
static void try_beside(struct search *search, const char *before, const char *path,
                       const char *after, const char *name)
{
    int length = (int)(text_file_name(path) - path);
    if (path[0] == '/')
        ARRAY_PUSH(search->paths, format_text("%s%.*s%s%s", before, length, path, after, name));
}

bool debug_file_find(struct module *module, struct debug_file_opener *opener,
                     struct debug_file *ret)
{
    Elf *elf = module_elf(module);
    const char *path = module_path(module);
    CLEANUP(search_done) struct search search = {.opener = opener, .id = build_id_of(elf)};
    try_build_id(&search);

    struct span section = section_named(elf, ".gnu_debuglink").data;
    const char *link = span_text(section, 0);
    if (link && *link && !strchr(link, '/')) {
        search.checksum = span_u32(section, section.size - sizeof(u32));
        if (strcmp(link, text_file_name(path)) != 0)
            try_beside(&search, "", path, "", link);
        try_beside(&search, "", path, ".debug/", link);
        try_beside(&search, DEBUG_FOLDER, path, "", link);
    }
    return run_search(&search, ret);
}

bool debug_file_find_shared(const char *path, const char *link, struct span id,
                            struct debug_file_opener *opener, struct debug_file *ret)
{
    CLEANUP(search_done) struct search search = {.opener = opener, .id = in_hex(id)};
    if (link[0] == '/')
        ARRAY_PUSH(search.paths, duplicate_text(link));
    else
        try_beside(&search, "", path, "", link);
    try_build_id(&search);
    return *search.id.hex && run_search(&search, ret);
}

bool debug_file_inflate(Elf *elf, struct debug_file *ret)
{
    struct span packed = section_named(elf, ".gnu_debugdata").data;
    CLEANUP(lzma_end) lzma_stream stream = {.next_in = packed.bytes, .avail_in = packed.size};
    if (packed.size == 0 || lzma_stream_decoder(&stream, DECODER_BYTES_MAX, 0) != LZMA_OK)
        return false;

    CLEANUP(buffer_done) struct buffer image = {};
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && image.count < INFLATED_MAX) {
        ARRAY_RESERVE(image, image.count + 64 * KIB);
        stream.next_out = image.items + image.count;
        stream.avail_out = image.capacity - image.count;
        result = lzma_code(&stream, LZMA_FINISH);
        image.count = stream.total_out;
    }
    if (result != LZMA_STREAM_END)
        return false;
    *ret = (struct debug_file){elf_memory((char *)image.items, image.count), nullptr, image};
    image.items = nullptr;
    return ret->elf != nullptr;
}
