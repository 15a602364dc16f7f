"""The perf and ptrace samplers, and the choice between all three."""

import gzip
import os
import re
from pathlib import Path

import pytest
from harness import (
    OWN_PID_NAMESPACE,
    ROOT,
    STACKWEAVE,
    WORKLOADS,
    Profile,
    cpu_seconds,
    inside,
    own_cgroup,
    record,
    recording,
    run,
    started,
    wait_until,
)
from known_answers import (
    expect_known_answer,
    expect_only_calls,
    record_together,
    spelling_of,
    workload_named,
)
from unprivileged import AS_A_USER, chosen, installed, record_python
from workload_list import DEMO

BUILT = ROOT / "build/workloads"
SHARES_C = BUILT / "shares-c"
# These samplers work at each tick. At another test's frequency, that would be in step with its
# timer, and count for its program.
HZ = 509

both = pytest.mark.parametrize("sampler", ["perf", "ptrace"])


def denying(*calls):
    return (BUILT / "deny", ",".join(calls))


def two_cpus():
    return ("taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2])))


@both
@pytest.mark.alone
def test_every_language_with_more_busy_threads_than_cpus(tmp_path, sampler):
    commands = [(*workload.command, 4) for workload in DEMO]
    profile = record_together(
        tmp_path, commands, "--sampler", sampler, frequency=999, prefix=two_cpus()
    )
    for workload in DEMO:
        expect_known_answer(profile, workload)


@both
@pytest.mark.alone
@pytest.mark.parametrize(("name", "ending"), [("python", "py"), ("ruby", "rb"), ("php", "php")])
def test_frames_that_change_all_the_time_are_not_torn(tmp_path, sampler, name, ending):
    """Run alone, so that the interpreter would have a CPU to go on with while it is read."""
    workload = workload_named(name)
    command = (*workload.command[:-1], WORKLOADS / f"samplers/calls.{ending}", 4)
    profile = record(tmp_path, "--sampler", sampler, "--", *command, frequency=1999)
    spell = spelling_of(workload)
    chains = [("run", f"{side}_1", f"{side}_2", f"{side}_3") for side in ("left", "right")]
    expect_only_calls(profile, chains, spell)
    profile.expect(lambda stack: stack.whole, at_least=95)
    assert profile.share(spell("run")) > 85, profile
    assert min(profile.share(spell(f"{side}_3")) for side in ("left", "right")) > 4, profile


@both
def test_threads_have_their_own_frames_and_their_cpu_time(tmp_path, sampler):
    command = ("/usr/bin/python3", "-B", WORKLOADS / "samplers/threads.py", 0.25)
    profile = record(tmp_path, "--sampler", sampler, "--", *command, frequency=HZ)
    profile.expect(lambda stack: stack.whole, at_least=95)
    for name, seconds in (("one_part_[p]", 0.25), ("three_parts_[p]", 0.75)):
        assert 0.8 < profile.under(name, "deflate").total / (seconds * HZ) < 1.15, profile
    assert profile.under("sleeper_[p]").total <= 2


@both
@pytest.mark.parametrize("target", ["pid", "cgroup"])
def test_only_the_selection_is_sampled(tmp_path, sampler, target):
    with (
        own_cgroup() as cgroup,
        started(*inside(cgroup), SHARES_C, 600) as wanted,
        started(BUILT / "shares-go", 600),
    ):
        wait_until((cgroup / "cgroup.procs").read_text)
        selection = ("-p", wanted.pid) if target == "pid" else ("--cgroup", cgroup)
        with recording(tmp_path, "--sampler", sampler, *selection, frequency=HZ) as session:
            before = cpu_seconds(wanted.pid)
            wait_until(lambda: cpu_seconds(wanted.pid) > before + 0.4)
            used = cpu_seconds(wanted.pid) - before
            profile = session.stop()
    assert profile.of("shares-go").total == 0
    assert 0.85 < profile.under("main", "run").total / (used * HZ) < 1.25, profile


@both
def test_later_children_and_execs_are_followed_until_all_have_ended(tmp_path, sampler):
    go = tmp_path / "go"
    script = f"until [ -e {go} ]; do sleep 0.02; done; {BUILT}/shares-go 0.3; exec {SHARES_C} 0.3"
    with (
        started("sh", "-c", script) as shell,
        recording(tmp_path, "--sampler", sampler, "-p", shell.pid, frequency=HZ) as session,
    ):
        go.touch()
        assert session.process.wait(60) == 0
    profile = Profile.read(session.output, session.log.read_text())
    assert profile.of("shares-go").under("main.run").total > 0.2 * HZ, profile
    assert profile.of("shares-c").under("main", "run").total > 0.2 * HZ, profile


def test_perf_has_kernel_frames_and_says_that_runtime_frames_are_approximate(tmp_path):
    stored = tmp_path / "profile.pb.gz"
    command = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    profile = record(tmp_path, "--sampler", "perf", "-o", stored, "--", *command, frequency=1009)
    assert profile.share("__libc_start_main", "vfs_read_[k]") > 85, profile
    assert re.search(rb"runtime_frames\W+approximate", gzip.decompress(stored.read_bytes()))


@pytest.mark.parametrize(
    ("denied", "expected"),
    [
        ((), "bpf"),
        (("bpf",), "perf"),
        (("perf_event_open",), "ptrace"),
        (("bpf", "perf_event_open", "openat2", "pidfd_open"), "ptrace"),
    ],
)
def test_auto_takes_the_best_that_is_allowed(tmp_path, denied, expected):
    profile = record(tmp_path, "-v", "--", SHARES_C, 0.1, prefix=denying(*denied))
    assert chosen(profile.log) == [expected]
    assert profile.share("main", "run") > 80


@both
def test_waits_are_refused(tmp_path, sampler):
    arguments = ("record", "--sampler", sampler, "--off-cpu", "--", "touch", "ran")
    result = run(STACKWEAVE, *arguments, check=False, cwd=tmp_path)
    assert result.returncode == 1
    assert "--off-cpu needs the bpf sampler" in result.stderr
    assert not any(tmp_path.iterdir())


def test_auto_says_why_when_nothing_is_allowed(tmp_path):
    prefix = denying("bpf", "perf_event_open", "ptrace")
    result = run(*prefix, STACKWEAVE, "record", "--", "touch", "ran", check=False, cwd=tmp_path)
    assert result.returncode == 1
    assert not any(tmp_path.iterdir())
    for line, name in zip(result.stderr.splitlines(), ("BPF", "perf", "ptrace"), strict=True):
        assert name in line and "; " in line


def test_an_ordinary_user_can_profile_a_command():
    allows_perf = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2
    with installed() as folder:
        log = record_python(folder, *AS_A_USER, "prlimit", "--memlock=65536")
        assert chosen(log) == ["perf" if allows_perf else "ptrace"]
        log = record_python(folder, *AS_A_USER, "./deny", "perf_event_open,openat2")
        assert chosen(log) == ["ptrace"]
        assert "no kernel frames" in log


def test_a_sidecar_with_only_sys_ptrace_profiles_its_namespace():
    """The targets were there first. To read another user's runtime takes more."""
    python = "/usr/bin/python3 -B shares.py"
    sidecar = "setpriv --bounding-set=-all,+sys_ptrace ./deny bpf,perf_event_open ./stackweave"
    script = f"""{" ".join(AS_A_USER)} {python} 600 & {python} 1 & target=$!
        {sidecar} record -d 600 -o x.folded & wait $target; kill $!; wait $!"""
    with installed() as folder:
        result = run(*OWN_PID_NAMESPACE, "sh", "-c", script, cwd=folder)
        profile = Profile.read(folder / "x.folded", result.stderr)
    assert chosen(profile.log) == ["ptrace"]
    assert profile.under("run_[p]", "spin_[p]").total > 50, profile
    assert profile.under("Py_BytesMain").total > 100, profile
    assert "CAP_DAC_READ_SEARCH" in profile.log
