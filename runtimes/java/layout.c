#include "native/base/clock.h"
#include "native/thread_keys.h"
#include "runtimes/java/discover.h"
#include "runtimes/java/x86_64.h"

#define THREAD_KEYS_MAX 256
#define CALL_STUB_BYTES_MAX 256

#define AT(member) offsetof(struct java_offsets, member)

/* Java 7 keeps methods and classes in the heap, under other names. */
static const struct {
    size_t member;
    enum vm_table table;
    const char *names;
} required[] = {
    {AT(block_size), VM_TYPES, "HeapBlock"},
    {AT(blob_name), VM_FIELDS, "CodeBlob::_name"},
    {AT(blob_size), VM_FIELDS, "CodeBlob::_size"},
    {AT(blob_header_size), VM_FIELDS, "CodeBlob::_header_size"},
    {AT(blob_frame_complete), VM_FIELDS, "CodeBlob::_frame_complete_offset"},
    {AT(blob_frame_words), VM_FIELDS, "CodeBlob::_frame_size"},
    {AT(blob_data), VM_FIELDS, "CodeBlob::_data_offset"},
    {AT(nmethod_size), VM_TYPES, "nmethod"},
    {AT(nmethod_method), VM_FIELDS, "nmethod::_method CompiledMethod::_method"},
    {AT(nmethod_id), VM_FIELDS, "nmethod::_compile_id"},
    {AT(nmethod_original_pc), VM_FIELDS, "nmethod::_orig_pc_offset"},
    {AT(nmethod_stubs), VM_FIELDS, "nmethod::_stub_offset"},
    {AT(nmethod_pcs), VM_FIELDS, "nmethod::_scopes_pcs_offset"},
    {AT(pc_size), VM_TYPES, "PcDesc"},
    {AT(pc_offset), VM_FIELDS, "PcDesc::_pc_offset"},
    {AT(pc_scope), VM_FIELDS, "PcDesc::_scope_decode_offset"},
    {AT(method_const), VM_FIELDS, "Method::_constMethod methodOopDesc::_constMethod"},
    {AT(const_size), VM_TYPES, "ConstMethod constMethodOopDesc"},
    {AT(const_pool), VM_FIELDS, "ConstMethod::_constants constMethodOopDesc::_constants"},
    {AT(const_words), VM_FIELDS,
     "ConstMethod::_constMethod_size constMethodOopDesc::_constMethod_size"},
    {AT(const_flags), VM_FIELDS,
     "ConstMethod::_flags._flags ConstMethod::_flags constMethodOopDesc::_flags"},
    {AT(const_code_size), VM_FIELDS, "ConstMethod::_code_size constMethodOopDesc::_code_size"},
    {AT(const_name), VM_FIELDS, "ConstMethod::_name_index constMethodOopDesc::_name_index"},
    {AT(const_signature), VM_FIELDS,
     "ConstMethod::_signature_index constMethodOopDesc::_signature_index"},
    {AT(pool_size), VM_TYPES, "ConstantPool constantPoolOopDesc"},
    {AT(pool_holder), VM_FIELDS, "ConstantPool::_pool_holder constantPoolOopDesc::_pool_holder"},
    {AT(class_name), VM_FIELDS, "Klass::_name"},
    {AT(symbol_body), VM_FIELDS, "Symbol::_body"},
    {AT(thread_anchor), VM_FIELDS, "JavaThread::_anchor"},
    {AT(wrapper_anchor), VM_FIELDS, "JavaCallWrapper::_anchor"},
    {AT(anchor_sp), VM_FIELDS, "JavaFrameAnchor::_last_Java_sp"},
    {AT(anchor_pc), VM_FIELDS, "JavaFrameAnchor::_last_Java_pc"},
    {AT(anchor_fp), VM_FIELDS, "JavaFrameAnchor::_last_Java_fp"},
};

static u16 optional_field(const struct vm_structs *structs, const char *names)
{
    u64 offset;
    return vm_find(structs, VM_FIELDS, names, &offset) ? (u16)offset : JAVA_ABSENT;
}

static u16 field(struct vm_structs *structs, const char *names)
{
    return (u16)vm_need(structs, VM_FIELDS, names);
}

