"""Measures what `stackweave record` costs, and prints the medians as a Markdown table.

A run starts the profiler on workloads that are already warm, lets it settle, measures a steady
stretch, and stops it with Ctrl-C. The profiler and the workloads each have a cgroup, whose CPU
time includes processes that came and went.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time

import meters
import samplers
from harness import cgroup_seconds, fields_of, inside, own_cgroup, record, recording
from workload_list import ALL, running

WARM_SECONDS = 2
SETTLE_SECONDS = 1.5
TOTAL_SECONDS = 240
LEGEND = """\
- µs a sample: steady state; all stackweave processes, plus the run time of its BPF programs,
  over the workloads' CPU time x frequency. The kernel's cost of the interrupt is left out.
- MB: the PSS of all stackweave processes, plus its BPF maps and programs.
- Start: until sampling begins. Start CPU: all that was spent before the steady stretch.
- Finish: from Ctrl-C until the profile is written and the process has ended."""


def measure(workloads, targets, frequency, seconds):
    """One run's figures, by column."""
    with own_cgroup() as ours, tempfile.TemporaryDirectory() as folder:
        launched = time.monotonic()
        options = {"frequency": frequency, "prefix": inside(ours)}
        with recording(folder, "--cgroup", targets, **options) as session:
            start = time.monotonic() - launched
            pid = session.process.pid

            def read_clocks():
                user, work = cgroup_seconds(ours), cgroup_seconds(targets)
                return user, meters.bpf_seconds(pid), work

            first = read_clocks()
            time.sleep(SETTLE_SECONDS)
            before = read_clocks()
            time.sleep(seconds)
            after = read_clocks()
            pss, maps = meters.pss_bytes(ours), meters.bpf_bytes(pid)

            stopped = time.monotonic()
            profile = session.stop()
            finish = time.monotonic() - stopped
        finish_cpu = cgroup_seconds(ours) - after[0]

    # A profiler that misses its samples would look cheap.
    captured = profile.total / ((after[2] - first[2]) * frequency)
    for workload in workloads:
        assert profile.share(workload.frame) > 0, f"{workload.frame} is missing\n{profile}"
    user, bpf, work = (b - a for a, b in zip(before, after, strict=True))
    samples = work * frequency
    return {
        "µs a sample": (user + bpf) / samples * 1e6,
        "of it BPF": bpf / samples * 1e6,
        "MB": (pss + maps) / 1e6,
        "of it maps": maps / 1e6,
        "Start ms": start * 1e3,
        "Start CPU ms": (before[0] + before[1]) * 1e3,
        "Finish ms": finish * 1e3,
        "Finish CPU ms": finish_cpu * 1e3,
        "Frames": sum(len(s.frames) * s.count for s in profile.stacks) / profile.total,
        "Captured %": 100 * captured,
        "Whole %": profile.percent(lambda stack: stack.whole),
    }


def measure_rows(scenarios, options):
    """Yields the medians of each scenario at each frequency."""
    for name, workloads in scenarios.items():
        with own_cgroup() as targets, running(workloads, inside(targets)):
            time.sleep(WARM_SECONDS)
            for frequency in options.frequency:
                runs = [
                    measure(workloads, targets, frequency, options.seconds)
                    for _ in range(options.runs)
                ]
                medians = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
                cells = {key: f"{value:.1f}" for key, value in medians.items()}
                yield {"Workload": name, "Hz": str(frequency), **cells}


def empty_command_seconds():
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        record(folder, "--", "true", frequency=99)
        return time.monotonic() - start


def print_row(cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_table(rows):
    for index, row in enumerate(rows):
        if index == 0:
            print_row(row.keys())
            print_row(["---"] + ["---:"] * (len(row) - 1))
        print_row(row.values())


def main():
    scenarios = {workload.name: [workload] for workload in ALL} | {"all": ALL}
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(scenarios))
    parser.add_argument("-f", "--frequency", type=int, action="append", help="default: 19 and 99")
    parser.add_argument("-r", "--runs", type=int, default=3)
    parser.add_argument("-s", "--seconds", type=float, help="of each steady stretch")
    parser.add_argument("--samplers", action="store_true", help=samplers.__doc__)
    options = parser.parse_args()
    if options.samplers:
        print_table(
            samplers.measure_rows(options.frequency or [99], options.runs, options.seconds or 5)
        )
        return print(f"\n{samplers.LEGEND}")
    if unknown := set(options.names) - set(scenarios):
        parser.error(f"no workload {', '.join(unknown)}; choose from {', '.join(scenarios)}")
    options.frequency = options.frequency or [19, 99]
    scenarios = {name: scenarios[name] for name in options.names or scenarios}
    runs = len(scenarios) * len(options.frequency) * options.runs
    options.seconds = options.seconds or max(3, min(10, int(TOTAL_SECONDS / runs - SETTLE_SECONDS)))

    meters.enable_bpf_run_time()
    cpu = {name.strip(): value for name, value in fields_of("/proc/cpuinfo").items()}["model name"]
    print(f"{cpu}, {os.cpu_count()} CPUs, Linux {os.uname().release}.", end=" ")
    print(f"Medians of {options.runs} runs of {options.seconds:g} s.\n")
    print_table(measure_rows(scenarios, options))
    empty = statistics.median(empty_command_seconds() for _ in range(5))
    print(f"\n`stackweave record -- true` takes {empty * 1e3:.0f} ms from start to finish.\n")
    print(LEGEND)


if __name__ == "__main__":
    sys.exit(main())
