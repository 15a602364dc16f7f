"""Past each limit in docs/record.md comes a refusal or a visible cut, in bounded memory and time.

The limits on processes and on code addresses are too high to reach here: see unit/test_limits.c.
"""

import gzip
import re

import hosts
import pytest
from harness import ROOT, STACKWEAVE, TRUNCATED, Profile, children_of, fields_of, run
from hosts import SHARES
from native_programs import compile_c

SCALE = ROOT / "build/workloads/scale"
MIB = 1 << 20


def capped(*arguments, memory=192 * MIB, cpu_seconds=20):
    """The kernel holds each of our processes to these. Threads' stacks count, so they are small."""
    limits = f"--data={memory}", f"--cpu={cpu_seconds}", f"--stack={MIB}:"
    return run("prlimit", *limits, STACKWEAVE, *arguments, check=False, timeout=90)


def capped_profile(folder, *command, frequency=499):
    output = folder / "profile.folded"
    usual_stack = "prlimit", f"--stack={8 * MIB}:"
    result = capped("record", "-f", frequency, "-o", output, "--", *usual_stack, *command)
    assert result.returncode == 0, result.stderr
    return Profile.read(output, result.stderr)


def expect_refusal(result, status, words):
    (line,) = result.stderr.splitlines()
    assert result.returncode == status and words in line, line


def test_frequency(tmp_path):
    profile = capped_profile(tmp_path, SHARES, 0.5, frequency=10_000)
    lost = re.search(r"(\d+) of \d+ samples .* were lost", profile.log)
    assert profile.total + int(lost[1] if lost else 0) > 0.8 * 5000
    profile.expect(lambda stack: stack.has("main", "run"), at_least=80)
    refused = capped("record", "-f", 10_001, "-o", tmp_path / "x.html", "--", "true", cpu_seconds=1)
    expect_refusal(refused, 2, "from 1 to 10000")


def test_native_depth(tmp_path):
    profile = capped_profile(tmp_path, SCALE, "depth", 50_000, 0.5, frequency=199)
    deep = profile.under("heavy")
    deep.expect(lambda stack: stack.frames[0] == TRUNCATED, at_least=100)
    assert max(sum("_[k]" not in frame for frame in s.frames) for s in deep.stacks) == 1 + 1024
    assert "are truncated" in profile.log


def test_interpreter_depth_and_name_length(tmp_path):
    script = (
        "import sys, time; sys.setrecursionlimit(10**6)\n"
        "def spin():\n while time.process_time() < 0.7: sum(range(9999))\n"
        "spin.__code__ = spin.__code__.replace(co_qualname='é' * 10**6)\n"
        "def descend(n): descend(n - 1) if n else spin()\n"
        "descend(100_000)"
    )
    profile = capped_profile(tmp_path, "/usr/bin/python3", "-c", script, frequency=199)
    deep = profile.where(lambda stack: any("ééé" in frame for frame in stack.frames))
    assert deep.total > 0.5 * profile.total, profile
    deep.expect(lambda stack: stack.frames[0] == TRUNCATED, at_least=100)
    assert 1024 <= max(stack.frames.count("descend_[p]") for stack in deep.stacks) <= 1280
    assert max(len(f.encode()) for s in deep.stacks for f in s.frames) <= 1024 + len("_[p]")


def test_symbol_length(tmp_path):
    program = compile_c(tmp_path / "program", "inlined.c", "-g", f"-Douter={'x' * 100_000}")
    profile = capped_profile(tmp_path, program, 0.3)
    profile.expect(
        lambda s: any(re.fullmatch("x{1000,1024}(…|\\.\\.\\.)?", f) for f in s.frames), 90
    )


def test_mappings(tmp_path):
    profile = capped_profile(tmp_path, SCALE, "mappings", 60_000, 1)
    profile.under("heavy").expect(lambda stack: stack.whole and stack.has("main"), at_least=90)


def test_a_thousand_busy_processes(tmp_path):
    own_namespace = "unshare", "--pid", "--fork", "--kill-child"
    profile = capped_profile(tmp_path, *own_namespace, SCALE, "processes", 1000, 3)
    profile.under("heavy").expect(lambda stack: stack.whole and stack.has("take_turns"), 90)


def test_the_size_of_a_profile(tmp_path):
    huge, bomb = tmp_path / "huge.folded", tmp_path / "bomb.pb.gz"
    with huge.open("wb") as file:
        file.truncate(1024 * MIB + 1)
    expect_refusal(capped("view", huge, "-o", tmp_path / "x.html", cpu_seconds=1), 1, "over 1 GiB")
    bomb.write_bytes(gzip.compress(bytes(16 * MIB)) * 4096)
    result = capped("view", bomb, "-o", tmp_path / "x.html", memory=2200 * MIB)
    expect_refusal(result, 1, "over 1 GiB")


def rules(count):
    return "".join(f"[rule r{i}]\nmatch-pod = a{i}\nprofile = off\n" for i in range(count))


def destinations(count):
    return "".join(f"[upload u{i}]\nformat = otlp\nurl = http://127.0.0.1\n" for i in range(count))


@pytest.mark.parametrize(
    ("make", "limit", "words"),
    [("\n".__mul__, 256 << 10, "256 KiB"), (rules, 1000, "1000"), (destinations, 8, " 8 ")],
    ids=["bytes", "rules", "destinations"],
)
def test_the_size_of_a_config(tmp_path, make, limit, words):
    config = tmp_path / "stackweave.ini"
    config.write_text(make(limit))
    assert capped("config", "check", config, cpu_seconds=2).returncode == 0
    config.write_text(make(limit + 1))
    expect_refusal(capped("config", "check", config, cpu_seconds=2), 1, words)


def test_a_config_with_no_end():
    assert capped("config", "check", "/dev/zero", cpu_seconds=1).returncode == 1


def test_distinct_stacks(tmp_path):
    """A window gets an eighth of the limit: here room for about 1,000 of these stacks."""
    program = ROOT / "build/workloads/faults/wander"
    with hosts.host(tmp_path) as host:
        host.start_agent("frequency = 997\nwindow = 600\nmemory-limit = 16M\ncpu-budget = 100\n")
        host.run_all(host.start(program, 3))
        [agent] = children_of(host.agent.pid)
        peak_kib = int(fields_of(f"/proc/{agent}/status")["VmHWM"].split()[0])
        samples = [s for s in host.stop_agent() if s.labels["process"] == "wander"]
    assert peak_kib < 96 << 10
    assert sum(sample.weight for sample in samples) / 1e9 == pytest.approx(3, rel=0.1)
    assert 500 < sum(len(sample.frames) > 400 for sample in samples) <= 2 * MIB / (400 * 4)
    cut = [
        sample for sample in samples if sample.names in ([TRUNCATED, "left"], [TRUNCATED, "right"])
    ]
    assert sum(sample.weight for sample in cut) > 1e9
