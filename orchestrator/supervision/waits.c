/*
 * Joins the two halves of a wait: its sample, which a helper may still have to walk, and its end.
 * A wait that outlasts a window is counted in each for its time there.
 */
#include "bpf/store.h"
#include "orchestrator/supervision/state.h"

struct wait {
    u32 tid;
    u64 sampled_at;
    u64 counted_until;
    struct process *process;
    struct wait_end_record end; /* until it comes, what the sample said */

    bool is_walked;
    struct window_stack *stack; /* NULL if there is none to count */
    size_t depth;
    u32 generation; /* of the catalog that numbers its locations */
    UT_hash_handle hh;
    struct wait *prev, *next;
};

static void wait_free(struct wait *wait)
{
    process_release(wait->process);
    free(wait->stack);
    free(wait);
}

static struct wait *find_open(const struct waits *waits, u32 tid)
{
    struct wait *wait;
    HASH_FIND(hh, waits->by_tid, &tid, sizeof(tid), wait);
    return wait;
}

static void forget_open(struct waits *waits, struct wait *wait)
{
    HASH_DEL(waits->by_tid, wait);
    wait_free(wait);
}

void waits_begin(struct supervisor *supervisor, const struct sample_record *sample,
                 struct process *process)
{
    struct wait *wait = find_open(&supervisor->waits, sample->thread.tid);
    if (wait)
        forget_open(&supervisor->waits, wait);
    wait = NEW(struct wait);
    wait->tid = sample->thread.tid;
    wait->sampled_at = wait->counted_until = sample->header.time;
    if (sample->stack_status == WALK_WAIT_NOT_SAMPLED)
        wait->counted_until = GREATER(wait->counted_until, supervisor->open.opened_at);
    wait->process = process_hold(process);
    wait->end = (struct wait_end_record){.scale = (u32)sample->weight, .state = sample->wait};
    HASH_ADD(hh, supervisor->waits.by_tid, tid, sizeof(wait->tid), wait);
}

/* `length` is that of the whole wait, or 0 if it goes on. */
static void count(struct supervisor *supervisor, struct wait *wait, enum wait_state state,
                  u64 until, u64 length)
{
    const struct verdict *verdict = verdict_of(supervisor, wait->process);
    struct window *window = &supervisor->open.off_cpu;
    struct window_stack *stack = wait->stack;
    if (!stack)
        return;
    for (size_t i = 0; wait->generation != supervisor->generation && i < wait->depth; i++)
        stack->locations[i] = catalog_carry_over(supervisor->catalog, stack->locations[i]);
    wait->generation = supervisor->generation;
    if (until <= wait->counted_until || verdict->is_off)
        return;

    stack->label_set = window_label_set(window, &verdict->labels);
    stack->wait = state;
    if (!window_add(window, stack, wait->depth, (until - wait->counted_until) * wait->end.scale,
                    supervisor->window_bytes_max))
        supervisor->counts.lost++;
    else if (length)
        window_add_latency(window, stack, wait->depth, length, wait->end.scale);
    wait->counted_until = until;
}

/* While a window waits for names, the catalog that an older stack refers to is not complete. */
static void count_if_ready(struct supervisor *supervisor, struct wait *wait)
{
    const struct wait_end_record *end = &wait->end;
    if (!wait->is_walked ||
        (wait->generation != supervisor->generation && supervisor->closed.catalog))
        return;
    count(supervisor, wait, end->state, end->woken_at, end->woken_at - end->left_at);
    count(supervisor, wait, WAIT_RUNNABLE, end->header.time, end->header.time - end->woken_at);
    DL_DELETE(supervisor->waits.ended, wait);
    wait_free(wait);
}

void waits_take_stack(struct supervisor *supervisor, const struct sample_record *sample,
                      const struct window_stack *stack, size_t depth)
{
    struct wait *wait = find_open(&supervisor->waits, sample->thread.tid);
    if (!wait || wait->sampled_at != sample->header.time)
        DL_FOREACH(supervisor->waits.ended, wait)
            if (wait->tid == sample->thread.tid && wait->sampled_at == sample->header.time)
                break;
    if (!wait)
        return;
    wait->is_walked = true;
    wait->stack = stack ? duplicate(stack, WINDOW_STACK_BYTES(depth)) : nullptr;
    wait->depth = depth;
    wait->generation = supervisor->generation;
    if (wait->end.left_at)
        count_if_ready(supervisor, wait);
}

void waits_end(struct supervisor *supervisor, const struct wait_end_record *record)
{
    struct wait *wait = find_open(&supervisor->waits, record->tid);
    if (!wait || wait->sampled_at != record->sampled_at)
        return;
    HASH_DEL(supervisor->waits.by_tid, wait);
    DL_APPEND(supervisor->waits.ended, wait);
    wait->end = *record;
    wait->counted_until = GREATER(wait->counted_until, record->left_at);
    /* The two times were read on different CPUs. */
    wait->end.woken_at = LESSER(GREATER(record->woken_at, record->left_at), record->header.time);
    count_if_ready(supervisor, wait);
}

void waits_count_ended(struct supervisor *supervisor)
{
    struct wait *wait, *next;
    DL_FOREACH_SAFE(supervisor->waits.ended, wait, next)
        count_if_ready(supervisor, wait);
}

void waits_count_open(struct supervisor *supervisor, u64 now)
{
    /* A wait whose end was lost would go on for ever. */
    struct waits *waits = &supervisor->waits;
    u64 lost = supervisor->store->wait_ends_lost;
    struct wait *wait, *next;
    HASH_ITER(hh, waits->by_tid, wait, next) {
        bool is_long = now >= wait->sampled_at + supervisor->open.times.period;
        if (lost != waits->lost || wait->process->retired)
            forget_open(waits, wait);
        else
            count(supervisor, wait, wait->end.state, is_long ? now : 0, 0);
    }
    waits->lost = lost;
}

void waits_done(struct waits *waits)
{
    struct wait *wait, *next;
    HASH_ITER(hh, waits->by_tid, wait, next)
        forget_open(waits, wait);
    DL_FOREACH_SAFE(waits->ended, wait, next)
        wait_free(wait);
    waits->ended = nullptr;
}
