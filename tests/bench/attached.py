"""Sets `record` beside each runtime's own profiler, on the busiest process of a workload.

Of stackweave's frames, only the kinds that the other one can see are counted.
"""

import sys
import tempfile
import time
from pathlib import Path

import attachers
import scenarios
import stacks
import tables
from harness import cpu_seconds, own_cgroup
from meters import pids_in

SETTLE_SECONDS = 1
LOAD_GENERATORS = "wrk\n", "redis-benchmark\n"
CONTESTS = {
    attachers.Perf: ("c", "redis"),
    attachers.PySpy: ("python", "django"),
    attachers.Rbspy: ("ruby", "puma"),
    attachers.AsyncProfiler: ("java", "tomcat"),
}


def busiest(cgroup):
    pids = [
        p for p in pids_in(cgroup) if Path(f"/proc/{p}/comm").read_text() not in LOAD_GENERATORS
    ]
    before = {pid: cpu_seconds(pid) for pid in pids}
    time.sleep(0.3)
    return max(pids, key=lambda pid: cpu_seconds(pid) - before[pid])


def measure(kind, pid, seconds, frame_kinds):
    with own_cgroup() as cgroup, tempfile.TemporaryDirectory() as folder:
        profiler, used = kind(Path(folder), cgroup, pid), []
        with profiler.running():
            begun = time.monotonic()
            time.sleep(SETTLE_SECONDS)
            with profiler.metered(used):
                time.sleep(seconds)
            size, watched = profiler.bytes(), time.monotonic() - begun
            before_end = attachers.Attacher.seconds(profiler)
        found = list(profiler.stacks(frame_kinds))
        ending = attachers.Attacher.seconds(profiler) - before_end
    return {
        "µs a sample": used[0] / (stacks.total(found) * seconds / watched) * 1e6,
        "MB": size / 1e6,
        "End CPU ms": ending * 1e3,
        **stacks.quality(found),
    }


def rows(options):
    for peer, names in CONTESTS.items():
        if not peer.program():
            print(f"{peer.NAME} is left out: set {peer.VARIABLE}", file=sys.stderr)
            continue
        for name in names:
            with scenarios.running(scenarios.BY_NAME[name]) as targets:
                settings = busiest(targets), options.interval, peer.KINDS
                runs = tables.in_turns((attachers.Record, peer), options.runs, measure, *settings)
            yield from tables.compared({"Workload": name}, runs, ("µs a sample", "MB"))
