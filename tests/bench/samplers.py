"""Sets the samplers beside py-spy and rbspy, which are taken from $PY_SPY and $RBSPY."""

import os
import signal
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import STACKWEAVE, WORKLOADS, Profile, cgroup_seconds, inside, own_cgroup, started

SETTLE_SECONDS = 1.5
TARGETS = {
    "python": ("/usr/bin/python3", "-B", WORKLOADS / "samplers/pauses.py"),
    "ruby": ("/usr/bin/ruby", "--disable-gems", WORKLOADS / "samplers/pauses.rb"),
}


def stackweave(sampler):
    def command(pid, frequency, output):
        options = ("--sampler", sampler, "-d", 600, "-f", frequency, "-p", pid, "-o", output)
        return (STACKWEAVE, "record", *options)

    return command


def py_spy(pid, frequency, output):
    return (os.environ["PY_SPY"], "record", "-p", pid, "-r", frequency, "-f", "raw", "-o", output)


def rbspy(pid, frequency, output):
    files = ("-o", "collapsed", "-f", output, "--raw-file", output.with_suffix(".gz"))
    return (os.environ["RBSPY"], "record", "--silent", "-p", pid, "-r", frequency, *files)


def profilers_of(language):
    name, variable, peer = {
        "python": ("py-spy", "PY_SPY", py_spy),
        "ruby": ("rbspy", "RBSPY", rbspy),
    }[language]
    ours = {sampler: stackweave(sampler) for sampler in ("perf", "ptrace")}
    return ours | ({name: peer} if os.environ.get(variable) else {})


def measure(language, profiler, frequency, seconds):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        own_cgroup() as ours,
        tempfile.TemporaryDirectory() as folder,
        started(*TARGETS[language], **pipes) as target,
    ):

        def spin(seconds):
            print(seconds, int(seconds * frequency), file=target.stdin, flush=True)
            return float(target.stdout.readline())

        spin(0.1)
        output = Path(folder) / "profile.folded"
        command = (*inside(ours), *profiler(target.pid, frequency, output))
        with started(*command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            spin(SETTLE_SECONDS)
            before = cgroup_seconds(ours)
            pause = spin(seconds)
            used = cgroup_seconds(ours) - before
            process.send_signal(signal.SIGINT)
            log = process.communicate(timeout=60)[1].decode()
        watching = Profile.read(output, log).where(lambda stack: "watch" in str(stack.frames))
    assert watching.total > 0, log
    captured = watching.total / ((SETTLE_SECONDS + seconds) * frequency)
    return {
        "µs a sample": used / (seconds * frequency * captured) * 1e6,
        "Pause µs": pause,
        "Captured %": 100 * captured,
    }


def rows(options):
    frequencies, run_count, seconds = [99], options.runs, options.interval
    for language in TARGETS:
        for frequency in frequencies:
            for name, profiler in profilers_of(language).items():
                runs = [measure(language, profiler, frequency, seconds) for _ in range(run_count)]
                medians = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
                cells = {key: f"{value:.1f}" for key, value in medians.items()}
                yield {"Workload": language, "Hz": str(frequency), "Profiler": name, **cells}
