"""What a workload loses to being sampled, beside the least that any sampler costs it."""

import contextlib
import functools
import re
import tempfile

import floor
import profilers
import tables
from harness import ROOT, cgroup_seconds, inside, own_cgroup, recording, run

HIGH_FREQUENCY = 4999
FIXED_WORK = ROOT / "build/workloads/scale", "work", 35
ROUND_TRIPS = 100_000


def work_seconds(amount=1):
    with own_cgroup() as cgroup:
        run(*inside(cgroup), *FIXED_WORK, amount)
        return cgroup_seconds(cgroup)


@contextlib.contextmanager
def under(kind):
    with kind.new(HIGH_FREQUENCY, 15) as profiler, profiler.running():
        work_seconds()  # shows it the program
        yield


def rows(options):
    settings = {"an empty BPF program": lambda: floor.empty_program(HIGH_FREQUENCY)}
    settings |= {
        kind.NAME: functools.partial(under, kind) for kind in profilers.chosen(options.alone)
    }
    runs = {name: [] for name in settings}
    for _ in range(options.runs):
        alone = work_seconds()
        for name, setting in settings.items():
            with setting():
                slowed = work_seconds()
            each = (1 - alone / slowed) / HIGH_FREQUENCY * 1e6
            runs[name].append({"% slower": 100 * (slowed / alone - 1), "µs a sample": each})
    for name, figures in runs.items():
        yield {f"40 frames at {HIGH_FREQUENCY} Hz, under": name, **tables.cells(figures)}


def switch_microseconds(prefix=()):
    """On one CPU, where a round trip is two context switches and nothing else."""
    command = "taskset", "-c", 0, "perf", "bench", "sched", "pipe", "-l", ROUND_TRIPS
    return float(re.search(r"(\S+) usecs/op", run(*prefix, *command).stdout)[1]) / 2


def off_cpu_rows(options):
    runs = {}
    for _ in range(options.runs):
        alone = switch_microseconds()
        with (
            own_cgroup() as cgroup,
            tempfile.TemporaryDirectory() as folder,
            recording(folder, "--off-cpu", "--cgroup", cgroup, frequency=99) as session,
        ):
            times = {
                "no profiler": alone,
                "`--off-cpu` on other processes": switch_microseconds(),
                "`--off-cpu` on it": switch_microseconds(inside(cgroup)),
            }
            assert session.stop().of("sched-pipe").total > 0
        for name, time in times.items():
            runs.setdefault(name, []).append({"µs a switch": time, "µs added": time - alone})
    for name, figures in runs.items():
        yield {"`perf bench sched pipe`, under": name, **tables.cells(figures)}
