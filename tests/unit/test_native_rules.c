/* Unwind rules: from call-frame information, and inferred without it. */
#include "tests/unit/native_support.h"

#include "native/unwind/cfi.h"
#include "native/unwind/inferred.h"
#include "native/unwind/instruction.h"

/* Never run. A label marks an instruction whose rule is checked. */
__asm__(".text\n"
        "described: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "at_pushed: mov %rsp, %rbp; .cfi_def_cfa_register %rbp; .cfi_offset %rbx, -24\n"
        "at_framed: nop; .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06, 0x10, 6, 2, 0x76, 0\n"
        "at_realigned: nop; .cfi_escape 0x0f, 5, 0x77, 40, 0x06, 0x23, 8; .cfi_restore %rbp\n"
        "at_saved_sp: nop; .cfi_def_cfa %rsp, 0; .cfi_register %rip, %rdi\n"
        "at_vfork: nop; .cfi_def_cfa %rsp, 0x1000000; .cfi_offset %rip, -8\n"
        "at_too_large: nop; .cfi_def_cfa %rsp, 8; .cfi_undefined %rip\n"
        "at_root: nop; .cfi_endproc\n"

        "branches: .cfi_startproc; nop; .cfi_def_cfa_offset 4000; .cfi_offset %rbx, -16\n"
        ".cfi_remember_state; nop; .cfi_def_cfa_offset 8; .cfi_restore %rbx\n"
        "at_left: .fill 5000, 1, 0x90; .cfi_restore_state\n"
        "at_restored: nop; .cfi_escape 0x0f, 7, 0x77, 0xa8, 0, 0x06, 0x23, 0x88, 0\n"
        "at_padded: nop; .cfi_def_cfa %rsp, 8; .cfi_val_offset %rbp, -16; .cfi_escape 0x2e, 32\n"
        "at_computed: nop; .cfi_escape 0x2d\n"
        "at_not_understood: nop; .cfi_def_cfa_offset 16\n"
        "at_after_that: nop; .cfi_endproc\n"

        "returns: push %rbx; push %rbp; sub $24, %rsp\n"
        "at_body: test %edi, %edi; jne 1f; add $24, %rsp; pop %rbp\n"
        "at_epilogue: pop %rbx; ret\n"
        "1: at_abort: call *%rax\n"
        "at_next_function: xor %eax, %eax; ret\n"

        "endless: push %r12; sub $16, %rsp\n"
        "at_loop: call *%rax; jmp at_loop\n"

        "clones: syscall\n"
        "at_cloned: test %eax, %eax; jnz 1f; xor %ebp, %ebp; pop %rdi\n"
        "at_child: call *%r9; hlt\n"
        "1: at_parent: ret\n"

        "other_call: syscall\n"
        "at_other_result: test %eax, %eax; js 1f; nop; 1: ret; xor %ebp, %ebp; hlt\n"

        "at_before_trampoline: nop; mov $15, %rax; syscall; hlt\n"
        "at_opaque: jmp *%rax\n");

struct wanted_label {
    const char *name;
    u64 address;
};

static void note_address(void *context, const char *name, const Elf64_Sym *symbol)
{
    struct wanted_label *label = context;
    if (strcmp(name, label->name) == 0)
        label->address = symbol->st_value;
}

static union unwind_rule rule_at(struct module *module, u64 address)
{
    union unwind_rule rules[CHUNK_BYTES];
    u64 offset = file_offset_of(module, address);
    size_t count = rules_for_chunk(module, offset >> CHUNK_BITS, rules);
    union unwind_rule rule = rule_in(rules, count, offset % CHUNK_BYTES);
    rule.start = 0;
    return rule;
}

static void expect_rule(const char *label, enum rule_kind kind, u64 base, s64 offset, s64 fp_slot,
                        s64 bx_slot)
{
    AUTO(module) *module = open_file("/proc/self/exe");
    struct wanted_label place = {label, 0};
    visit_symbols(symtab_of(module_elf(module)), note_address, &place);
    assert_true(place.address);
    union unwind_rule wanted = {
        .kind = kind, .base = base, .offset = offset, .fp_slot = fp_slot, .bx_slot = bx_slot};
    union unwind_rule found = rule_at(module, place.address);
    if (found.bits != wanted.bits)
        fail_msg("%s: rule %#lx, not %#lx", label, found.bits, wanted.bits);
}