static struct java_place place(struct vm_structs *structs, const char *address, const char *offset)
{
    u16 found = optional_field(structs, address);
    return found != JAVA_ABSENT ? (struct java_place){found, true}
                                : (struct java_place){field(structs, offset), false};
}

/* A 16-bit field, which some versions keep in the upper half of a 32-bit one. */
static u16 packed_field(struct vm_structs *structs, const char *whole, const char *packed)
{
    u16 found = optional_field(structs, whole);
    return found != JAVA_ABSENT ? found : field(structs, packed) + sizeof(u16);
}

/* An nmethod's scopes left the code cache in 23, and its metadata in 25. */
static void find_debug_information(struct vm_structs *structs, struct java_offsets *at)
{
    at->nmethod_scopes =
        place(structs, "CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset");
    at->nmethod_immutable_data = optional_field(structs, "nmethod::_immutable_data");
    if (at->nmethod_immutable_data != JAVA_ABSENT)
        at->nmethod_immutable_size = field(structs, "nmethod::_immutable_data_size");
    else
        at->nmethod_dependencies = field(structs, "nmethod::_dependencies_offset");

    at->blob_mutable_data = optional_field(structs, "CodeBlob::_mutable_data");
    if (at->blob_mutable_data != JAVA_ABSENT) {
        at->blob_mutable_size = field(structs, "CodeBlob::_mutable_data_size");
        at->blob_relocation_size = field(structs, "CodeBlob::_relocation_size");
    } else {
        at->nmethod_metadata = field(structs, "nmethod::_metadata_offset nmethod::_oops_offset");
    }
}

static void find_offsets(struct vm_structs *structs, struct java_offsets *at)
{
    for (size_t i = 0; i < LENGTH(required); i++)
        *(u16 *)((u8 *)at + required[i].member) =
            (u16)vm_need(structs, required[i].table, required[i].names);
    at->blob_code = place(structs, "CodeBlob::_code_begin", "CodeBlob::_code_offset");
    at->nmethod_deopt = place(structs, "CompiledMethod::_deopt_handler_begin",
                              "nmethod::_deopt_handler_offset nmethod::_deoptimize_offset");
    at->nmethod_handle_deopt =
        place(structs, "CompiledMethod::_deopt_mh_handler_begin",
              "nmethod::_deopt_mh_handler_offset nmethod::_deoptimize_mh_offset");
    at->nmethod_level = optional_field(structs, "nmethod::_comp_level");
    if (at->nmethod_level == JAVA_ABSENT) /* 7 has it next, but does not say so */
        at->nmethod_level = at->nmethod_id + sizeof(u32);
    find_debug_information(structs, at);

    at->symbol_hash = packed_field(structs, "Symbol::_identity_hash", "Symbol::_hash_and_refcount");
    at->symbol_length = packed_field(structs, "Symbol::_length", "Symbol::_length_and_refcount");
    at->pool_source = optional_field(structs, "ConstantPool::_source_file_name_index");
    at->class_source = optional_field(structs, "InstanceKlass::_source_file_name_index");
    at->class_source_symbol = optional_field(structs, "instanceKlass::_source_file_name");
    u64 class_header;
    if (vm_find(structs, VM_TYPES, "klassOopDesc", &class_header)) {
        at->class_name += class_header;
        if (at->class_source_symbol != JAVA_ABSENT)
            at->class_source_symbol += class_header;
    }
}

static void add_code_heap(struct vm_structs *structs, u64 heap, struct java_layout *layout,
                          size_t index)
{
    u64 memory = heap + field(structs, "CodeHeap::_memory");
    u64 start = vm_word(structs, memory, "VirtualSpace::_low");
    layout->heaps[index] = (struct java_code_heap){
        .start = start,
        .size = vm_word(structs, memory, "VirtualSpace::_high_boundary") - start,
        .segment_map =
            vm_word(structs, heap + field(structs, "CodeHeap::_segmap"), "VirtualSpace::_low"),
    };
    layout->segment_bits = vm_int(structs, heap, "CodeHeap::_log2_segment_size") % 32;
}

static u64 find_call_stub(const struct process_memory *memory, u64 return_address)
{
    u8 code[CALL_STUB_BYTES_MAX];
    u64 start = return_address - sizeof(code);
    const u8 *found = nullptr;
    if (memory_read(memory, code, sizeof(code), start))
        found = memmem(code, sizeof(code), JAVA_CALL_STUB_CODE, strlen(JAVA_CALL_STUB_CODE));
    return found ? start + (u64)(found - code) : return_address;
}

