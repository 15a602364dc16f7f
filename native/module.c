#include "native/module.h"

#include "native/base/memory.h"
#include "native/x86_64.h"

#define SEGMENTS_MAX 256
#define PARTS_MAX 4

struct module {
    int fd;
    char *path;
    Elf *elf;
    struct span image;
    Elf64_Phdr *segments;
    size_t segment_count;
    struct {
        const struct module_part *kind;
        void *made;
    } parts[PARTS_MAX];
};

static int read_segments(struct module *module)
{
    Elf64_Ehdr header;
    if (!span_read(module->image, 0, &header, sizeof(header)) ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        header.e_machine != EM_X86_64 || header.e_phnum > SEGMENTS_MAX)
        return -ENOEXEC;
    size_t size = header.e_phnum * sizeof(Elf64_Phdr);
    module->segments = allocate(size);
    module->segment_count = header.e_phnum;
    return span_read(module->image, header.e_phoff, module->segments, size) ? 0 : -ENOEXEC;
}

int module_open(int fd, const char *path, struct module **ret)
{
    AUTO(module) *module = NEW(struct module);
    module->fd = fd;
    module->path = duplicate_text(path);
    (void)elf_version(EV_CURRENT);
    module->elf = elf_begin(fd, ELF_C_READ_MMAP, nullptr);
    if (elf_kind(module->elf) != ELF_K_ELF)
        return -ENOEXEC;
    size_t size = 0;
    const u8 *bytes = (const u8 *)elf_rawfile(module->elf, &size);
    module->image = (struct span){bytes, bytes ? size : 0};
    int error = read_segments(module);
    if (error < 0)
        return error;
    *ret = STEAL(module);
    return 0;
}

void module_free(struct module *module)
{
    if (!module)
        return;
    for (size_t i = 0; i < PARTS_MAX; i++)
        if (module->parts[i].made)
            module->parts[i].kind->release(module->parts[i].made);
    (void)elf_end(module->elf);
    close_fd(&module->fd);
    free(module->segments);
    free(module->path);
    free(module);
}

const char *module_path(const struct module *module)
{
    return module->path;
}

Elf *module_elf(const struct module *module)
{
    return module->elf;
}

struct span module_image(const struct module *module)
{
    return module->image;
}

int module_fd(const struct module *module)
{
    return module->fd;
}

const Elf64_Phdr *module_segments(const struct module *module, size_t *ret_count)
{
    *ret_count = module->segment_count;
    return module->segments;
}

const Elf64_Phdr *module_find_segment(const struct module *module, u32 type)
{
    for (size_t i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == type)
            return &module->segments[i];
    return nullptr;
}

void *module_part(struct module *module, const struct module_part *part)
{
    for (size_t i = 0; i < PARTS_MAX; i++) {
        if (!module->parts[i].kind) {
            module->parts[i].kind = part;
            module->parts[i].made = part->make(module);
        }
        if (module->parts[i].kind == part)
            return module->parts[i].made;
    }
    abort();
}

struct span module_span(const struct module *module, u64 address)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const Elf64_Phdr *segment = &module->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return span_from(span_part(module->image, segment->p_offset, segment->p_filesz),
                             address - segment->p_vaddr);
    }
    return (struct span){};
}

const void *module_bytes(struct module *module, u64 address, size_t size)
{
    struct span span = module_span(module, address);
    return span.size >= size ? span.bytes : nullptr;
}

int module_address_of(const struct module *module, u64 file_offset, u64 *ret)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const Elf64_Phdr *segment = &module->segments[i];
        if (segment->p_type == PT_LOAD && file_offset - segment->p_offset < segment->p_filesz) {
            *ret = segment->p_vaddr + (file_offset - segment->p_offset);
            return 0;
        }
    }
    return -ENOENT;
}

int module_load_bias(const struct module *module, u64 start, u64 file_offset, u64 *ret)
{
    /* A mapping starts on a page, which may begin with the tail of the segment before. */
    for (size_t i = 0; i < module->segment_count; i++) {
        const Elf64_Phdr *segment = &module->segments[i];
        u64 lead = segment->p_offset % PAGE_BYTES;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            file_offset - (segment->p_offset - lead) < segment->p_filesz + lead) {
            *ret = start - (segment->p_vaddr + (file_offset - segment->p_offset));
            return 0;
        }
    }
    return -ENOENT;
}
