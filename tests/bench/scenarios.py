"""Keeps workloads running in a cgroup, whose CPU time includes processes that came and went."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import ROOT, fields_of, inside, own_cgroup, run, started, wait_until
from meters import pids_in
from workload_list import ALL, DEMO

WARM_SECONDS = 1
DEBUG_FILES = "/usr/lib/debug"
BY_NAME = {"all": DEMO} | {workload.name: [workload] for workload in ALL}


@contextlib.contextmanager
def no_debug_files():
    """Only in the benchmark's own mount namespace."""
    with contextlib.ExitStack() as stack:
        if os.path.isdir(DEBUG_FILES):
            run("mount", "-n", "-t", "tmpfs", "nothing", DEBUG_FILES)
            stack.callback(run, "umount", "-n", DEBUG_FILES)
        yield


def has_nested_namespace(cgroup):
    for pid in pids_in(cgroup):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if len(fields_of(f"/proc/{pid}/status")["NSpid"].split()) > 1:
                return True
    return False


def end_all(cgroup):
    pids = pids_in(cgroup)
    for pid in pids:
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
        log = Path(folder, "workloads.log")
        options = {"cwd": ROOT, "env": os.environ | {"TMPDIR": folder}}
        options |= {"stdout": subprocess.PIPE, "stderr": stack.enter_context(log.open("w"))}
        processes = [
            stack.enter_context(started(*inside(cgroup), *workload.command, 3600, **options))
            for workload in workloads
        ]
        for workload, process in zip(workloads, processes, strict=True):
            assert workload.use == "demo" or process.stdout.readline(), log.read_text()
        time.sleep(WARM_SECONDS)
        yield cgroup
