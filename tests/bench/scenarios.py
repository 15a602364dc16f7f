"""Keeps workloads running in a cgroup, whose CPU time includes processes that came and went."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time

from harness import ROOT, inside, own_cgroup, started, wait_until
from workload_list import ALL, DEMO

WARM_SECONDS = 1
BY_NAME = {"all": DEMO} | {workload.name: [workload] for workload in ALL}


def end_all(cgroup):
    pids = (cgroup / "cgroup.procs").read_text().split()
    for pid in map(int, pids):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:  # orphans are ours, as the namespace's first process
            pass
    return not pids


@contextlib.contextmanager
def running(workloads):
    """Yields the cgroup, once they are warm."""
    with (
        tempfile.TemporaryDirectory() as folder,
        own_cgroup() as cgroup,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(wait_until, lambda: end_all(cgroup))
        options = {"cwd": ROOT, "stdout": subprocess.PIPE, "env": os.environ | {"TMPDIR": folder}}
        processes = [
            stack.enter_context(started(*inside(cgroup), *workload.command, 3600, **options))
            for workload in workloads
        ]
        for workload, process in zip(workloads, processes, strict=True):
            assert workload.use == "demo" or process.stdout.readline(), f"{workload.name} failed"
        time.sleep(WARM_SECONDS)
        yield cgroup
