"""Sampling goes on through faults, and what they cost is counted."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    ROOT,
    STACKWEAVE,
    WORKLOADS,
    Profile,
    children_of,
    descriptors_of,
    record,
    recording,
    run,
    started,
    wait_until,
)
from hosts import SHARES, seconds_by
from native_programs import compile_tasks

SOURCE = WORKLOADS / "native/shares.c"


def test_each_sandbox_allows_only_what_its_child_needs():
    def abilities(*sandbox):
        return run(ROOT / "build/workloads/confined", *sandbox).stdout.split()

    assert abilities() == ["read", "write", "network", "signal", "exec", "grow"]
    assert abilities("helper") == []
    assert abilities("uploader") == ["read", "network"]


def test_helpers_still_start_when_our_own_file_has_been_replaced(tmp_path):
    for name in ("stackweave", "stackweave-helper"):
        shutil.copy(ROOT / "build" / name, tmp_path)
    script = f"rm {tmp_path}/stackweave; /usr/bin/python3 -B {WORKLOADS}/python/shares.py 0.5"
    output = tmp_path / "profile.folded"
    log = run(tmp_path / "stackweave", "record", "-f", 499, "-o", output, "sh", "-c", script).stderr
    assert Profile.read(output, log).share("heavy_[p]") > 40


def test_a_target_that_crashes_its_helper_is_set_aside_and_the_others_go_on(tmp_path):
    shutil.copy(STACKWEAVE, tmp_path)
    shutil.copy(ROOT / "build/workloads/crashing/stackweave-helper", tmp_path)
    run("cc", "-O2", "-no-pie", "-o", tmp_path / "poison", SOURCE)
    both = f"{tmp_path}/poison 1.5 & sleep 0.7; {SHARES} 1; wait"
    output = tmp_path / "profile.folded"
    log = run(
        tmp_path / "stackweave", "record", "-v", "-f", 499, "-o", output, "sh", "-c", both
    ).stderr
    profile = Profile.read(output, log)
    assert log.count("helper died") == 3
    assert "which is set aside" in log
    assert "are truncated: a helper crashed or hung" in log
    assert profile.of("poison").total >= 0.9 * 1.5 * 499
    profile.of("shares-c").expect(lambda stack: stack.whole)


def test_a_binary_that_is_truncated_while_it_runs_costs_only_its_own_names(tmp_path):
    library = tmp_path / "libshares.so"
    run("cc", "-O2", "-shared", "-fPIC", "-o", library, SOURCE)
    script = (
        f"import ctypes, os; ctypes.CDLL('{library}').main(0, None); os.truncate('{library}', 0);"
        f"os.execv('{SHARES}', ['shares-c', '1.7'])"
    )
    profile = record(tmp_path, "--", "/usr/bin/python3", "-c", script)
    assert profile.of("python3").share("[libshares.so]") > 80
    profile.of("shares-c").expect(lambda stack: stack.whole)
    assert profile.of("shares-c").share("main", "run") > 95


@pytest.mark.parametrize("rounds", [1, 100], ids=["while the helper is stopped", "all the time"])
def test_exec_exit_and_dlclose_in_mid_walk_give_no_wrong_stack(tmp_path, rounds):
    """A stopped helper finishes each walk long after its program or library has gone."""
    compile_tasks(tmp_path)
    shutil.copytree(ROOT / "build/workloads/faults", tmp_path, dirs_exist_ok=True)
    chain = f"./one spin {0.25 / rounds} ./two spin {0.25 / rounds}"
    script = (
        f"read go; {SHARES} 0.1; echo; read go; ./swaps 0.5 {rounds} ./first.so ./second.so;"
        f"for i in $(seq {rounds}); do {chain}; done; echo; read go"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "cwd": tmp_path}
    with (
        started("sh", "-c", script, **pipes) as target,
        recording(tmp_path, "-p", target.pid, frequency=997) as session,
    ):
        target.stdin.write(b"\n")
        target.stdout.readline()
        [helper] = wait_until(lambda: children_of(session.process.pid))
        os.kill(helper, signal.SIGSTOP if rounds == 1 else 0)
        target.stdin.write(b"\n")
        target.stdout.readline()
        os.kill(helper, signal.SIGCONT)
        profile = session.stop()
    for own, other in ("first", "second"), ("second", "first"):
        assert profile.share(f"use_{other}", own) == 0
        # A cut stack shows no caller, but each library has only half of the time.
        assert profile.under(own).total < 0.6 * profile.of("swaps").total
    for own, other in ("one", "two"), ("two", "one"):
        assert profile.of(own).under("main", f"spin_{own}").total > 50, profile
        assert profile.of(own).share(f"spin_{other}") == 0
    assert profile.share("main", "use_second", "enter", "second") > 0
    assert profile.total > 0.95 * 1.1 * 997


def test_a_full_ring_buffer_is_counted(tmp_path):
    command = (ROOT / "build/workloads/scale", "depth", 995, 600)
    with started(*command) as target, recording(tmp_path, "-p", target.pid) as session:
        time.sleep(1)
        session.process.send_signal(signal.SIGSTOP)
        time.sleep(3)
        session.process.send_signal(signal.SIGCONT)
        profile = session.stop()
    lost, taken = map(int, re.search(r"(\d+) of (\d+) samples .* were lost", profile.log).groups())
    assert lost > 0
    assert taken == lost + profile.total


def test_with_few_descriptors_every_sample_is_still_counted(tmp_path):
    for i in range(40):
        shutil.copy(SHARES, tmp_path / f"copy{i}")
    script = f"for copy in {tmp_path}/copy*; do $copy 0.03; done; {SHARES} 0.3"
    profile = record(tmp_path, "--", "sh", "-c", script, prefix=("prlimit", "--nofile=64:64"))
    assert len({stack.process for stack in profile.stacks if stack.process[:4] == "copy"}) == 40
    assert profile.of("shares-c").total >= 0.9 * 0.3 * 499


def bpf_objects_of(pid):
    found = set()
    for fd, leads_to in descriptors_of(pid).items():
        if "bpf" in leads_to:
            text = Path(f"/proc/{pid}/fdinfo/{fd}").read_text()
            found.update(re.findall(r"^(prog|map|link)_id:\s*(\d+)", text, re.MULTILINE))
    return found


def bpf_object_exists(kind, number):
    return run("/usr/sbin/bpftool", kind, "show", "id", number, check=False).returncode == 0


def test_a_killed_agent_leaves_no_child_or_bpf_object_and_its_windows_are_found(host):
    host.start_agent("frequency = 499\nwindow = 1\n")
    host.burn(60)
    wait_until(host.windows)
    [agent] = children_of(host.agent.pid)
    children = children_of(agent)
    assert children
    objects = bpf_objects_of(agent)
    assert {kind for kind, _ in objects} == {"prog", "map", "link"}
    assert all(bpf_object_exists(*each) for each in objects)
    os.kill(agent, signal.SIGKILL)

    def has_ended(pid):
        try:
            return "zombie" in Path(f"/proc/{pid}/status").read_text()
        except OSError:
            return True

    wait_until(lambda: all(map(has_ended, [agent, *children])))
    wait_until(lambda: not any(bpf_object_exists(*each) for each in objects))
    kept = [window.start for window in host.windows()]
    host.start_agent(None)
    host.stop_agent()
    assert [window.start for window in host.windows()][: len(kept)] == kept


def test_over_its_cpu_budget_the_agent_slows_down_and_the_totals_stay_true(host):
    host.start_agent("frequency = 9999\nwindow = 1\n", "--cpu-budget", 1)
    host.run_all(host.start(ROOT / "build/workloads/scale", "depth", 200, 6))
    seconds = seconds_by(host.stop_agent(), "service")
    assert "sampling at 4999 Hz, under a cpu-budget of 1%" in host.log
    assert seconds["scale"] == pytest.approx(6.1, rel=0.08)


def test_short_of_memory_the_agent_cuts_stacks_and_keeps_their_time(host):
    host.start_agent("frequency = 911\nwindow = 1\nmemory-limit = 8K\n")
    host.run_all(host.burn(2))
    samples = [sample for sample in host.stop_agent() if sample.labels["service"] == "shares-c"]
    assert sum(sample.weight for sample in samples) / 1e9 == pytest.approx(2, rel=0.05)
    assert any(sample.names[0] == "[truncated]" for sample in samples)
    assert {"heavy", "medium", "light", "spin"} & {sample.names[-1] for sample in samples}
