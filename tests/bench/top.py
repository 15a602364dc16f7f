"""What `top` costs, in a terminal."""

import statistics
import tempfile
import time
from pathlib import Path

import meters
import scenarios
import tables
from harness import STACKWEAVE, cgroup_seconds, inside, own_cgroup
from terminal import terminal

WARM_SECONDS = 2


def measure(targets, seconds):
    with own_cgroup() as cgroup, tempfile.TemporaryDirectory() as folder:
        command = *inside(cgroup), STACKWEAVE, "top", "--cgroup", targets
        with terminal(Path(folder), *command) as screen:
            screen.wait_for("Self")
            time.sleep(WARM_SECONDS)
            pid = min(meters.pids_in(cgroup))
            before = cgroup_seconds(cgroup) + meters.bpf_seconds(pid)
            sizes = meters.MemoryWatch(cgroup).wait(seconds)
            used = cgroup_seconds(cgroup) + meters.bpf_seconds(pid) - before
            size = statistics.median(sizes) + meters.bpf_bytes(pid)
            screen.keys("q")
            screen.wait_for("status 0")
    return {"% of a core": 100 * used / seconds, "MB": size / 1e6}


def rows(options):
    for name in ("all", "javac"):
        with scenarios.running(scenarios.BY_NAME[name]) as targets:
            runs = [measure(targets, options.interval) for _ in range(options.runs)]
        yield {"`top` on": name, **tables.cells(runs)}
