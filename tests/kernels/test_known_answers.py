"""Each sampler on each language, and what an ordinary user gets: see `make test-kernels`."""

import os
from pathlib import Path

import pytest
from harness import ROOT, cpu_seconds, record, run, wait_until
from known_answers import SHARE_CALLS, expect_only_calls, process_of, spelling_of
from unprivileged import AS_A_USER, chosen, installed, record_python
from workload_list import DEMO, running

# An emulated CPU is ten times slower but its timer is not. A workload gets through only a few
# rounds, so its calls are known but its shares are not, and its layout takes seconds to find.
SECONDS, HZ = 16, 29
WARM_SECONDS = 1


@pytest.fixture(autouse=True)
def only_in_a_guest():
    assert "IN_GUEST" in os.environ, "run this through tests/kernels/run"


def seconds_to_start(workload):
    before = os.times()
    run(*workload.command, 0, cwd=ROOT, timeout=600)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


class TestLanguages:
    @pytest.fixture(scope="class")
    @classmethod
    def pids(cls):
        # Or the profiler's own start, at this CPU's pace, would take up most of the recording.
        Path("/proc/sys/kernel/sched_autogroup_enabled").write_text("0")
        for workload in DEMO:
            seconds_to_start(workload)  # The first start also reads its files from the host.
        # A JVM takes five seconds to reach its work, and longer among the others.
        warm = [1.5 * seconds_to_start(workload) + WARM_SECONDS for workload in DEMO]
        with running(DEMO, ("nice", "-n", 19)) as processes:
            for process, seconds in zip(processes, warm, strict=True):
                wait_until(lambda pid=process.pid, due=seconds: cpu_seconds(pid) > due, 300, 1)
            yield ",".join(str(process.pid) for process in processes)

    @pytest.mark.parametrize("sampler", ["bpf", "perf", "ptrace"])
    def test_stacks_are_whole_and_true(self, tmp_path, pids, sampler):
        arguments = ("--sampler", sampler, "-d", SECONDS, "-p", pids)
        profile = record(tmp_path, *arguments, frequency=HZ, timeout=600)
        for workload in DEMO:
            own = profile.of(process_of(workload))
            spell = spelling_of(workload)
            own.expect(lambda stack: stack.whole, at_least=95)
            expect_only_calls(own, SHARE_CALLS, spell)
            assert sum(own.share(*map(spell, call)) for call in SHARE_CALLS) > 40, own


@pytest.mark.parametrize(("paranoia", "expected"), [(3, "ptrace"), (2, "perf")])
def test_an_ordinary_user_under_yama(paranoia, expected):
    Path("/proc/sys/kernel/perf_event_paranoid").write_text(str(paranoia))
    Path("/proc/sys/kernel/yama/ptrace_scope").write_text("1")
    with installed() as folder:
        assert chosen(record_python(folder, *AS_A_USER, seconds=2, frequency=HZ)) == [expected]


def test_waits_have_their_kinds(tmp_path):
    profile = record(
        tmp_path, "--off-cpu", "--", ROOT / "build/workloads/waits-c", frequency=99, cwd=tmp_path
    )
    for function, kind in (("nap", "sleep"), ("contend", "lock"), ("receive", "network")):
        assert profile.under("main", function, f"[wait: {kind}]").total > 100_000, profile
