"""Code from JITs that no helper knows is named from a perf map or a jitdump file."""

import contextlib
from pathlib import Path

import nodes
import pytest
from harness import WORKLOADS, record, run
from runtime_frames import js_frames

FIRST, SECOND, UNNAMED = "first (with spaces)", "second", "[generated code]"


@pytest.fixture(scope="module")
def jit(tmp_path_factory):
    program = tmp_path_factory.mktemp("jit") / "jit"
    run("gcc", "-O2", "-o", program, WORKLOADS / "jit/jit.c")
    return program


def in_container(jit, script):
    """A PID namespace and a /tmp of its own, so that the map is found only through them."""
    setup = f"exec 3<{jit}; mount -t tmpfs none /tmp; cd /tmp; cp /proc/self/fd/3 jit; chmod +x jit"
    return ["--", "unshare", "--pid", "--fork", "--mount-proc", "sh", "-ec", f"{setup}; {script}"]


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_a_reused_address_never_gets_the_other_name(jit, kind, tmp_path):
    profile = record(tmp_path, *in_container(jit, f"./jit {kind} 3")).under("burn")
    profile.expect_whole()
    first, second = profile.under("call_first"), profile.under("call_second")
    assert first.share(SECOND) == second.share(FIRST) == 0
    # Around the change of code, a sample cannot be told to be of one or the other.
    first.expect(lambda stack: stack.has_run("main", "call_first", FIRST, "burn"), at_least=60)
    second.expect(lambda stack: stack.has_run("main", "call_second", SECOND, "burn"), at_least=60)
    profile.expect(lambda stack: {FIRST, SECOND, UNNAMED} & set(stack.frames), at_least=100)


def test_another_users_map_is_ignored(jit, tmp_path):
    script = "touch perf-$$.map; chown nobody perf-$$.map; exec ./jit map 0.5"
    profile = record(tmp_path, *in_container(jit, f"chmod 755 /tmp; {script}")).under("burn")
    profile.expect(lambda stack: stack.has_run(UNNAMED, "burn") and stack.whole)


def record_node(folder, *command):
    """Node leaves files in its working directory, and a perf map in /tmp."""
    try:
        noting_pid = "sh", "-c", 'echo $$ >pid && exec "$@"', "sh"
        return record(folder, "--", *noting_pid, *command, frequency=999, cwd=folder)
    finally:
        with contextlib.suppress(FileNotFoundError):
            Path(f"/tmp/perf-{int((folder / 'pid').read_text())}.map").unlink()


def naming(text):
    return lambda stack: any(text in frame for frame in stack.frames)


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_a_node_that_we_cannot_read_is_named_from_its_file(flag, tmp_path):
    flags = flag, "--interpreted-frames-native-stack", "--no-turbo-inlining", "--no-opt"
    script = nodes.FOLDER / "shares.js"
    profile = record_node(tmp_path, *nodes.unreadable(tmp_path), *flags, script, 1.5)
    profile.expect_whole()
    working = profile.where(naming(f"run {script}"))
    assert working.total > 0.6 * profile.total, profile
    working.expect(lambda stack: UNNAMED not in stack.frames, 98)
    assert abs(working.percent(naming(f"heavy {script}")) - 60) < 8, working


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_the_file_names_only_what_the_helper_does_not(flag, tmp_path):
    flags = flag, "--interpreted-frames-native-stack"
    command = *nodes.SYSTEM.command(), *flags, nodes.FOLDER / "cases.js", 0.5, "Wasm"
    profile = record_node(tmp_path, *command)
    nodes.expect_sound(profile)
    busy = profile.under("imported_[js]")
    busy.expect(lambda stack: js_frames(stack)[-1] == "spin", 90)
    busy.expect(lambda stack: stack.has("repeat_[js]", "caseWasm_[js]"))
    busy.expect(lambda stack: UNNAMED not in stack.frames, 90)
