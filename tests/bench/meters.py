"""Reads what a running profiler costs: CPU time and memory, in user space and in the kernel."""

import contextlib
import ctypes
import json
import os
import re
import time
from pathlib import Path

from harness import descriptors_of, fields_of, run

SYS_BPF = 321
BPF_ENABLE_STATS = 32
MAPS_OF_MAPS = ("12", "13")
BPFTOOL = "/usr/sbin/bpftool"
PSS = re.compile(rb"\nPss: +(\d+)")
PSS_OF_MAPS = re.compile(rb"anon_inode:bpf-map\n(?:.*\n)*?Pss: +(\d+)")


def enable_bpf_run_time():
    """Makes the kernel time BPF programs for as long as this process lives."""
    libc = ctypes.CDLL(None, use_errno=True)
    run_time = ctypes.c_uint32(0)
    if libc.syscall(SYS_BPF, BPF_ENABLE_STATS, ctypes.byref(run_time), 4) < 0:
        raise OSError(ctypes.get_errno(), f"BPF_ENABLE_STATS: {os.strerror(ctypes.get_errno())}")


def bpf_objects(pid, kind):
    """The kernel's facts on each "prog" or "map" that a process holds."""
    numbers = [fd for fd, to in descriptors_of(pid).items() if to == f"anon_inode:bpf-{kind}"]
    distinct = {}
    for fd in numbers:
        with contextlib.suppress(FileNotFoundError, KeyError):  # it was closed meanwhile
            fields = fields_of(f"/proc/{pid}/fdinfo/{fd}")
            distinct[fields[f"{kind}_id"]] = fields
    assert distinct, f"process {pid} holds no BPF {kind}"
    return distinct.values()


def bpf_seconds(pid):
    return sum(int(program["run_time_ns"]) for program in bpf_objects(pid, "prog")) / 1e9


def inner_map_bytes(outer):
    """A map of maps keeps alive others, which no process holds."""

    def bpftool(verb, number):
        return json.loads(run(BPFTOOL, "--json", "map", verb, "id", number).stdout)

    ids = (entry.get("inner_map_id") for entry in bpftool("dump", outer["map_id"]))
    return sum(bpftool("show", number)["bytes_memlock"] for number in ids if number)


def bpf_bytes(pid):
    held = sum(int(one["memlock"]) for kind in ("map", "prog") for one in bpf_objects(pid, kind))
    outers = (one for one in bpf_objects(pid, "map") if one["map_type"] in MAPS_OF_MAPS)
    return held + sum(map(inner_map_bytes, outers))


def pids_in(cgroup):
    return [int(pid) for pid in (cgroup / "cgroup.procs").read_text().split()]


def pss_bytes(pid):
    """Less its views of BPF maps, which bpf_bytes() counts."""
    text = Path(f"/proc/{pid}/smaps").read_bytes()
    return 1024 * (sum(map(int, PSS.findall(text))) - sum(map(int, PSS_OF_MAPS.findall(text))))


def bytes_given_back(pid):
    """How far a process is below its peak since the last call."""
    status = fields_of(f"/proc/{pid}/status")
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    peak, now = (int(status.get(name, "0").split()[0]) for name in ("VmHWM", "VmRSS"))
    return 1024 * (peak - now)


class MemoryWatch:
    """The PSS of a cgroup's processes. The peak includes what came and went between two looks."""

    def __init__(self, cgroup):
        self.cgroup, self.peak, self.pids = cgroup, 0, set()

    def look(self):
        held = given_back = 0
        for pid in pids_in(self.cgroup):
            self.pids.add(pid)
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                given_back += bytes_given_back(pid)
                held += pss_bytes(pid)
        self.peak = max(self.peak, held + given_back)
        return held

    def wait(self, seconds, pause=0.5):
        """Returns what they held at each look."""
        end, sizes = time.monotonic() + seconds, []
        while time.monotonic() < end:
            sizes.append(self.look())
            time.sleep(max(0, min(end - time.monotonic(), pause)))
        return sizes
