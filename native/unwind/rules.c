/* Splits a chunk among the sources of rules, from the most exact to the least. */
#include "native/rules.h"

#include "native/go/rules.h"
#include "native/unwind/cfi.h"
#include "native/unwind/inferred.h"
#include "native/unwind/trampoline.h"

#define V8_BUILTINS_BYTES_MIN (256 * KIB)

/* V8's builtins keep frame pointers, but return in ways that would mislead inference. */
static bool is_v8_builtins(struct module *module, struct extent gap)
{
    struct module_symbol symbol;
    return gap.end - gap.start > V8_BUILTINS_BYTES_MIN &&
           module_find_export(module, "node_module_register", &symbol) == 0;
}

static void add_function_rules(struct module *module, struct extent range, struct rule_list *list)
{
    while (range.start < range.end) {
        struct extent not_go;
        struct go_function function;
        if (go_find_function(module, range.start, &function, &not_go)) {
            go_add_rules(&function, range, list);
            range.start = function.code.end;
            continue;
        }
        struct extent found;
        bool has_cfi = cfi_add_rules(module, overlap(range, not_go), list, &found);
        found = overlap(found, not_go);
        struct extent part = overlap(found, range);
        if (!has_cfi && is_v8_builtins(module, found))
            rule_list_add(list, part.start, rule_of_kind(RULE_FRAME_POINTER));
        else if (!has_cfi)
            inferred_add_rules(module, part, found.start, list);
        range.start = GREATER(part.end, range.start + 1);
    }
}

/* The mapped bytes would cost a page fault, which maps many pages, and then their unmapping. */
static struct span copy_code(struct module *module, u64 address, u64 size, u8 *into)
{
    struct span code = span_part(module_span(module, address), 0, size);
    ssize_t got = code.size ? pread(module_fd(module), into, code.size,
                                    code.bytes - module_image(module).bytes)
                            : 0;
    return (struct span){into, (u64)GREATER(got, 0)};
}

/* A return address is looked up less one, so a trampoline's rule starts a byte before it. */
static void add_code_rules(struct module *module, struct extent range, struct rule_list *list)
{
    const u64 length = sizeof(signal_trampoline);
    u64 at = module_span(module, range.start - length).size > length ? range.start - length + 1
                                                                     : range.start;
    while (range.start < range.end) {
        u8 copy[CHUNK_BYTES + 2 * sizeof(signal_trampoline)];
        struct span code =
            copy_code(module, at, LESSER(range.end - at + length, sizeof(copy)), copy);
        const u8 *found = memmem(code.bytes, code.size, signal_trampoline, length);
        if (!found)
            break;
        at += (u64)(found - code.bytes);
        u64 start = GREATER(range.start + 1, at) - 1;
        add_function_rules(module, (struct extent){range.start, start}, list);
        rule_list_add(list, start, rule_of_kind(RULE_SIGNAL));
        range.start = at += length;
    }
    add_function_rules(module, range, list);
}

size_t rules_for_chunk(struct module *module, u64 chunk, union unwind_rule rules[CHUNK_BYTES])
{
    struct rule_list list = {.rules = rules};
    rule_list_add(&list, 0, rule_of_kind(RULE_NONE));

    u64 chunk_start = chunk << CHUNK_BITS;
    u64 chunk_end = LESSER(chunk_start + CHUNK_BYTES, module_image(module).size);
    size_t count;
    const Elf64_Phdr *segments = module_segments(module, &count);
    for (u64 i = 0, done = chunk_start; i < count; i++) {
        const Elf64_Phdr *segment = &segments[i];
        u64 start = GREATER(done, segment->p_offset);
        u64 end = LESSER(chunk_end, segment->p_offset + segment->p_filesz);
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || start >= end ||
            segment->p_vaddr > INT64_MAX)
            continue;
        u64 shift = segment->p_vaddr - segment->p_offset;
        list.origin = chunk_start + shift;
        add_code_rules(module, (struct extent){start + shift, end + shift}, &list);
        rule_list_add(&list, end + shift, rule_of_kind(RULE_NONE));
        done = end;
    }
    return list.count;
}
