"""What an agent costs from its launch, on a host where large binaries are at work."""

import time

import meters
import profilers
import scenarios
import stacks
import steady
import tables
from harness import cgroup_seconds

PROGRAMS = "tsc", "javac", "clang", "chromium"
SECONDS = 30
INTERVAL = 14  # two windows end in that time, and are named


def measure(kind, workloads, targets, frequency):
    with kind.new(frequency, INTERVAL) as profiler:
        end = time.monotonic() + SECONDS
        with profiler.running():
            before = cgroup_seconds(targets)
            sizes = profiler.memory.wait(end - time.monotonic())
            (user, bpf), maps = profiler.seconds(), meters.bpf_bytes(profiler.process.pid)
            due = (cgroup_seconds(targets) - before) * frequency
        if kind is profilers.Stackweave:
            steady.expect_complete(profiler, workloads, due)
        return {
            "CPU ms": (user + bpf) * 1e3,
            "of it BPF": bpf * 1e3,
            "MB": (sizes[-1] + maps) / 1e6,
            "Peak MB": (profiler.memory.peak + maps) / 1e6,
            **stacks.quality(profiler.stacks()),
        }


def rows(options):
    workloads = [workload for name in PROGRAMS for workload in scenarios.BY_NAME[name]]
    with scenarios.running(workloads) as targets:
        for hertz in options.frequency:
            runs = tables.in_turns(
                profilers.chosen(options.alone), options.runs, measure, workloads, targets, hertz
            )
            labels = {f"First {SECONDS} s of": ", ".join(PROGRAMS), "Hz": str(hertz)}
            yield from tables.compared(labels, runs, ("CPU ms", *steady.COSTS))
