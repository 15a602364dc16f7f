/* Finds what virtual threads need, little of which the JVM's tables describe directly. */
#include "runtimes/java/discover.h"
#include "runtimes/java/methods.h"
#include "runtimes/java/streams.h"
#include "runtimes/java/x86_64.h"

#define EARLY_BLOBS_MAX 256
#define STUB_BYTES_MAX (16 * KIB)
#define KNOWN_CLASSES_MAX 256
#define FIELD_TABLE_BYTES_MAX KIB
#define FIELDS_MAX 64

struct java_class {
    size_t field_count;
    struct {
        char name[32];
        u16 offset;
    } fields[FIELDS_MAX];
    u16 instance_size;
};

static bool holds_thaw_stubs(const struct target *target, u64 name_address)
{
    char name[32] = "";
    (void)memory_read(&target->memory, name, sizeof(name) - 1, name_address);
    return strstr(name, "StubRoutines (continuation") == name ||
           strcmp(name, "StubRoutines (3)") == 0;
}

static void find_return_barrier(const struct target *target, u64 blob, u64 size,
                                struct java_continuations *to)
{
    CLEANUP(buffer_done) struct buffer code = {};
    if (!memory_append(&target->memory, &code, LESSER(size, STUB_BYTES_MAX), blob))
        return;
    size_t length = strlen(JAVA_LOAD_ENTRY_CODE);
    const u8 *found = memmem(code.items, code.count, JAVA_LOAD_ENTRY_CODE, length);
    if (!found)
        return;
    u64 at = (u64)(found - code.items);
    to->stubs = blob;
    to->return_barrier = blob + at;
    to->thread_entry = (u16)span_u32(((struct span){code.items, code.count}), at + length);
}

static void find_thaw_stubs(struct vm_structs *structs, const struct target *target,
                            struct java_layout *layout)
{
    const struct java_offsets *at = &layout->offsets;
    for (const struct java_code_heap *heap = layout->heaps;
         heap < layout->heaps + JAVA_CODE_HEAPS_MAX; heap++) {
        if (layout->interpreter - heap->start >= heap->size)
            continue;
        u64 block = heap->start;
        for (u32 i = 0; i < EARLY_BLOBS_MAX && !layout->continuations.stubs; i++) {
            u64 size = (u64)vm_int(structs, block, "HeapBlock::Header::_length")
                       << layout->segment_bits;
            u64 blob = block + at->block_size;
            if (holds_thaw_stubs(target, memory_word(&target->memory, blob + at->blob_name)))
                find_return_barrier(target, blob, size - at->block_size, &layout->continuations);
            block += size;
        }
    }
}

static void add_field(const struct target *target, u64 pool, u32 name_index, u32 offset,
                      struct java_class *to)
{
    const struct java_layout *layout = target->layout;
    u64 symbol =
        memory_word(&target->memory, pool + layout->offsets.pool_size + name_index * WORD_BYTES);
    CLEANUP(buffer_done) struct buffer name = {};
    if (!java_append_symbol(target, symbol, &name))
        return;
    (void)snprintf(to->fields[to->field_count].name, sizeof(to->fields->name), "%s", name.items);
    to->fields[to->field_count++].offset = (u16)offset;
}

/* Up to 20, each field has an entry of a fixed size. */
static void read_field_array(struct vm_structs *structs, const struct target *target, u64 class,
                             struct java_class *ret)
{
    u64 pool = vm_word(structs, class, "InstanceKlass::_constants");
    u64 entry = vm_word(structs, class, "InstanceKlass::_fields") +
                vm_need(structs, VM_FIELDS, "Array<u2>::_data");
    u16 declared = (u16)vm_int(structs, class, "InstanceKlass::_java_fields_count");
    u64 stride = vm_need(structs, VM_CONSTANTS, "FieldInfo::field_slots") * sizeof(u16);
    u64 name_at = vm_need(structs, VM_CONSTANTS, "FieldInfo::name_index_offset") * sizeof(u16);
    u64 offset_at = vm_need(structs, VM_CONSTANTS, "FieldInfo::low_packed_offset") * sizeof(u16);
    u64 tag_bits = vm_need(structs, VM_CONSTANTS, "FIELDINFO_TAG_SIZE") % 32;
    for (size_t i = 0; i < LESSER(declared, FIELDS_MAX); i++, entry += stride)
        add_field(target, pool, (u16)memory_word(&target->memory, entry + name_at),
                  (u32)memory_word(&target->memory, entry + offset_at) >> tag_bits, ret);
}

static void read_field_stream(struct vm_structs *structs, const struct target *target, u64 class,
                              struct java_class *ret)
{
    u64 pool = vm_word(structs, class, "InstanceKlass::_constants");
    u64 table = vm_word(structs, class, "InstanceKlass::_fieldinfo_stream");
    u64 size = vm_int(structs, table, "Array<int>::_length");
    CLEANUP(buffer_done) struct buffer bytes = {};
    if (!memory_append(&target->memory, &bytes, LESSER(size, FIELD_TABLE_BYTES_MAX),
                       table + vm_need(structs, VM_FIELDS, "Array<u1>::_data")))
        return;
    /* Each of these flags adds a number to a field's entry. */
    u32 extra_flags = 0;
    static const char *const extras[] = {"FieldInfo::FieldFlags::_ff_initialized",
                                         "FieldInfo::FieldFlags::_ff_generic",
                                         "FieldInfo::FieldFlags::_ff_contended"};
    for (size_t i = 0; i < LENGTH(extras); i++)
        extra_flags |= 1U << vm_need(structs, VM_CONSTANTS, extras[i]) % 32;

