"""CPython's frames, on programs whose stacks are known."""

import re
import shutil
from pathlib import Path

import pprof
import pytest
import pythons
from harness import ROOT, SHARES_SECONDS, TRUNCATED, record, run
from runtime_frames import MISSED, expect_named, python_frames

CASES = pythons.FOLDER / "cases.py"
SHARES = pythons.FOLDER / "shares.py"

python = pythons.fixture()


def record_case(python, folder, *arguments):
    """Writes profile.pb.gz too."""
    command = *pythons.command(python), CASES, *arguments
    return record(folder, "-o", folder / "profile.pb.gz", "--", *command, frequency=999)


def stored_calls(folder, function):
    """The Python frames of each stored sample that is in this function."""
    samples = pprof.read(folder / "profile.pb.gz").samples
    return [
        [frame for frame in sample.frames if frame.kind == "python"]
        for sample in samples
        if f"{function}_[p]" in sample.names
    ]


def line_of(comment):
    lines = CASES.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


def test_layout_table_agrees_with_the_headers(python, tmp_path):
    source = pythons.FOLDER / "offsets.c"
    run("gcc", f"-I{ROOT}", *pythons.include_options(python), "-o", tmp_path / "offsets", source)
    assert run(tmp_path / "offsets").stdout == "0 not compared\n"


def test_shares(python, tmp_path):
    profile = record(
        tmp_path, "--", *pythons.command(python), SHARES, SHARES_SECONDS, frequency=999
    )
    profile.expect_whole()
    expect_named(profile, python_frames)
    profile.expect(lambda stack: stack.has("PyEval_EvalCode", "<module>_[p]", "run_[p]"), 90)
    profile.under("run_[p]").expect_shares({"heavy_[p]": 60, "medium_[p]": 30, "light_[p]": 10})
    spinning = profile.under("spin_[p]")
    callers = [["<module>", "main", "run", name, "spin"] for name in ("heavy", "medium", "light")]
    spinning.expect(lambda stack: python_frames(stack) in callers, 100)
    spinning.expect(lambda stack: not any("EvalFrameDefault" in name for name in stack.frames))


def test_names_files_and_lines(python, tmp_path):
    record_case(python, tmp_path, "names", 0.4)
    stacks = [frames[-5:] for frames in stored_calls(tmp_path, "spin")]
    assert {(f.file, f.module) for frames in stacks for f in frames} == {(str(CASES), "cases")}

    constructor, nested = "Cart.__init__", "Cart.__init__.<locals>.nested"
    if pythons.version_of(python) < (3, 11):
        constructor, nested = "__init__", "nested"
    assert {tuple((f.name, f.line) for f in frames[:-1]) for frames in stacks} == {
        (
            ("repeat_[p]", line_of("repeat calls")),
            ("shop_[p]", line_of("shop calls")),
            (f"{constructor}_[p]", line_of("constructor calls")),
            (f"{nested}_[p]", line_of("nested calls")),
        )
    }
    assert {frames[2].first_line for frames in stacks} == {line_of("constructor starts")}
    loop = {line_of("spin tests"), line_of("spin counts")}
    assert loop <= {frames[-1].line for frames in stacks} <= {*loop, line_of("spin starts")}


def test_other_scripts_and_long_functions(python, tmp_path):
    record_case(python, tmp_path, "scripts", 0.3)
    callers = {frames[-2] for frames in stored_calls(tmp_path, "spin")}
    is_old = pythons.version_of(python) < (3,)
    assert {(frame.name, frame.file, frame.line) for frame in callers} == {
        ("f_[p]" if is_old else f"f{letter}_[p]", letter, 302) for letter in "éλ𠀀"
    }


def test_python_calls_c_calls_python(python, tmp_path):
    profile = record_case(python, tmp_path, "callbacks", 0.4)
    order = ["callbacks_[p]", "call_back", "middle_[p]", "call_back", "inner_[p]", "spin_[p]"]
    profile.under("spin_[p]").expect(lambda s: [f for f in s.frames if f in order] == order, 100)
    assert profile.share("spin_[p]") > 50


def test_entering_and_leaving_the_eval_loop(python, tmp_path):
    profile = record_case(python, tmp_path, "calls", 1.5).under("calls_[p]")
    assert profile.total > 1000
    profile.expect_whole()
    start = ["<module>_[p]", "main_[p]", "calls_[p]", "repeat_[p]", "chatter_[p]"]
    endings = ["tick_[p]"], ["call_back", "tick_[p]"], ["ticking_[p]", "tick_[p]"]

    def is_possible(stack):
        found = [name for name in stack.frames if name.endswith("_[p]") or name == "call_back"]
        return any(found == [*start, *ending][: len(found)] for ending in endings)

    profile.expect(is_possible, 100)


def test_threads_without_the_gil_keep_their_own_callers(python, tmp_path):
    profile = record_case(python, tmp_path, "threads", 1)
    unlocked = profile.under("burn_unlocked").where(python_frames)
    assert unlocked.total > 0.7 * profile.under("burn_unlocked").total
    unlocked.expect(lambda stack: stack.whole and python_frames(stack)[-1].endswith("without_gil"))
    for name in ("first_without_gil_[p]", "second_without_gil_[p]"):
        assert unlocked.share("repeat_[p]", name, "burn_unlocked") > 10
    profile.under("spin_[p]").expect(lambda s: python_frames(s)[-2:] == ["with_gil", "spin"], 100)


