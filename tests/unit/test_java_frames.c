/* How much of its frame HotSpot's compiled code has built, whatever lies before that code. */
#include "tests/unit/native_support.h"

#include "native/user_walk.h"
#include "runtimes/java/x86_64.h"

#define CODE 0x10000

static enum java_frame_state state_at(const char *before, const char *code, u64 offset)
{
    u8 bytes[4 * CODE_BEFORE_PC] = {};
    (void)stpcpy(stpcpy((char *)bytes + CODE_BEFORE_PC - strlen(before), before), code);
    CLEANUP(buffer_done) struct buffer copies = {};
    memory_copies_add(&copies, CODE - CODE_BEFORE_PC, bytes, sizeof(bytes));
    static struct user_walk walk;
    static struct process_memory memory;
    memory = (struct process_memory){-1, copies.items, copies.count};
    user_walk_begin(&walk, &memory, nullptr);
    return java_frame_state(CODE, CODE + offset, true);
}

static void what_is_left_of_earlier_code_does_not_count(UNUSED void **state)
{
    /* Nothing; sub rsp, 32; push rbp; mov rbp, rsp */
    const char *leftovers[] = {"", "\x48\x83\xec\x20\x90\x90", "\x55", "\x48\x8b\xec"};
    const char *pushing = "\x55\x48\x83\xec\x10\x90";             /* push rbp; sub rsp, 16; nop */
    const char *storing = "\x48\x83\xec\x18\x48\x89\x6c\x24\x10"; /* sub; mov [rsp + 16], rbp */
    for (size_t i = 0; i < LENGTH(leftovers); i++) {
        assert_int_equal(state_at(leftovers[i], pushing, 0), JAVA_FRAME_NONE);
        assert_int_equal(state_at(leftovers[i], pushing, 1), JAVA_FRAME_FP_ONLY);
        assert_int_equal(state_at(leftovers[i], pushing, 5), JAVA_FRAME_WHOLE);
        assert_int_equal(state_at(leftovers[i], storing, 0), JAVA_FRAME_NONE);
        assert_int_equal(state_at(leftovers[i], storing, 4), JAVA_FRAME_ROOM_ONLY);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_left_of_earlier_code_does_not_count)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