    u32 version = ((const struct java_layout *)target->layout)->version;
    struct java_stream stream = {{bytes.items, bytes.count}, version, false};
    u32 declared = java_stream_number(&stream);
    (void)java_stream_number(&stream); /* the JVM's own fields, which come last */
    for (size_t i = 0; i < LESSER(declared, FIELDS_MAX); i++) {
        enum {
            NAME,
            SIGNATURE,
            OFFSET,
            ACCESS,
            FLAGS,
            COUNT
        };
        u32 entry[COUNT];
        for (size_t j = 0; j < COUNT; j++)
            entry[j] = java_stream_number(&stream);
        for (int left = __builtin_popcount(entry[FLAGS] & extra_flags); left > 0; left--)
            (void)java_stream_number(&stream);
        if (!stream.ran_out)
            add_field(target, pool, entry[NAME], entry[OFFSET], ret);
    }
}

static void read_class(struct vm_structs *structs, const struct target *target, u64 class,
                       struct java_class *ret)
{
    u64 unused;
    if (vm_find(structs, VM_FIELDS, "InstanceKlass::_fields", &unused))
        read_field_array(structs, target, class, ret);
    else
        read_field_stream(structs, target, class, ret);
    ret->instance_size = vm_int(structs, class, "Klass::_layout_helper") & ~(WORD_BYTES - 1);
}

static void read_known_class(struct vm_structs *structs, const struct target *target,
                             const char *wanted, struct java_class *ret)
{
    const struct java_offsets *at = &((const struct java_layout *)target->layout)->offsets;
    u64 classes = vm_need(structs, VM_FIELDS,
                          "vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]");
    for (u32 i = 0; i < KNOWN_CLASSES_MAX; i++) {
        u64 class = memory_word(&target->memory, classes + i * WORD_BYTES);
        CLEANUP(buffer_done) struct buffer name = {};
        if (java_append_symbol(target, memory_word(&target->memory, class + at->class_name),
                               &name) &&
            strcmp((const char *)name.items, wanted) == 0) {
            read_class(structs, target, class, ret);
            return;
        }
    }
}

/* 0 if there is none. */
static u16 field_offset(const struct java_class *class, const char *name)
{
    for (size_t i = 0; i < class->field_count; i++)
        if (strcmp(class->fields[i].name, name) == 0)
            return class->fields[i].offset;
    return 0;
}

static void find_chunk_fields(struct vm_structs *structs, const struct target *target,
                              struct java_continuations *to)
{
    struct java_class continuation = {}, chunk = {};
    read_known_class(structs, target, "jdk/internal/vm/Continuation", &continuation);
    read_known_class(structs, target, "jdk/internal/vm/StackChunk", &chunk);
    u16 tail = field_offset(&continuation, "tail");
    to->chunk_parent = field_offset(&chunk, "parent");
    to->chunk_size = field_offset(&chunk, "size");
    to->chunk_sp = field_offset(&chunk, "sp");
    to->chunk_bottom = field_offset(&chunk, "bottom");
    to->chunk_argument_words = field_offset(&chunk, "argsize");
    to->chunk_stack = chunk.instance_size;

    to->oops_are_narrow = tail - field_offset(&continuation, "child") == sizeof(u32);
    to->oop_base = vm_word(structs, 0, "CompressedOops::_base CompressedOops::_narrow_oop._base");
    to->oop_shift =
        vm_int(structs, 0, "CompressedOops::_shift CompressedOops::_narrow_oop._shift") % 32;
    u64 zgc, mask_at;
    if (vm_find(structs, VM_FIELDS, "ZGlobalsForVMStructs::_instance_p", &zgc) &&
        vm_find(structs, VM_FIELDS, "ZGlobalsForVMStructs::_ZPointerLoadGoodMask", &mask_at)) {
        const struct process_memory *memory = &target->memory;
        to->oops_are_shifted_by_colour =
            memory_word(memory, memory_word(memory, memory_word(memory, zgc) + mask_at)) != 0;
    }
    if (!structs->missing && to->chunk_parent && to->chunk_size && to->chunk_sp &&
        to->chunk_stack && (to->chunk_bottom || to->chunk_argument_words))
        to->tail = tail;
}

void java_discover_continuations(struct vm_structs *structs, struct java_layout *layout)
{
    struct target target = {.memory = *structs->memory, .layout = layout};
    if (layout->version >= 19)
        find_thaw_stubs(structs, &target, layout);
    if (layout->continuations.stubs)
        find_chunk_fields(structs, &target, &layout->continuations);
}
