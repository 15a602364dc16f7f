/* A change to pprof's bytes seldom keeps its lengths right, so this changes one field at a time. */
#include "orchestrator/profile/pprof.pb-c.h"
#include "tests/fuzz/support.h"

#define TEXT_BYTES_MAX 128

static void mutate_text(char **text)
{
    char *changed = allocate(TEXT_BYTES_MAX + 1);
    size_t size = strnlen(*text, TEXT_BYTES_MAX);
    memcpy(changed, *text, size);
    changed[LLVMFuzzerMutate((u8 *)changed, size, TEXT_BYTES_MAX)] = '\0';
    free(*text);
    *text = changed;
}

static void mutate_bytes(ProtobufCBinaryData *bytes)
{
    if (bytes->len > 0)
        bytes->len = LLVMFuzzerMutate(bytes->data, bytes->len, bytes->len);
}

static size_t size_of(ProtobufCType type)
{
    if (type == PROTOBUF_C_TYPE_BYTES)
        return sizeof(ProtobufCBinaryData);
    return type == PROTOBUF_C_TYPE_UINT32 || type == PROTOBUF_C_TYPE_BOOL ? sizeof(u32)
                                                                          : sizeof(u64);
}

/* Returns a message within this one, if that is where the choice fell. */
static ProtobufCMessage *mutate_field(ProtobufCMessage *message, u64 *state)
{
    const ProtobufCFieldDescriptor *field =
        &message->descriptor->fields[fuzz_any(state) % message->descriptor->n_fields];
    size_t size = size_of(field->type);
    u8 *value = (u8 *)message + field->offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        size_t count = *(size_t *)((u8 *)message + field->quantifier_offset);
        if (count == 0)
            return nullptr;
        value = *(u8 **)value + fuzz_any(state) % count * size;
    }
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return *(ProtobufCMessage **)value;
    u64 number = fuzz_any(state) % 2 ? fuzz_telling(state) : fuzz_any(state) % 16;
    if (field->type == PROTOBUF_C_TYPE_STRING)
        mutate_text((char **)value);
    else if (field->type == PROTOBUF_C_TYPE_BYTES)
        mutate_bytes((ProtobufCBinaryData *)value);
    else
        memcpy(value, &number, size);
    return nullptr;
}

size_t LLVMFuzzerCustomMutator(u8 *bytes, size_t size, size_t room, unsigned seed)
{
    u64 state = seed;
    Pprof__Profile *profile = seed % 4 ? pprof__profile__unpack(nullptr, size, bytes) : nullptr;
    if (!profile)
        return LLVMFuzzerMutate(bytes, size, room);
    for (ProtobufCMessage *message = &profile->base; message;)
        message = mutate_field(message, &state);
    if (pprof__profile__get_packed_size(profile) <= room)
        size = pprof__profile__pack(profile, bytes);
    pprof__profile__free_unpacked(profile, nullptr);
    return size;
}
