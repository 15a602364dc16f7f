"""The workloads in tests/workloads/list.txt."""

import contextlib
import os
import subprocess
import tempfile
from dataclasses import dataclass

from harness import ROOT, WORKLOADS, started


@dataclass
class Workload:
    name: str
    use: str
    frame: str
    command: list


def read_list():
    rows = (line.split() for line in (WORKLOADS / "list.txt").read_text().splitlines())
    return [Workload(*row[:3], row[3:]) for row in rows if row and not row[0].startswith("#")]


ALL = read_list()
DEMO = [workload for workload in ALL if workload.use == "demo"]


@contextlib.contextmanager
def running(workloads, prefix=()):
    """Keeps these workloads running, and yields their processes."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        options = {
            "cwd": ROOT,
            "stdout": subprocess.DEVNULL,
            "env": os.environ | {"TMPDIR": folder},
        }
        yield [
            stack.enter_context(started(*prefix, *workload.command, 3600, **options))
            for workload in workloads
        ]
