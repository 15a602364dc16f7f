"""Measures what the agent costs, beside the OpenTelemetry eBPF profiler if $OTEL_PROFILER names it.

A run starts a profiler on workloads that are already warm, lets it upload once, and then measures
whole upload intervals. The profilers take turns. Each has a cgroup, as do the workloads, whose CPU
time includes processes that came and went. docs/performance.md explains the columns.
"""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import floor
import meters
import profilers
import samplers
from harness import ROOT, cgroup_seconds, fields_of, inside, own_cgroup, recording, run
from workload_list import ALL, DEMO, running

WARM_SECONDS = 2
HIGH_FREQUENCY = 4999
FIXED_WORK = (ROOT / "build/workloads/scale", "work", 35, 3)
# What runs in our namespace, and is no workload.
BYSTANDERS = ("stackweave", "weave-", "otel", "bench")


@contextlib.contextmanager
def new_profiler(kind, frequency, interval):
    with own_cgroup() as cgroup, tempfile.TemporaryDirectory() as folder:
        yield kind(Path(folder), cgroup, frequency, interval)


def watch_memory(profiler, seconds):
    """Waits, and returns what the profiler's processes held each half second."""
    end, sizes = time.monotonic() + seconds, []
    while (left := end - time.monotonic()) > 0:
        sizes.append(meters.pss_bytes(profiler.cgroup))
        time.sleep(min(left, 0.5))
    return sizes


def quality(profiler, workloads, samples_due):
    stacks = [stack for stack in profiler.stacks() if not stack.process.startswith(BYSTANDERS)]
    samples = sum(stack.count for stack in stacks)
    if isinstance(profiler, profilers.Stackweave):
        # A profiler that misses its samples would look cheap.
        assert samples > 0.9 * samples_due, f"{samples} samples of {samples_due}"
        for workload in workloads:
            assert any(workload.frame in s.names for s in stacks), f"{workload.frame} is missing"
    frames = sum(stack.count * len(stack.names) for stack in stacks)
    named = sum(stack.count * sum(map(bool, stack.names)) for stack in stacks)
    return {
        "Frames": frames / samples,
        "Whole %": 100 * sum(stack.count for stack in stacks if stack.whole) / samples,
        "Named %": 100 * named / frames,
    }


def measure(kind, workloads, targets, frequency, options):
    """One run's figures, by column."""
    with new_profiler(kind, frequency, options.interval) as profiler:
        with profiler.running():
            pid = profiler.process.pid

            def read_clocks():
                user, work = cgroup_seconds(profiler.cgroup), cgroup_seconds(targets)
                return user, meters.bpf_seconds(pid), work

            first = read_clocks()
            early = watch_memory(profiler, options.interval * 1.9)
            before = read_clocks()
            steady = watch_memory(profiler, options.interval * options.intervals)
            after = read_clocks()
            maps = meters.bpf_bytes(pid)
        user, bpf, work = (b - a for a, b in zip(before, after, strict=True))
        memory = {
            "MB": (statistics.median(steady) + maps) / 1e6,
            "Peak MB": (max(early + steady) + maps) / 1e6,
            "Start CPU ms": (before[0] + before[1]) * 1e3,
        }
        if not workloads:
            share = (user + bpf) / (options.interval * options.intervals)
            return {"% of a core": 100 * share, **memory}
        cost = {"µs a sample": user + bpf, "of it BPF": bpf}
        cost = {name: seconds / (work * frequency) * 1e6 for name, seconds in cost.items()}
        return cost | memory | quality(profiler, workloads, (after[2] - first[2]) * frequency)


def cell(values, spread=False):
    median = statistics.median(values)
    digits = 0 if median >= 100 else 1 if median >= 1 else 3
    text = f"{median:.{digits}f}"
    return f"{text} ({min(values):.{digits}f} to {max(values):.{digits}f})" if spread else text


def cost_rows(scenarios, options):
    for name, workloads in scenarios.items():
        with own_cgroup() as targets, running(workloads, inside(targets)):
            time.sleep(WARM_SECONDS)
            for frequency in options.frequency:
                runs = {kind: [] for kind in profilers.available()}
                for _ in range(options.runs):
                    for kind, results in runs.items():
                        results.append(measure(kind, workloads, targets, frequency, options))
                for kind, results in runs.items():
                    cells = {
                        key: cell([result[key] for result in results], i == 0 and options.runs > 1)
                        for i, key in enumerate(results[0])
                    }
                    yield {"Workload": name, "Hz": str(frequency), "Profiler": kind.NAME, **cells}