def test_generators_and_asyncio(python, tmp_path):
    profile = record_case(python, tmp_path, "generators", 0.3).under("spin_[p]")
    wanted = ["<module>", "main", "generators", "repeat", "consume", "relay", "produce", "spin"]
    profile.expect(lambda stack: python_frames(stack) == wanted, 100)
    profile.expect_whole()
    if pythons.version_of(python) >= (3, 5):
        profile = record_case(python, tmp_path, "tasks", 0.3).under("spin_[p]")
        profile.expect(lambda stack: stack.whole and stack.has("tasks_[p]", "run_[p]", "step_[p]"))
        assert {tuple(python_frames(stack)[-3:]) for stack in profile.stacks} == {
            (task, "step", "spin") for task in ("first_task", "second_task")
        }


def test_deep_stacks_arrive_whole(python, tmp_path):
    # Before 3.11 each call takes up to six native frames, of the 1,024.
    depth = 900 if pythons.version_of(python) >= (3, 11) else 150
    profile = record_case(python, tmp_path, "deep", 0.3, depth)
    wanted = ["<module>", "main", "deep", *["descend"] * depth, "repeat", "spin"]
    profile.under("spin_[p]").expect(lambda stack: stack.whole and python_frames(stack) == wanted)


def test_too_deep_is_marked(python, tmp_path):
    profile = record_case(python, tmp_path, "deep", 0.3, 3000).under("spin_[p]")
    profile.expect(lambda stack: stack.frames[0] == TRUNCATED, 100)
    profile.expect(lambda stack: set(python_frames(stack)) == {"descend", "repeat", "spin"}, 100)
    profile.expect(lambda stack: stack.frames.count("descend_[p]") >= 600)
    assert "1,024" in profile.log


@pytest.mark.parametrize(("calls", "names"), [(1, 100), (100, 10)], ids=["once", "until-memoised"])
def test_code_that_is_made_and_freed_all_the_time(python, tmp_path, calls, names):
    profile = record_case(python, tmp_path, "churn", 1, calls)
    profile.expect_whole()
    expect_named(profile, python_frames)
    stacks = [frames[3:] for frames in stored_calls(tmp_path, "spin")]
    named = [frames for frames in stacks if all(frame.file for frame in frames)]
    assert len({frames[1].name for frames in named}) > names
    for caller, made, body, _ in named:
        number = int(re.fullmatch(r"made_(\d+)_\[p\]", made.name)[1])
        assert (caller.file, body.name) == (f"via_{number % 7}", "body_[p]")
        assert (made.file, made.line) == (f"made_{number}.py", 2)
        assert (body.file, body.line) == (f"made_{number}.py", 4)


def test_forked_workers_from_their_first_sample(python, tmp_path):
    workers = record_case(python, tmp_path, "workers", 0.3, 40).of("worker")
    assert workers.total > 200
    workers.expect(lambda stack: MISSED not in stack.frames)
    expect_named(workers, python_frames)
    spinning = workers.under("spin_[p]")
    assert spinning.total > workers.total / 2
    spinning.expect(lambda stack: stack.whole and stack.has("workers_[p]", "work_briefly_[p]"))


def test_scripts_of_200_ms(python, tmp_path):
    again = "sh", "-c", 'for run in 1 2 3 4; do "$@"; done', "sh"
    profile = record(tmp_path, "--", *again, *pythons.command(python), SHARES, 0.2, frequency=999)
    expect_named(profile, python_frames)
    profile.expect(lambda stack: stack.has("<module>_[p]", "main_[p]", "run_[p]"), 60)


@pytest.mark.parametrize(
    "check",
    [
        test_shares,
        test_names_files_and_lines,
        test_python_calls_c_calls_python,
        test_threads_without_the_gil_keep_their_own_callers,
        test_deep_stacks_arrive_whole,
    ],
)
def test_shared_libpython(check, tmp_path):
    check(pythons.SHARED, tmp_path)


def patch_variable(program, name, offset, value):
    """Changes the bytes that the file holds for an exported variable."""
    address = re.search(rf"(\w+) . {name}$", run("nm", "-D", program).stdout, re.M)[1]
    place = run("objdump", "-F", "-s", f"--start-address=0x{address}", program).stdout
    with program.open("r+b") as file:
        file.seek(int(re.search(r"file offset: (\w+)", place)[1], 16) + offset)
        file.write(value)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (("Py_Version", 2, b"\x63"), "version 3.99 is not supported"),
        (("Py_Version", 0, b"\xa1"), "version 3.11 (pre-release) is not supported"),
        (("PyCode_Type", 32, b"\xc0"), "this build's objects differ from those of 3.11"),
    ],
)
def test_an_unknown_build_gets_native_stacks_and_one_line(change, reason, tmp_path):
    program = Path(shutil.copy("/usr/bin/python3", tmp_path))
    patch_variable(program, *change)
    profile = record(tmp_path, "--", program, "-B", SHARES, 0.3)
    assert profile.log.count(f"runs Python, but gets only native frames: {reason}\n") == 1
    profile.expect(lambda stack: not python_frames(stack) and MISSED not in stack.frames, 100)
    assert profile.share("_start", "Py_BytesMain", "_PyEval_EvalFrameDefault") > 80
