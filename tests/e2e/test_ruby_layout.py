"""Holds Ruby's table of offsets against the VM's own header, which 2.6 to 3.2 install."""

import re

import matrix
from harness import ROOT, run
from rubies import DEBIAN12, conda, version_of

ruby = matrix.fixture(
    default=DEBIAN12, oldest=conda("2.6"), newest=conda("3.2"), others=[conda("2.7"), conda("3.1")]
)


def at(struct, *fields):
    return [f"__builtin_offsetof(struct {struct}, {field})" if field else "0" for field in fields]


def row_of(version):
    """For each macro of a row in layout.c, its arguments as C expressions."""
    body, is_3 = "rb_iseq_constant_body", version >= (3, 0)
    serial = "method_serial" if version >= (2, 7) else None
    return {
        "THREAD": [
            *at("rb_thread_struct", "vm", "ec"),
            *at("rb_vm_struct", None if is_3 else "running_thread"),
            *at("rb_execution_context_struct", "vm_stack", "machine.stack_start"),
        ],
        "FRAME": [
            "sizeof(rb_control_frame_t)",
            *at("rb_control_frame_struct", "ep", "jit_return" if is_3 else None),
        ],
        "BODY": at(
            body, "iseq_size", "iseq_encoded", "location", "location.base_label", "local_iseq"
        ),
        "DEFINITION": at("rb_method_definition_struct", "body.iseq.iseqptr", "original_id", serial),
        "LINES": at(body, "insns_info.body", "insns_info.size", "insns_info.succ_index_table"),
    }


def test_layout_matches_the_header(ruby, tmp_path):
    version = version_of(ruby)
    header = next((ruby.prefix / "include").glob("*/*/rb_mjit_min_header-*.h"))
    table = (ROOT / "runtimes/ruby/layout.c").read_text()
    row = re.search(rf"\{{{version[0]}, {version[1]}, (.*?)\}}\}},\n", table, re.S)[1]
    checks = []
    for macro, expressions in row_of(version).items():
        numbers = re.search(rf"{macro}\((.*?)\)", row)[1].split(", ")
        pairs = zip(numbers[: len(expressions)], expressions, strict=True)
        checks += [f'_Static_assert({number} == {wanted}, "{macro}");' for number, wanted in pairs]
    (tmp_path / "check.c").write_text("\n".join([f'#include "{header}"', *checks, ""]))
    run("gcc", "-std=gnu17", "-fpermissive", "-w", "-fsyntax-only", tmp_path / "check.c")
