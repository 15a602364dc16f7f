"""Reads what a running profiler costs: CPU time and memory, in user space and in the kernel."""

import ctypes
import json
import os
from pathlib import Path

from harness import descriptors_of, fields_of, run

SYS_BPF = 321
BPF_ENABLE_STATS = 32
MAPS_OF_MAPS = ("12", "13")
BPFTOOL = "/usr/sbin/bpftool"


def enable_bpf_run_time():
    """Makes the kernel time BPF programs for as long as this process lives."""
    libc = ctypes.CDLL(None, use_errno=True)
    run_time = ctypes.c_uint32(0)
    if libc.syscall(SYS_BPF, BPF_ENABLE_STATS, ctypes.byref(run_time), 4) < 0:
        raise OSError(ctypes.get_errno(), f"BPF_ENABLE_STATS: {os.strerror(ctypes.get_errno())}")


def bpf_objects(pid, kind):
    """The kernel's facts on each "prog" or "map" that a process holds."""
    numbers = [fd for fd, to in descriptors_of(pid).items() if to == f"anon_inode:bpf-{kind}"]
    objects = (fields_of(f"/proc/{pid}/fdinfo/{fd}") for fd in numbers)
    distinct = {fields[f"{kind}_id"]: fields for fields in objects}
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


def smaps_of(pid):
    try:
        return Path(f"/proc/{pid}/smaps").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return []


def pss_bytes(cgroup):
    """The PSS of a cgroup's processes, less their views of BPF maps, which bpf_bytes() counts."""
    total = 0
    for pid in (cgroup / "cgroup.procs").read_text().split():
        is_map = False
        for line in smaps_of(pid):
            name, value, *_ = [*line.split(), ""]
            if not name.endswith(":"):
                is_map = line.endswith("anon_inode:bpf-map")
            elif name == "Pss:" and not is_map:
                total += int(value) * 1024
    return total
