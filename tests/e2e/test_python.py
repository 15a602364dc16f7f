"""CPython's frames, on programs whose stacks are known."""

import pprof
import pytest
import pythons
from harness import STACKWEAVE, TRUNCATED, record, run

CASES = pythons.FOLDER / "cases.py"


@pytest.fixture(params=[pythons.DEBIAN, pythons.SHARED], ids=lambda python: python.name)
def python(request):
    return request.param


def record_case(python, folder, *arguments):
    return record(folder, "--", *pythons.command(python), CASES, *arguments, frequency=999)


def python_frames(stack):
    return [frame.removesuffix("_[p]") for frame in stack.frames if frame.endswith("_[p]")]


def line_of(comment):
    lines = CASES.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


def test_shares(python, tmp_path):
    script = pythons.FOLDER / "shares.py"
    profile = record(tmp_path, "--", *pythons.command(python), script, 2, frequency=999)
    profile.expect_whole()
    profile.expect(lambda stack: stack.has("_start", "<module>_[p]", "main_[p]", "run_[p]"), 90)
    working = profile.under("run_[p]")
    working.expect_shares({"heavy_[p]": 60, "medium_[p]": 30, "light_[p]": 10})
    working.expect(lambda stack: not any("_PyEval_EvalFrame" in name for name in stack.frames), 100)
    callers = [["<module>", "main", "run", name, "spin"] for name in ("heavy", "medium", "light")]
    profile.under("spin_[p]").expect(lambda stack: python_frames(stack) in callers, 100)


def test_names_files_and_lines(python, tmp_path):
    output = tmp_path / "profile.pb.gz"
    command = *pythons.command(python), CASES, "names", 0.5
    run(STACKWEAVE, "record", "-f", 999, "-o", output, "--", *command)
    profile = pprof.read(output)

    def lines(name):
        frames = profile.frames(f"{name}_[p]")
        assert {(f.kind, f.file, f.module) for f in frames} == {("python", str(CASES), "cases")}
        return {frame.line for frame in frames}

    assert {frame.first_line for frame in profile.frames("Cart.add_[p]")} == {line_of("add starts")}
    counting = {line_of("spin tests"), line_of("spin counts")}
    assert counting <= lines("spin") <= {*counting, line_of("spin starts")}
    assert lines("Cart.add.<locals>.nested")
    callers = {
        tuple(frame.line for frame in sample.frames if frame.kind == "python")[2:-1]
        for sample in profile.samples
        if "spin_[p]" in sample.names
    }
    assert callers == {(line_of("names calls"), line_of("add calls"), line_of("nested calls"))}


def test_python_calls_c_calls_python(python, tmp_path):
    profile = record_case(python, tmp_path, "callbacks", 0.5)
    order = ["callbacks_[p]", "call_back", "middle_[p]", "call_back", "inner_[p]", "spin_[p]"]
    profile.under("spin_[p]").expect(lambda s: [f for f in s.frames if f in order] == order, 100)
    assert profile.share("spin_[p]") > 60


def test_threads_without_the_gil_keep_their_own_callers(python, tmp_path):
    profile = record_case(python, tmp_path, "threads", 1)
    unlocked = profile.under("burn_unlocked").where(python_frames)
    assert unlocked.total > 0.7 * profile.under("burn_unlocked").total
    unlocked.expect(lambda stack: stack.whole and python_frames(stack)[-1].endswith("without_gil"))
    for name in ("first_without_gil_[p]", "second_without_gil_[p]"):
        assert unlocked.share("Thread.run_[p]", "repeat_[p]", name, "burn_unlocked") > 10
    profile.under("spin_[p]").expect(lambda s: python_frames(s)[-2:] == ["with_gil", "spin"], 100)


def test_900_calls_deep(python, tmp_path):
    profile = record_case(python, tmp_path, "deep", 0.5, 900)
    wanted = ["<module>", "main", "deep", *["descend"] * 900, "repeat", "spin"]
    profile.under("spin_[p]").expect(lambda stack: stack.whole and python_frames(stack) == wanted)


def test_too_deep_is_marked(python, tmp_path):
    profile = record_case(python, tmp_path, "deep", 0.5, 3000).under("spin_[p]")
    profile.expect(lambda stack: stack.frames[0] == TRUNCATED, 100)
    profile.expect(lambda stack: set(python_frames(stack)) == {"descend", "repeat", "spin"}, 100)
    profile.expect(lambda stack: stack.frames.count("descend_[p]") >= 1000)
    assert "1,024" in profile.log
