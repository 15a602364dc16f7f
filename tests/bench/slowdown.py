"""What a workload loses to being sampled, beside the least that any sampler costs it."""

import contextlib
import functools
import re
import subprocess
import tempfile
import time

import floor
import profilers
import stacks
import tables
from harness import ROOT, inside, own_cgroup, recording, run, started, wait_until

HIGH_FREQUENCY = 4999
FIXED_WORK = ROOT / "build/workloads/scale", "timed", 35, 1.5
ROUND_TRIPS = 100_000


@contextlib.contextmanager
def worker():
    """Yields a function that times the work. It is one process, so profilers get to know it."""
    with started(*FIXED_WORK, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def work():
            print(file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield work


def under_floor(work):
    with floor.empty_program(HIGH_FREQUENCY):
        return work(), 0


def under(kind, work):
    """Also the frames a sample, since a walk that ends early costs less."""
    with kind.new(HIGH_FREQUENCY, 1) as profiler:
        with profiler.running():
            wait_until(lambda: work() and len(profiler.uploads) >= 2, 60)
            begun = time.time()
            seconds = work()
            wait_until(lambda: profiler.uploads[-1].at > begun)
            profiler.memory.look()  # notes its own processes, whose stacks do not count
        return seconds, stacks.quality(profiler.stacks(begun))["Frames"]


def rows(options):
    settings = {"an empty BPF program": under_floor}
    for kind in profilers.chosen(options.alone):
        settings[kind.NAME] = functools.partial(under, kind)
    runs = {name: [] for name in settings}
    with worker() as work:
        for _ in range(options.runs):
            alone = work()
            for name, measure in settings.items():
                slowed, frames = measure(work)
                each = (1 - alone / slowed) / HIGH_FREQUENCY * 1e6
                slower = 100 * (slowed / alone - 1)
                runs[name].append({"% slower": slower, "µs a sample": each, "Frames": frames})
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
        for name, each in times.items():
            runs.setdefault(name, []).append({"µs a switch": each, "µs added": each - alone})
    for name, figures in runs.items():
        yield {"`perf bench sched pipe`, under": name, **tables.cells(figures)}