static void find_code(struct vm_structs *structs, struct java_layout *layout)
{
    u64 only_heap;
    if (vm_find(structs, VM_FIELDS, "CodeCache::_heap", &only_heap)) {
        add_code_heap(structs, memory_word(structs->memory, only_heap), layout, 0);
    } else {
        u64 list = vm_word(structs, 0, "CodeCache::_heaps");
        u32 count = vm_int(structs, list, "GrowableArrayBase::_len GenericGrowableArray::_len");
        u64 heaps = vm_word(structs, list, "GrowableArray<int>::_data");
        for (size_t i = 0; i < LESSER(count, JAVA_CODE_HEAPS_MAX); i++)
            add_code_heap(structs, memory_word(structs->memory, heaps + i * WORD_BYTES), layout, i);
    }
    u64 end = 0;
    layout->code_start = layout->heaps[0].start;
    for (size_t i = 0; i < JAVA_CODE_HEAPS_MAX && layout->heaps[i].size; i++) {
        layout->code_start = LESSER(layout->code_start, layout->heaps[i].start);
        end = GREATER(end, layout->heaps[i].start + layout->heaps[i].size);
    }
    layout->code_size = end - layout->code_start;

    u64 codelets = vm_word(structs, 0, "AbstractInterpreter::_code");
    layout->interpreter = vm_word(structs, codelets, "StubQueue::_stub_buffer");
    layout->interpreter_size = vm_int(structs, codelets, "StubQueue::_buffer_limit");
    layout->call_stub_return = vm_word(structs, 0, "StubRoutines::_call_stub_return_address");
    layout->call_stub = find_call_stub(structs->memory, layout->call_stub_return);
}

static bool find_key_in_thread(struct vm_structs *structs, u64 thread, struct java_layout *layout)
{
    u64 os_thread = vm_word(structs, thread, "JavaThread::_osthread Thread::_osthread");
    u64 thread_pointer = vm_word(structs, os_thread, "OSThread::_pthread_id");
    for (u32 key = 0; thread_pointer && key < THREAD_KEYS_MAX; key++)
        for (enum c_library library = LIBC_GLIBC; library <= LIBC_MUSL; library++)
            if (thread_key_value(thread_pointer, key, library) == thread) {
                layout->thread_key = key;
                layout->c_library = library;
                return true;
            }
    return false;
}

/* The key is not exported, so look for a known thread's value. The first may not have begun. */
static void find_thread_key(struct vm_structs *structs, struct java_layout *layout)
{
    u64 first, second;
    if (vm_find(structs, VM_FIELDS, "Threads::_thread_list", &first)) {
        first = memory_word(structs->memory, first);
        second = vm_word(structs, first, "JavaThread::_next");
    } else {
        u64 list = vm_word(structs, 0, "ThreadsSMRSupport::_java_thread_list");
        u64 threads = vm_word(structs, list, "ThreadsList::_threads");
        first = memory_word(structs->memory, threads);
        second = memory_word(structs->memory, threads + WORD_BYTES);
    }
    layout->has_thread_key =
        find_key_in_thread(structs, first, layout) || find_key_in_thread(structs, second, layout);
}

u32 java_discover_version(struct vm_structs *structs)
{
    /* Up to Java 8, the virtual machine had version numbers of its own. */
    u64 release;
    if (vm_find(structs, VM_FIELDS, "JDK_Version::_current", &release))
        return (u8)vm_int(structs, release, "JDK_Version::_major");
    return vm_int(structs, 0, "Abstract_VM_Version::_vm_major_version");
}

void java_discover_layout(struct vm_structs *structs, struct java_layout *layout)
{
    find_offsets(structs, &layout->offsets);
    find_code(structs, layout);
    find_thread_key(structs, layout);
    layout->has_lines_flag = (u32)vm_need(
        structs, VM_CONSTANTS,
        "ConstMethodFlags::_misc_has_linenumber_table "
        "ConstMethod::_has_linenumber_table constMethodOopDesc::_has_linenumber_table");
    layout->instance = clock_now();
}
