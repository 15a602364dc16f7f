"""Measures what a host uploads, and prints the table of docs/fleet.md. Run by `make sizing`.

The size of a window follows its samples, so a higher frequency stands in for more CPUs.
"""

import contextlib
import gzip
import os
import sys
import tempfile
from pathlib import Path

import workload_list
from backends import Otlp, Pyroscope
from harness import cpu_seconds, wait_until
from pprof import Message
from uploading import Agent

FREQUENCIES = 19, 199, 997
WINDOW, WINDOWS, SAMPLES_A_CPU = 15, 4, 19 * 15
MB_A_DAY = 86400 / WINDOW / 1e6


def size_of(request):
    return len(request.body) + len(str(request.headers))


def unpacked_size_of(request):
    series = Message(request.body).messages(1)
    return sum(len(gzip.decompress(p[1])) for each in series for p in each.messages(2))


def row(agent, pyroscope, otlp):
    windows = agent.count("pyroscope", "delivered")
    samples = pyroscope.weight / 1e9 * agent.settings["frequency"] / windows
    sizes = (
        sum(map(size_of, pyroscope.requests)) / windows,
        sum(map(unpacked_size_of, pyroscope.requests)) / windows,
        sum(map(size_of, otlp.requests)) / agent.count("otlp", "delivered"),
        sum(path.stat().st_size for path in agent.history) / len(agent.history),
    )
    counts = len(pyroscope.profiles) / windows, len(pyroscope.requests) / windows
    cells = f"{samples / SAMPLES_A_CPU:.2g}", *(f"{n:.0f}" for n in counts)
    return " | ".join(("", *cells, *(f"{size * MB_A_DAY:.0f}" for size in sizes), "")).strip()


def main():
    if os.getpid() != 1:
        return "Start this with `make sizing`, which gives it a PID namespace."
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        processes = stack.enter_context(workload_list.running(workload_list.ALL))
        wait_until(lambda: cpu_seconds(processes[0].pid) > 2, 300)
        runs = []
        for frequency in FREQUENCIES:
            settings = {"frequency": frequency, "window": WINDOW, "cpu_budget": "100%"}
            agent = Agent(Path(folder, str(frequency)), **settings)
            servers = [stack.enter_context(kind()) for kind in (Pyroscope, Otlp)]
            for server in servers:
                agent.add(server.format, server)
            stack.enter_context(agent.running("--label", "environment=production"))
            runs.append((agent, *servers))
        print("| Busy CPUs | Series | Requests | Pyroscope | unpacked | OTLP | History |")
        for agent, *servers in runs:
            for name in agent.destinations:
                agent.wait(lambda a=agent, n=name: a.count(n, "delivered") >= WINDOWS, 300)
            print(row(agent, *servers))


if __name__ == "__main__":
    sys.exit(main())
