"""How long `record` takes to get a whole stack, and to finish."""

import contextlib
import os
import signal
import tempfile
import time
from pathlib import Path

import scenarios
import stacks
import tables
from harness import cgroup_seconds, recording, wait_until
from meters import pids_in
from workload_list import DEMO

FREQUENCY = 99
RECORDED_SECONDS = 2


def send(cgroup, how):
    for pid in pids_in(cgroup):
        os.kill(pid, how)


def until_whole(workload, targets):
    """Samples carry no time, so: what one busy thread ran since launch, less whole stacks."""
    with tempfile.TemporaryDirectory() as folder:
        before = cgroup_seconds(targets)
        with recording(folder, "--cgroup", targets, frequency=FREQUENCY) as session:
            enough = cgroup_seconds(targets) + 0.4
            wait_until(lambda: cgroup_seconds(targets) > enough)
            send(targets, signal.SIGSTOP)
            whole = session.stop().where(lambda stack: stacks.is_whole(stack.frames))
        ran = cgroup_seconds(targets) - before
        send(targets, signal.SIGCONT)
    assert whole.under(workload.frame).total > 0, whole
    return {"ms": (ran - whole.total / FREQUENCY) * 1e3}


def until_finished(targets):
    with tempfile.TemporaryDirectory() as folder:
        page = "-o", Path(folder) / "page.html"
        with recording(folder, "--cgroup", targets, *page, frequency=FREQUENCY) as session:
            time.sleep(RECORDED_SECONDS)
            # Or the time would be mostly that of waiting for a CPU.
            send(targets, signal.SIGSTOP)
            stopped = time.monotonic()
            os.kill(session.process.pid, signal.SIGINT)
            assert session.process.wait() == 0, session.log.read_text()
            seconds = time.monotonic() - stopped
        send(targets, signal.SIGCONT)
    return {"ms": seconds * 1e3}


def rows(options):
    for workload in DEMO:
        with scenarios.running([workload]) as targets:
            runs = [until_whole(workload, targets) for _ in range(options.runs)]
        yield {"`record`": f"from start to a whole stack, {workload.name}", **tables.cells(runs)}
    settings = {"no": scenarios.no_debug_files, "this machine's": contextlib.nullcontext}
    with scenarios.running(DEMO) as targets:
        for name, setting in settings.items():
            with setting():
                runs = [until_finished(targets) for _ in range(options.runs)]
            label = f"from Ctrl-C to the file, all runtimes, {name} debug files"
            yield {"`record`": label, **tables.cells(runs)}
