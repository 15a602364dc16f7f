"""Measures what stackweave costs, beside the OpenTelemetry eBPF profiler if $OTEL_PROFILER is set.

A run starts an agent on workloads that are already warm, lets it upload once, and then measures
whole upload intervals. The profilers take turns. docs/performance.md explains the columns.
Other peers come from PATH, or from $PERF, $PY_SPY, $RBSPY and $ASYNC_PROFILER (its library).
"""

import argparse
import contextlib
import os
from pathlib import Path

import attached
import first_seconds
import formats
import latency
import meters
import samplers
import scenarios
import slowdown
import steady
import tables
import top
from harness import fields_of
from workload_list import ALL

TABLES = {
    "start": first_seconds.rows,
    "idle": steady.idle_rows,
    "slowdown": slowdown.rows,
    "off-cpu": slowdown.off_cpu_rows,
    "record": latency.rows,
    "formats": formats.rows,
    "top": top.rows,
    "peers": attached.rows,
    "samplers": samplers.rows,
}


def read_options():
    uses = {workload.use: None for workload in ALL}
    names = f"workloads: {', '.join(scenarios.BY_NAME)}; groups of them: {', '.join(uses)}; "
    names += f"other tables: {', '.join(TABLES)}"
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WHAT", default=["all", *TABLES], help=names)
    parser.add_argument("-f", "--frequency", type=int, action="append", help="default: 19 and 99")
    parser.add_argument("-r", "--runs", type=int, default=3)
    parser.add_argument("-i", "--interval", type=int, default=15, help="seconds between uploads")
    parser.add_argument("-n", "--intervals", type=int, default=1, help="how many are measured")
    parser.add_argument("-w", "--warm-up", type=int, default=0, help="at least so many seconds")
    parser.add_argument("-q", "--quick", action="store_true", help="defaults of -f 99 -r 1 -i 3")
    parser.add_argument("-a", "--alone", action="store_true", help="leave out $OTEL_PROFILER")
    parser.add_argument("-t", "--together", action="store_true", help="run the agents at once")
    parser.add_argument("--no-debug-files", action="store_true", help="hide /usr/lib/debug")
    if parser.parse_args().quick:
        parser.set_defaults(runs=1, interval=3)
    options = parser.parse_args()
    if unknown := set(options.names) - {*scenarios.BY_NAME, *uses, *TABLES}:
        parser.error(f"there is no {', '.join(unknown)}; choose from {names}")
    options.frequency = options.frequency or ([99] if options.quick else [19, 99])
    return options


def main():
    options = read_options()
    wanted = {*options.names, *(workload.name for workload in ALL if workload.use in options.names)}
    Path("/proc/self/comm").write_text("bench")
    meters.enable_bpf_run_time()
    cpu = {name.strip(): value for name, value in fields_of("/proc/cpuinfo").items()}["model name"]
    print(f"{cpu}, {os.cpu_count()} CPUs, Linux {os.uname().release}.", end=" ")
    print(f"Medians of {options.runs} runs of {options.intervals} x {options.interval} s.")
    with scenarios.no_debug_files() if options.no_debug_files else contextlib.nullcontext():
        tables.show(steady.rows([name for name in scenarios.BY_NAME if name in wanted], options))
        for name, rows in TABLES.items():
            if name in wanted:
                tables.show(rows(options))


if __name__ == "__main__":
    main()