def work_seconds():
    with own_cgroup() as cgroup:
        run(*inside(cgroup), *FIXED_WORK)
        return cgroup_seconds(cgroup)


def slowdown_rows(options):
    @contextlib.contextmanager
    def under(kind):
        with new_profiler(kind, HIGH_FREQUENCY, options.interval) as profiler, profiler.running():
            work_seconds()
            yield

    settings = {"an empty BPF program": lambda: floor.empty_program(HIGH_FREQUENCY)}
    settings |= {kind.NAME: lambda kind=kind: under(kind) for kind in profilers.available()}
    slowdowns = {name: [] for name in settings}
    for _ in range(options.runs):
        alone = work_seconds()
        for name, setting in settings.items():
            with setting():
                slowdowns[name].append(100 * (work_seconds() / alone - 1))
    for name, values in slowdowns.items():
        yield {f"40 frames at {HIGH_FREQUENCY} Hz, under": name, "% slower": cell(values, True)}


def record_rows(options):
    starts, finishes = [], []
    with own_cgroup() as targets, running(DEMO, inside(targets)):
        time.sleep(WARM_SECONDS)
        for _ in range(options.runs):
            with tempfile.TemporaryDirectory() as folder:
                launched = time.monotonic()
                page = ("-o", Path(folder) / "page.html")
                with recording(folder, "--cgroup", targets, *page, frequency=99) as session:
                    starts.append((time.monotonic() - launched) * 1e3)
                    time.sleep(3)
                    stopped = time.monotonic()
                    session.stop()
                    finishes.append((time.monotonic() - stopped) * 1e3)
    yield {"`record`, all runtimes": "from start to sampling", "ms": cell(starts, True)}
    yield {"`record`, all runtimes": "from Ctrl-C to the end", "ms": cell(finishes, True)}


def print_table(rows):
    for index, row in enumerate(rows):
        if index == 0:
            print("\n|", " | ".join(row), "|\n|" + " --- |" * len(row))
        print("|", " | ".join(row.values()), "|", flush=True)


def main():
    scenarios = {"all": DEMO} | {workload.name: [workload] for workload in ALL}
    others = ["idle", "slowdown", "record", "samplers"]
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    names = ", ".join([*scenarios, *others, "or a use: demo, bench, scale"])
    parser.add_argument("names", nargs="*", metavar="WHAT", default=["all", *others], help=names)
    parser.add_argument("-f", "--frequency", type=int, action="append", help="default: 19 and 99")
    parser.add_argument("-r", "--runs", type=int, default=3)
    parser.add_argument("-i", "--interval", type=int, default=5, help="seconds between uploads")
    parser.add_argument("-n", "--intervals", type=int, default=2, help="how many are measured")
    options = parser.parse_args()
    if unknown := set(options.names) - {*scenarios, *others, *(w.use for w in ALL)}:
        parser.error(f"there is no {', '.join(unknown)}; choose from {names}")
    options.frequency = options.frequency or [19, 99]
    wanted = {*options.names, *(w.name for w in ALL if w.use in options.names)}

    Path("/proc/self/comm").write_text("bench")
    meters.enable_bpf_run_time()
    cpu = {name.strip(): value for name, value in fields_of("/proc/cpuinfo").items()}["model name"]
    print(f"{cpu}, {os.cpu_count()} CPUs, Linux {os.uname().release}.", end=" ")
    print(f"Medians of {options.runs} runs of {options.intervals} x {options.interval} s.")
    print_table(cost_rows({n: w for n, w in scenarios.items() if n in wanted}, options))
    if "idle" in wanted:
        print_table(
            cost_rows({"idle": []}, argparse.Namespace(**vars(options) | {"frequency": [19]}))
        )
    if "slowdown" in wanted:
        print_table(slowdown_rows(options))
    if "record" in wanted:
        print_table(record_rows(options))
    if "samplers" in wanted:
        print_table(samplers.measure_rows([99], options.runs, options.interval))
        print(f"\n{samplers.LEGEND}")


if __name__ == "__main__":
    sys.exit(main())
