#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "orchestrator/profile/merge.h"

#define EVAL_LOOP 0x1000
#define FRAME_BYTES 0x100
#define STACK_BASE 0x7000

/*
 * Lists are spelled innermost first. Stack: `E` is an eval loop, any other capital a function.
 * Heap: small letters are frames, `|` ends a group, and a digit ends one with an anchor in the
 * stack frame of that index. Result: `?` is missed runtime frames and `~` missed native ones.
 */
static const char *merged_text(const char *stack, enum walk_status stack_status, const char *heap,
                               enum walk_status heap_status, enum walk_status *ret_status)
{
    static const struct attachment attachment = {
        .eval_loop_count = 1,
        .eval_loops = {{EVAL_LOOP, EVAL_LOOP + 1}},
    };
    static struct merged merged;
    static char text[256];
    struct raw_frame stack_frames[64], heap_frames[64];
    struct merge_input input = {
        .stack = {stack_frames, strlen(stack), stack_status},
        .heap = {heap_frames, heap ? strlen(heap) : 0, heap_status},
        .heap_was_walked = heap != nullptr,
        .attachment = &attachment,
    };
    for (size_t i = 0; i < input.stack.count; i++)
        stack_frames[i] = (struct raw_frame){
            .kind = RAW_NATIVE,
            .address = stack[i] == 'E' ? EVAL_LOOP : 1,
            .extra = STACK_BASE + i * FRAME_BYTES,
            .key = (u64)stack[i],
        };
    for (size_t i = 0; i < input.heap.count; i++) {
        bool anchored = heap[i] >= '0' && heap[i] <= '9';
        heap_frames[i] = (struct raw_frame){
            .kind = anchored || heap[i] == '|' ? RAW_GROUP_END : RAW_RUNTIME,
            .address = anchored ? STACK_BASE + (u64)(heap[i] - '0') * FRAME_BYTES + 8 : 0,
            .key = (u64)heap[i],
        };
    }
    merge(&input, &merged);
    for (size_t i = 0; i < merged.count; i++) {
        const struct merged_frame *each = &merged.frames[i];
        text[i] = (char)(each->frame ? each->frame->key : (u64) " ?~"[each->marker]);
    }
    text[merged.count] = '\0';
    *ret_status = merged.status;
    return text;
}

static void test_known_merges(UNUSED void **state)
{
    static const struct {
        const char *stack;
        enum walk_status stack_status;
        const char *heap;
        enum walk_status heap_status;
        const char *merged;
        enum walk_status status;
    } cases[] = {
        {"ABC", WALK_WHOLE, "", WALK_WHOLE, "ABC", WALK_WHOLE},
        {"AEBEC", WALK_WHOLE, "ab|c|", WALK_WHOLE, "AabBcC", WALK_WHOLE},
        /* An anchor finds an eval loop's nameless cold part. */
        {"AXBEC", WALK_WHOLE, "ab1c3", WALK_WHOLE, "AabBcC", WALK_WHOLE},
        /* The innermost eval loop has no frame yet. */
        {"EBEC", WALK_WHOLE, "c|", WALK_WHOLE, "EBcC", WALK_WHOLE},
        {"EBEC", WALK_WHOLE, "c2", WALK_WHOLE, "EBcC", WALK_WHOLE},
        /* More groups than eval loops: none can be placed for sure. */
        {"AEC", WALK_WHOLE, "a|c|", WALK_WHOLE, "A?EC", WALK_WHOLE},
        {"AEBEC", WALK_WHOLE, nullptr, WALK_WHOLE, "A?EB?EC", WALK_WHOLE},
        {"AEBEC", WALK_WHOLE, "a1", WALK_BAD_RUNTIME_FRAME, "AaB?EC", WALK_WHOLE},
        {"AEC", WALK_WHOLE, "abc", WALK_TOO_DEEP, "Aabc", WALK_TOO_DEEP},
        {"AEB", WALK_NO_RULE, "a1b7c9", WALK_WHOLE, "AaB~b~c", WALK_NO_RULE},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        enum walk_status status;
        assert_string_equal(merged_text(cases[i].stack, cases[i].stack_status, cases[i].heap,
                                        cases[i].heap_status, &status),
                            cases[i].merged);
        assert_int_equal(status, cases[i].status);
    }
}

struct true_stack {
    char whole[64], stack[16], heap[64];
};

/* Makes up a stack in which no frame comes twice, and takes it apart into its two lists. */
static struct true_stack true_stack(unsigned *seed)
{
    struct true_stack made = {"", "", ""};
    size_t depth = 1 + (size_t)rand_r(seed) % 9, heap_at = 0, whole_at = 0;
    bool anchored = rand_r(seed) % 2;
    char next = 'a';
    for (size_t i = 0; i < depth; i++) {
        if (i == depth - 1 || rand_r(seed) % 2) {
            made.stack[i] = made.whole[whole_at++] = (char)('F' + i);
            continue;
        }
        made.stack[i] = 'E';
        for (int frames = 1 + rand_r(seed) % 3; frames > 0; frames--)
            made.heap[heap_at++] = made.whole[whole_at++] = next++;
        made.heap[heap_at++] = (char)(anchored ? '0' + i : '|');
    }
    return made;
}

static void test_any_true_stack_comes_back(UNUSED void **state)
{
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        struct true_stack truth = true_stack(&seed);
        enum walk_status status;
        assert_string_equal(merged_text(truth.stack, WALK_WHOLE, truth.heap, WALK_WHOLE, &status),
                            truth.whole);
        assert_int_equal(status, WALK_WHOLE);
    }
}

static enum walk_status cut_short(char *list, enum walk_status why, unsigned *seed)
{
    if (!*list || rand_r(seed) % 3 == 0)
        return WALK_WHOLE;
    list[(size_t)rand_r(seed) % strlen(list)] = '\0';
    return why;
}

/* If either walk stops early, frames keep their order, and each gap has a marker or a status. */
static void test_no_frame_is_lost_in_silence(UNUSED void **state)
{
    unsigned seed = 2;
    for (int round = 0; round < 20000; round++) {
        struct true_stack truth = true_stack(&seed);
        enum walk_status status, stack_status = cut_short(truth.stack, WALK_NO_RULE, &seed);
        enum walk_status heap_status = cut_short(truth.heap, WALK_BAD_RUNTIME_FRAME, &seed);
        const char *merged =
            merged_text(truth.stack, stack_status, truth.heap, heap_status, &status);

        const char *next = truth.whole;
        bool is_marked = false;
        for (const char *frame = merged; *frame; frame++) {
            if (strchr("?~E", *frame)) {
                is_marked |= *frame != 'E';
                continue;
            }
            const char *found = strchr(next, *frame);
            if (!found || (found != next && !is_marked))
                fail_msg("%s and %s, of %s, gave %s", truth.stack, truth.heap, truth.whole, merged);
            next += strcspn(next, (char[]){*frame, '\0'}) + 1;
            is_marked = false;
        }
        assert_true(!*next || status != WALK_WHOLE);
        for (const char *frame = truth.heap; *frame; frame++)
            assert_true(*frame < 'a' || *frame > 'z' || strchr(merged, *frame));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_known_merges),
        cmocka_unit_test(test_any_true_stack_comes_back),
        cmocka_unit_test(test_no_frame_is_lost_in_silence),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
