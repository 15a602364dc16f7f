"""The ptrace sampler stops threads, and they must not be able to tell."""

import ctypes
import os
import random
import signal
import subprocess
import time

from harness import (
    ROOT,
    STACKWEAVE,
    cpu_seconds,
    fields_of,
    is_sampling,
    record,
    recording,
    run,
    started,
    wait_until,
)

BUILT = ROOT / "build/workloads"
PTRACE = ("--sampler", "ptrace")
PTRACE_SEIZE = 0x4206


def state_of(pid):
    return fields_of(f"/proc/{pid}/status")["State"][0]


def tracer_of(pid):
    return int(fields_of(f"/proc/{pid}/status")["TracerPid"])


def let_run(pid, seconds):
    enough = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) > enough, interval=0.005)


def test_a_busy_event_loop_sees_no_eintr(tmp_path):
    arguments = ("-f", 9999, "-o", tmp_path / "x.folded", "--", BUILT / "event-loop", 0.3, 10000)
    result = run(STACKWEAVE, "record", *PTRACE, *arguments)
    assert result.stdout.startswith("0 of "), result.stdout
    assert "no samples" not in result.stderr


def test_waiting_is_not_counted_as_cpu(tmp_path):
    """It sleeps for about half of its time, in waits that are far shorter than a period."""
    profile = record(tmp_path, *PTRACE, "--", BUILT / "event-loop", 0.7, 200000, frequency=521)
    assert 0.85 < profile.total / (0.7 * 521) < 1.1
    assert profile.share("work") > 90, profile


def test_signals_arrive_once_and_in_order(tmp_path):
    profile = record(tmp_path, *PTRACE, "--", BUILT / "signals", 0.7, frequency=4999)
    assert profile.total > 1000


def test_sigkill_leaves_nothing_stopped_and_loses_no_signal(tmp_path):
    chance = random.Random(1)
    with started(BUILT / "signals", 600, stdout=subprocess.PIPE, text=True) as target:
        for _ in range(12):
            with recording(tmp_path, *PTRACE, "-p", target.pid, frequency=9999) as session:
                time.sleep(chance.uniform(0, 0.02))
                wait_until(lambda: tracer_of(target.pid), interval=0)
                session.process.kill()
            wait_until(lambda: tracer_of(target.pid) == 0)
            let_run(target.pid, 0.005)
        target.terminate()
        assert target.wait(30) == 0, target.stdout.read()


def test_a_target_can_be_stopped_and_continued(tmp_path):
    with (
        started(BUILT / "shares-c", 600) as target,
        recording(tmp_path, *PTRACE, "-p", target.pid, frequency=9999) as session,
    ):
        for _ in range(20):
            target.send_signal(signal.SIGSTOP)
            assert os.WIFSTOPPED(os.waitpid(target.pid, os.WUNTRACED)[1])
            wait_until(lambda: state_of(target.pid) == "T", interval=0.001)
            time.sleep(0.005)
            assert state_of(target.pid) in "Tt"
            target.send_signal(signal.SIGCONT)
            let_run(target.pid, 0.004)
        session.stop()


def test_ctrl_z_holds_no_thread(tmp_path):
    with started(BUILT / "shares-c", 600) as target:
        arguments = ("-d", 600, "-f", 9999, "-p", target.pid, "-o", tmp_path / "x.folded")
        command = [str(word) for word in (STACKWEAVE, "record", *PTRACE, *arguments)]
        # A group without a parent in its session cannot be suspended.
        with subprocess.Popen(command, process_group=0, stdout=subprocess.DEVNULL) as profiler:
            try:
                wait_until(lambda: is_sampling(profiler.pid))
                for _ in range(10):
                    wait_until(lambda: tracer_of(target.pid), interval=0)
                    profiler.send_signal(signal.SIGTSTP)
                    assert os.WIFSTOPPED(os.waitpid(profiler.pid, os.WUNTRACED)[1])
                    assert tracer_of(target.pid) == 0
                    profiler.send_signal(signal.SIGCONT)
            finally:
                profiler.kill()


def test_the_command_keeps_its_exit_status(tmp_path):
    script = f"for i in 1 2 3 4 5 6 7 8; do {BUILT}/shares-c 0.01 || exit 1; done; exit 7"
    arguments = ("-f", 9999, "-o", tmp_path / "x.folded", "--", "sh", "-c", script)
    assert run(STACKWEAVE, "record", *PTRACE, *arguments, check=False).returncode == 7


def test_a_process_that_has_a_tracer_is_reported(tmp_path):
    with started(BUILT / "shares-c", 600) as target:
        libc = ctypes.CDLL(None)
        assert libc.ptrace(PTRACE_SEIZE, target.pid, None, None) == 0
        with recording(tmp_path, *PTRACE, "-p", target.pid) as session:
            wait_until(lambda: "debugger" in session.log.read_text())
            assert session.stop().total == 0
