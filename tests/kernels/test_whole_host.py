"""The true whole host, which only a guest of our own can offer: see `make test-kernels`."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    OWN_PID_NAMESPACE,
    ROOT,
    cpu_seconds,
    inside,
    own_cgroup,
    record,
    recording,
    started,
    wait_until,
)

HZ = 99


@pytest.fixture(autouse=True)
def only_in_a_guest():
    assert "IN_GUEST" in os.environ, "run this through tests/kernels/run"


def test_idle_cpus_give_no_samples(tmp_path):
    with recording(tmp_path, frequency=HZ) as session:
        time.sleep(5)
        profile = session.stop()
    idle_task = profile.where(lambda stack: stack.process.startswith("swapper"))
    working = idle_task.where(lambda stack: any("softirq" in frame for frame in stack.frames))
    assert idle_task.total - working.total < 0.01 * 5 * HZ * os.cpu_count(), idle_task


def test_kernel_threads_have_named_frames(tmp_path):
    """ksmd, the thread that merges equal pages, is easy to keep busy."""
    ksm = Path("/sys/kernel/mm/ksm")
    offer = (
        "import mmap, time; m = mmap.mmap(-1, 64 << 20, mmap.MAP_PRIVATE);"
        "m.write(b'x' * len(m)); m.madvise(mmap.MADV_MERGEABLE); print(flush=True); time.sleep(600)"
    )
    with started("/usr/bin/python3", "-c", offer, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        for name, value in (("sleep_millisecs", 0), ("pages_to_scan", 10000), ("run", 1)):
            (ksm / name).write_text(str(value))
        profile = record(tmp_path, "-d", 3, frequency=HZ).of("ksmd")
        (ksm / "run").write_text("0")
    assert profile.total > HZ
    profile.expect(lambda stack: stack.whole and stack.has("kthread_[k]", "ksm_scan_thread_[k]"))
    profile.expect(lambda stack: all(re.fullmatch(r"[\w.]+_\[k]", f) for f in stack.frames))


def test_a_stack_runs_from_user_space_into_the_kernel(tmp_path):
    with started("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M"):
        profile = record(tmp_path, "-d", 3, frequency=HZ).of("dd")
    assert profile.total > HZ
    profile.expect_whole()
    assert profile.share("__libc_start_main", "do_syscall_64_[k]", "vfs_read_[k]") > 90


def test_cgroups_and_nested_namespaces(tmp_path):
    for controller in ("", "freezer"):
        with own_cgroup(controller) as cgroup:
            command = (*inside(cgroup), *OWN_PID_NAMESPACE, ROOT / "build/workloads/shares-c", 600)
            with started(*command), started(ROOT / "build/workloads/shares-go", 600):
                profile = record(tmp_path, "-d", 3, "--cgroup", cgroup, frequency=HZ)
        assert profile.of("shares-go").total == 0
        assert profile.under("main", "run", "heavy").total > HZ / 2
        profile.of("shares-c").expect_whole()


def test_the_kernel_does_the_walking(tmp_path):
    """Helpers finish the walks that BPF cannot, which would hide a walker that never works."""
    with (
        started(ROOT / "build/workloads/shares-c", 600) as target,
        recording(tmp_path, "--verbose", "-p", target.pid, frequency=HZ) as session,
    ):
        enough = cpu_seconds(target.pid) + 15
        wait_until(lambda: cpu_seconds(target.pid) > enough, 300)
        profile = session.stop()
    profile.expect(lambda stack: stack.whole and stack.has("main", "run"))
    finished = int(re.search(r"helpers finished (\d+) of", profile.log)[1])
    assert finished < profile.total / 2, profile.log
