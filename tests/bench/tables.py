"""Turns runs, each a dictionary of figures by column, into Markdown tables."""

import statistics
import threading
from concurrent.futures import ThreadPoolExecutor


def cell(values, spread=False):
    median = statistics.median(values)
    digits = 0 if abs(median) >= 100 else 1 if abs(median) >= 1 else 3
    text = f"{median:.{digits}f}"
    if spread and len(values) > 1:
        text += f" ({min(values):.{digits}f} to {max(values):.{digits}f})"
    return text


def cells(runs):
    """Medians, and the first column's range."""
    return {key: cell([run[key] for run in runs], i == 0) for i, key in enumerate(runs[0])}


def compared(labels, runs_by_profiler, costs):
    """A row for each profiler, and of two, the first one's costs over the second one's."""
    for name, runs in runs_by_profiler.items():
        yield {**labels, "Profiler": name, **cells(runs)}
    if len(runs_by_profiler) == 2:
        ours, theirs = (
            {key: statistics.median(run[key] for run in runs) for key in runs[0]}
            for runs in runs_by_profiler.values()
        )
        ratios = {key: f"{ours[key] / theirs[key]:.2f}" if key in costs else "" for key in ours}
        yield {**labels, "Profiler": "ratio", **ratios}


def in_turns(kinds, run_count, measure, *arguments):
    runs = {kind.NAME: [] for kind in kinds}
    for _ in range(run_count):
        for kind in kinds:
            runs[kind.NAME].append(measure(kind, *arguments))
    return runs


def at_once(kinds, run_count, measure, *arguments):
    """`measure` also gets a function with which to wait for the others."""

    def run(kind):
        try:
            return [measure(kind, *arguments, barrier.wait) for _ in range(run_count)]
        except threading.BrokenBarrierError:
            return None  # The one that broke it has the error to show.
        except BaseException:
            barrier.abort()
            raise

    barrier = threading.Barrier(len(kinds))
    with ThreadPoolExecutor(len(kinds)) as pool:
        return {kind.NAME: runs for kind, runs in zip(kinds, pool.map(run, kinds), strict=True)}


def show(rows):
    for index, row in enumerate(rows):
        if index == 0:
            print("\n|", " | ".join(row), "|\n|" + " --- |" * len(row))
        print("|", " | ".join(row.values()), "|", flush=True)