static void rules_from_tables(UNUSED void **state)
{
    expect_rule("at_left", RULE_OFFSET, REGISTER_SP, 8, 0, 0);
    expect_rule("at_restored", RULE_OFFSET, REGISTER_SP, 4000, 0, -2);
    expect_rule("at_padded", RULE_INDIRECT_RETURN, REGISTER_SP, 40, 0, -2);
    expect_rule("at_computed", RULE_OFFSET, REGISTER_SP, 8, SLOT_LOST, -2);
    expect_rule("at_not_understood", RULE_NONE, 0, 0, 0, 0);
    expect_rule("at_after_that", RULE_NONE, 0, 0, 0, 0);
    expect_rule("at_pushed", RULE_OFFSET, REGISTER_SP, 16, -2, 0);
    expect_rule("at_framed", RULE_OFFSET, REGISTER_FP, 16, -2, -3);
    expect_rule("at_realigned", RULE_INDIRECT, REGISTER_FP, -8, SLOT_AT_FP, -3);
    expect_rule("at_saved_sp", RULE_INDIRECT_RETURN, REGISTER_SP, 40, 0, -3);
    expect_rule("at_vfork", RULE_IN_REGISTER, REGISTER_DI, 0, 0, -3);
    expect_rule("at_too_large", RULE_NONE, 0, 0, 0, 0);
    expect_rule("at_root", RULE_ROOT, 0, 0, 0, 0);
}

static void rules_from_instructions(UNUSED void **state)
{
    expect_rule("at_body", RULE_OFFSET, REGISTER_SP, 48, -3, -2);
    expect_rule("at_epilogue", RULE_OFFSET, REGISTER_SP, 16, 0, -2);
    expect_rule("at_abort", RULE_OFFSET, REGISTER_SP, 48, -3, -2);
    expect_rule("at_next_function", RULE_OFFSET, REGISTER_SP, 8, 0, 0);
    expect_rule("at_loop", RULE_OFFSET, REGISTER_SP, 32, 0, 0);
    expect_rule("at_cloned", RULE_CLONE, REGISTER_SP, 8, 0, 0);
    expect_rule("at_other_result", RULE_OFFSET, REGISTER_SP, 8, 0, 0);
    expect_rule("at_child", RULE_ROOT, 0, 0, 0, 0);
    expect_rule("at_parent", RULE_OFFSET, REGISTER_SP, 8, 0, 0);
    expect_rule("at_before_trampoline", RULE_SIGNAL, 0, 0, 0, 0);
    expect_rule("at_opaque", RULE_FRAME_POINTER, 0, 0, 0, 0);
}

static void rules_for_the_plt(UNUSED void **state)
{
    AUTO(module) *module = open_libc();
    union unwind_rule rule =
        rule_at(module, section_named(module_elf(module), ".plt").address + 32);
    assert_int_equal(rule.kind, RULE_PLT);
    assert_int_equal(rule.offset, 11);
}

static void data_has_no_rules(UNUSED void **state)
{
    AUTO(module) *module = open_libc();
    union unwind_rule rules[CHUNK_BYTES];
    const u64 chunks[] = {0, module_image(module).size >> CHUNK_BITS, 1UL << 40};
    for (size_t i = 0; i < LENGTH(chunks); i++) {
        assert_int_equal(rules_for_chunk(module, chunks[i], rules), 1);
        assert_int_equal(rules[0].bits, 0);
    }
}

struct tally {
    size_t right, wrong, unknown;
};

static void compare_function(struct module *module, struct extent code, u64 text,
                             struct tally *tally)
{
    union unwind_rule rules[2][CHUNK_BYTES];
    struct rule_list told = {rules[0], 0, code.start};
    struct rule_list inferred = {rules[1], 0, code.start};
    rule_list_add(&inferred, code.start, rule_of_kind(RULE_NONE));
    assert_true(cfi_add_rules(module, code, &told, &(struct extent){}));
    inferred_add_rules(module, code, text, &inferred);
    for (u64 address = code.start; address < code.end;) {
        struct instruction instruction = instruction_at(module, address);
        union unwind_rule a = rule_in(told.rules, told.count, address - code.start);
        union unwind_rule b = rule_in(inferred.rules, inferred.count, address - code.start);
        address += instruction.length;
        if (instruction.flow == FLOW_PADDING || (a.kind == b.kind && a.base != b.base))
            continue;
        if (b.kind == RULE_FRAME_POINTER)
            tally->unknown++;
        else if (a.kind == b.kind && a.offset == b.offset)
            tally->right++;
        else
            tally->wrong++;
    }
}

static void inference_agrees_with_the_tables_of_libc(UNUSED void **state)
{
    AUTO(module) *module = open_libc();
    struct section text = section_named(module_elf(module), ".text");
    struct tally tally = {};
    struct extent code;
    for (u64 at = text.address; at < text.address + text.data.size; at = code.end)
        if (cfi_find_function(module, at, &code))
            compare_function(module, overlap(code, (struct extent){at, at + CHUNK_BYTES}),
                             text.address, &tally);
    print_message("%zu right, %zu wrong, %zu unknown\n", tally.right, tally.wrong, tally.unknown);
    assert_true(tally.right > 100000);
    assert_true(tally.wrong < tally.right / 200);
    assert_true(tally.unknown < tally.right / 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_from_tables),
        cmocka_unit_test(rules_from_instructions),
        cmocka_unit_test(rules_for_the_plt),
        cmocka_unit_test(data_has_no_rules),
        cmocka_unit_test(inference_agrees_with_the_tables_of_libc),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
