#include "tests/fuzz/damage.h"

#define HEAD_BYTES offsetof(struct plan, damages)

static struct undoing {
    u8 *at;
    u64 bytes;
    size_t size;
} undoings[2 * DAMAGES_MAX];
static size_t undoing_count;

struct plan plan_of(struct span input)
{
    struct plan plan = {};
    size_t size = LESSER(input.size, offsetof(struct plan, count));
    (void)span_read(input, 0, &plan, size);
    plan.count = (GREATER(size, HEAD_BYTES) - HEAD_BYTES) / sizeof(struct damage);
    return plan;
}

struct patch damage_patch(const struct damage *damage, struct span place)
{
    /* Half of the damage is aligned, as fields are. */
    struct patch patch = {.offset = damage->offset % place.size, .size = 1U << damage->size % 4};
    if (damage->size & 4)
        patch.offset -= patch.offset % patch.size;
    patch.size = LESSER(patch.size, place.size - patch.offset);
    u64 old = span_number(place, patch.offset, patch.size);
    const u64 results[DAMAGE_WAYS] = {
        [DAMAGE_SET] = damage->value,
        [DAMAGE_ADD] = old + (u64)(s8)damage->value,
        [DAMAGE_FLIP] = old ^ 1UL << damage->value % (8 * patch.size),
        [DAMAGE_COPY] = span_number(place, damage->value * patch.size % place.size, patch.size),
    };
    patch.bytes = results[damage->how % DAMAGE_WAYS];
    return patch;
}

void damage_in_place(const struct damage *damage, struct span place)
{
    if (place.size == 0)
        return;
    struct patch patch = damage_patch(damage, place);
    u8 *at = (u8 *)place.bytes + patch.offset;
    REQUIRE(undoing_count < LENGTH(undoings));
    undoings[undoing_count++] =
        (struct undoing){at, span_number(place, patch.offset, patch.size), patch.size};
    memcpy(at, &patch.bytes, patch.size);
}

void damage_undo(void)
{
    while (undoing_count > 0) {
        const struct undoing *last = &undoings[--undoing_count];
        memcpy(last->at, &last->bytes, last->size);
    }
}

static struct damage new_damage(const struct plan *plan, u64 *state)
{
    struct damage damage = {fuzz_telling(state),
                            (u32)(fuzz_any(state) >> (32 + fuzz_any(state) % 32)),
                            (u16)fuzz_any(state), (u8)fuzz_any(state), (u8)fuzz_any(state)};
    if (plan->count > 0 && fuzz_any(state) % 4 == 0) {
        const struct damage *near = &plan->damages[fuzz_any(state) % plan->count];
        damage.place = near->place;
        damage.offset = near->offset + fuzz_any(state) % 16;
    }
    return damage;
}

size_t LLVMFuzzerCustomMutator(u8 *bytes, size_t size, size_t room, unsigned seed)
{
    struct plan plan = plan_of((struct span){bytes, size});
    u64 state = seed, choice = fuzz_any(&state) % 16;
    struct damage *one = &plan.damages[fuzz_any(&state) % GREATER(plan.count, 1)];
    if (choice == 0) {
        plan = (struct plan){(u32)fuzz_any(&state), (u32)fuzz_any(&state), fuzz_any(&state),
                             .count = 0};
    } else if (choice == 1) {
        plan.options = fuzz_any(&state);
    } else if (plan.count == 0 || (choice < 9 && plan.count < DAMAGES_MAX)) {
        plan.damages[plan.count] = new_damage(&plan, &state);
        plan.count++;
    } else if (choice < 11) {
        *one = plan.damages[--plan.count];
    } else if (choice < 14) {
        /* libFuzzer knows what the code has compared with. */
        (void)LLVMFuzzerMutate((u8 *)&one->value, sizeof(one->value), sizeof(one->value));
    } else {
        (void)LLVMFuzzerMutate((u8 *)one, sizeof(*one), sizeof(*one));
    }
    size = LESSER(HEAD_BYTES + plan.count * sizeof(struct damage), room);
    memcpy(bytes, &plan, size);
    return size;
}
