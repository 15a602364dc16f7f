"""CPUs come and go, and the clock is set: only ever in a guest. See `make test-kernels`."""

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import pprof
import pytest
from backends import Otlp
from harness import (
    ROOT,
    cgroup_seconds,
    free_port,
    inside,
    own_cgroup,
    recording,
    started,
    wait_until,
)
from uploading import LIGHT, Agent, made_up

HZ = 29
FAULTS = ROOT / "build/workloads/faults"
YEAR = 365 * 86400
SECOND_CPU = Path("/sys/devices/system/cpu/cpu1/online")


@pytest.fixture(autouse=True)
def only_in_a_guest():
    assert "IN_GUEST" in os.environ, "run this through tests/kernels/run"


@contextlib.contextmanager
def offline():
    SECOND_CPU.write_text("0")
    try:
        yield
    finally:
        SECOND_CPU.write_text("1")


@pytest.mark.parametrize(
    ("sampler", "by"), [("bpf", "--cgroup"), ("perf", "--cgroup"), ("perf", "-p")]
)
def test_a_cpu_that_arrives_or_returns_is_sampled(tmp_path, sampler, by):
    """Only that CPU's process events tell that one library has taken the place of the other."""

    def run_on_it(name, times):
        wait_until(lambda: session.log.read_text().count("CPU 1 has come online") == times)
        shutil.copy(FAULTS / "swaps", tmp_path / name)
        before = cgroup_seconds(cgroup)
        shell.stdin.write(
            f"taskset -c 1 {tmp_path / name} 2 1 ./first.so ./second.so; echo\n".encode()
        )
        shell.stdout.readline()
        seconds[name] = cgroup_seconds(cgroup) - before

    seconds = {}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "cwd": FAULTS}
    with contextlib.ExitStack() as stack:
        cgroup = stack.enter_context(own_cgroup())
        shell = stack.enter_context(started(*inside(cgroup), "sh", **pipes))
        arguments = "--verbose", "--sampler", sampler, by, shell.pid if by == "-p" else cgroup
        with offline():
            session = stack.enter_context(recording(tmp_path, *arguments, frequency=HZ))
        run_on_it("arrived", 1)
        with offline():
            pass
        run_on_it("returned", 2)
        profile = session.stop()
    for name in ("arrived", "returned"):
        own = profile.of(name)
        # An emulated CPU misses ticks when its host is busy. Two timers would give twice as many.
        assert HZ / 2 < own.total < 1.3 * seconds[name] * HZ, profile
        assert own.share("main", "use_second", "enter", "second") > 0, own


def move_clock(seconds):
    time.clock_settime(time.CLOCK_REALTIME, time.time() + seconds)


def test_setting_the_clock_loses_no_window(tmp_path):
    # The history is full from the start, so each new window displaces one.
    agent = Agent(tmp_path, history_size="256K", history_age="1d", frequency=HZ)
    agent.store("history", *(made_up(age=100 + i) for i in range(64)))
    planted = set(agent.history)
    seen = {}

    def await_windows():
        def look():
            seen.update({p: pprof.read(p) for p in set(agent.history) - planted - set(seen)})
            return sum(0 < window.start - since < 10**12 for window in seen.values()) >= 2

        since = time.time_ns()
        agent.wait(look)

    agent.add("main", None, url=f"http://127.0.0.1:{free_port()}", format="otlp")
    with Otlp() as server, agent.running(target=LIGHT):
        await_windows()
        for jump in (YEAR, -2 * YEAR, YEAR):
            move_clock(jump)
            await_windows()
        assert agent.count("main", "dropped") == 0
        agent.add("main", server)
        agent.reload()
        agent.wait_for_queue("main")
        agent.stop()
    assert set(agent.history) >= set(seen)
    assert planted - set(agent.history)
    assert 56 < sum(-(-path.stat().st_size // 4096) for path in agent.history) <= 64
    assert all(0 < window.duration < 60 * 10**9 for window in seen.values())
    sent = {profile.start for profile in server.profiles}
    assert sent >= {window.start for window in seen.values() if window.samples} != set()
