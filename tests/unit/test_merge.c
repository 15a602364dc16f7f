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
        .heap_was_walked = heap != NULL,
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
        {"AEBEC", WALK_WHOLE, NULL, WALK_WHOLE, "A?EB?EC", WALK_WHOLE},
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

/* Takes a true stack apart into its two lists, and expects the merge to give it back. */
static void test_any_true_stack_comes_back(UNUSED void **state)
{
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        char stack[16] = "", heap[64] = "", truth[64] = "";
        size_t depth = 1 + (size_t)rand_r(&seed) % 9, heap_at = 0, truth_at = 0;
        for (size_t i = 0; i < depth; i++) {
            if (i == depth - 1 || rand_r(&seed) % 2) {
                stack[i] = truth[truth_at++] = (char)('F' + rand_r(&seed) % 20);
                continue;
            }
            stack[i] = 'E';
            for (int frames = 1 + rand_r(&seed) % 4; frames > 0; frames--)
                heap[heap_at++] = truth[truth_at++] = (char)('a' + rand_r(&seed) % 26);
            heap[heap_at++] = (char)(round % 2 ? '|' : '0' + i);
        }
        enum walk_status status;
        assert_string_equal(merged_text(stack, WALK_WHOLE, heap, WALK_WHOLE, &status), truth);
        assert_int_equal(status, WALK_WHOLE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_known_merges),
        cmocka_unit_test(test_any_true_stack_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
