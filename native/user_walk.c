#include "native/user_walk.h"

static struct user_walk *current;

void user_walk_begin(struct user_walk *walk, const struct process_memory *memory,
                     const void *layout)
{
    walk->walk = (struct walk){};
    walk->memory = memory;
    walk->layout = layout;
    walk->rules = nullptr;
    walk->observer = nullptr;
    current = walk;
}

struct walk *walk_current(void)
{
    return &current->walk;
}

const void *walk_layout(UNUSED const struct walk *walk)
{
    return current->layout;
}

bool walk_read(void *into, u32 size, u64 address)
{
    bool was_copied = memory_read_copied(current->memory, into, size, address);
    if (!was_copied &&
        !memory_read(&(struct process_memory){.fd = current->memory->fd}, into, size, address))
        return false;
    if (current->observer && size > 0)
        current->observer->on_read(current->observer, address, size, was_copied);
    return true;
}

u64 walk_stack_word(u64 address)
{
    /* Never from live memory: the thread has run on since. */
    u64 word = 0;
    if (address % WORD_BYTES || !memory_read_copied(current->memory, &word, sizeof(word), address))
        current->walk.faulted = true;
    return word;
}

u64 walk_hot_stack_word(UNUSED struct walk *walk, u64 address)
{
    return walk_stack_word(address);
}

int walk_read_in_run(UNUSED u32 run, u32 size, u64 address)
{
    return walk_read_scratch(&current->walk, size, address);
}

bool walk_hot_read_in_run(UNUSED struct walk *walk, u32 run, u32 size, u64 address)
{
    return walk_read_in_run(run, size, address);
}

/* Here the process runs on, so what is read twice may differ. */
void walk_note(UNUSED struct walk *walk, UNUSED u32 kind, UNUSED u64 address, UNUSED u64 value)
{
}

u64 walk_noted(UNUSED const struct walk *walk, UNUSED u32 kind, UNUSED u64 address)
{
    return 0;
}

/* Here the copy of a sample costs far more than a memo would save. */
void walk_memorise(UNUSED struct walk *walk, UNUSED u64 key, UNUSED u64 value)
{
}

u64 walk_recall(UNUSED struct walk *walk, UNUSED u64 key)
{
    return 0;
}

enum walk_status walk_find_rule(UNUSED struct walk *walk, u64 address, union unwind_rule *ret)
{
    return current->rules->find(current->rules, address, ret);
}

const struct code_range *walk_find_range(UNUSED struct walk *walk, u64 address)
{
    return current->rules->find_range(current->rules, address);
}

bool walk_emit(struct walk *walk, const struct raw_frame *frame)
{
    if (walk->frame_count < WALK_FRAMES_MAX)
        current->frames[walk->frame_count++] = *frame;
    return false;
}

void walk_emit_named(struct walk *walk, const struct raw_frame *frame)
{
    (void)walk_emit(walk, frame);
}

int walk_keep(UNUSED u64 address, UNUSED u32 size)
{
    return 0;
}
