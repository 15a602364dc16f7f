"""What an agent holds at one moment, read from the kernel."""

import contextlib
import json
from pathlib import Path

from harness import children_of, descriptors_of, fields_of, run
from meters import BPFTOOL, bpf_bytes, bpf_objects

# Of a set in the process index. The others are overwritten at each fork, and never freed.
SUPERVISORS_WAYS = 4


def processes_in_store(pid):
    """All else in the BPF maps is a cache of fixed size, which is overwritten when full."""
    globals_map = max(bpf_objects(pid, "map"), key=lambda one: int(one["value_size"]))
    (entry,) = json.loads(run(BPFTOOL, "map", "dump", "id", globals_map["map_id"]).stdout)
    (store,) = (variable["store"] for variable in entry["value"][".bss"] if "store" in variable)
    return sum(slot != 0 for ways in store["process_index"] for slot in ways[:SUPERVISORS_WAYS])


def read_gauges(pid):
    heap = resident = descriptors = mappings = 0
    for each in (pid, *children_of(pid)):
        # An idle helper may end at any time.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError, KeyError):
            status = fields_of(f"/proc/{each}/status")
            heap += int(status["RssAnon"].split()[0]) * 1024
            resident += int(status["VmRSS"].split()[0]) * 1024
            descriptors += len(descriptors_of(each))
            mappings += Path(f"/proc/{each}/maps").read_text().count("\n")
    return {
        "heap MB": heap / 1e6,
        "resident MB": resident / 1e6,
        "BPF MB": bpf_bytes(pid) / 1e6,
        "descriptors": descriptors,
        "mappings": mappings,
        "processes in BPF": processes_in_store(pid),
    }
