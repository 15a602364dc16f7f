"""--off-cpu, on programs that time their own waits."""

import re
import tempfile

import hosts
import pprof
import pytest
from harness import ROOT, STACKWEAVE, WORKLOADS, Profile, record, run, started, wait_until

BUILT = ROOT / "build" / "workloads"
WAITS = WORKLOADS / "waits"
JAVA = "/usr/lib/jvm/java-17-openjdk-amd64/bin/java"
RUN_QUEUE = "[wait: run queue]"


def record_waits(folder, *command):
    outputs = ("-o", folder / "waits.folded", "-o", folder / "waits.pb.gz")
    # Not in `folder`, which may be in memory.
    with tempfile.TemporaryDirectory(dir=BUILT) as disk:
        result = run(STACKWEAVE, "record", "--off-cpu", *outputs, "--", *command, cwd=disk)
    printed = [float(word) for word in result.stdout.split()]
    return Profile.read(folder / "waits.folded", result.stderr), printed


def expect_wait(profile, frame, kind, seconds):
    """The program's own clock also counts the time that it then waited for a CPU."""
    waits = profile.under(frame)
    ours = waits.where(lambda stack: stack.frames[-1] in (f"[wait: {kind}]", RUN_QUEUE))
    assert ours.total / 1e6 == pytest.approx(seconds, rel=0.05), str(profile)
    assert waits.under(f"[wait: {kind}]").total / 1e6 > 0.4, str(waits)
    waits.expect_whole()


@pytest.mark.parametrize(
    ("command", "nap", "contend"),
    [
        ([BUILT / "waits-c"], "nap", "contend"),
        (["/usr/bin/python3", WAITS / "waits.py"], "nap_[p]", "contend_[p]"),
        (["/usr/bin/ruby", WAITS / "waits.rb"], "Object#nap_[rb]", "Object#contend_[rb]"),
        (["php8.2", WAITS / "waits.php"], "nap_[php]", "contend_[php]"),
        ([JAVA, "-cp", BUILT / "waits", "Waits"], "Waits.nap_[j]", "Waits.contend_[j]"),
        (["node", WAITS / "waits.js"], "node::NodeMainInstance::Run", "contend_[js]"),
    ],
    ids=["c", "python", "ruby", "php", "java", "node"],
)
def test_sleeps_and_lock_waits_add_up(tmp_path, command, nap, contend):
    profile, (napped, contended) = record_waits(tmp_path, *command)
    if command[0] == "node":
        profile = profile.where(lambda s: s.has(contend) or s.has("uv__io_poll"))
        expect_wait(profile.where(lambda s: not s.has(contend)), nap, "sleep", napped)
    else:
        expect_wait(profile, nap, "sleep", napped)
    expect_wait(profile, contend, "lock", contended)
    if command[0] == JAVA:  # this wait begins within the JVM's first milliseconds
        early = profile.under("JVM_WaitForReferencePendingList")
        early.expect(
            lambda stack: "java.lang.ref.Reference$ReferenceHandler.run_[j]" in stack.frames
        )


def test_each_kind_has_its_places_and_its_histogram(tmp_path):
    profile, _ = record_waits(tmp_path, BUILT / "waits-c")
    assert profile.under("receive", "[wait: network]").total > 150_000
    assert profile.under("store", "[wait: disk]").total > 0
    assert not profile.where(lambda stack: any("bpf" in frame for frame in stack.frames)).stacks
    for kind in ("run queue", "disk", "network", "lock"):
        assert f"Waiting, {kind}: " in profile.log
    sleep = profile.log.split("Waiting, sleep: ")[1].split("\n\n")[0]
    assert float(re.search(r"(\S+) s  nap\n", sleep)[1]) == pytest.approx(1.5, rel=0.05)
    assert int(re.search(r"16384 -> 32767 +(\d+)", sleep)[1]) in range(54, 61)
    assert pprof.read(tmp_path / "waits.pb.gz").sample_types[-1] == "off_cpu/nanoseconds"


def test_a_thread_that_switches_all_the_time_is_sampled_without_bias(tmp_path):
    profile, (tid, seconds) = record_waits(tmp_path, BUILT / "waits-c", "busy")
    samples = pprof.read(tmp_path / "waits.pb.gz").samples
    waited = sum(sample.weight for sample in samples if sample.labels["tid"] == tid) / 1e9
    assert waited == pytest.approx(seconds, rel=0.15)
    assert int(re.search(r"wrote (\d+) samples", profile.log)[1]) < 120_000 / 10


def test_threads_that_share_a_cpu_wait_in_the_run_queue(tmp_path):
    pair = f"{hosts.SHARES} 0.5 & {hosts.SHARES} 0.5; wait"
    profile, _ = record_waits(tmp_path, "taskset", "-c", 0, "sh", "-c", pair)
    assert profile.of("shares-c").under("run", RUN_QUEUE).total / 1e6 > 0.85


def test_a_cpu_profile_of_a_waiting_target_suggests_it(tmp_path):
    idle = record(tmp_path, "--", "sh", "-c", f"{hosts.SHARES} 0.05; sleep 1.2")
    assert "--off-cpu shows where they wait" in idle.log


def test_top_shows_waits():
    with started("/usr/bin/python3", "-c", "import time\nwhile True: time.sleep(0.01)") as sleeper:
        shown = run(STACKWEAVE, "top", "--off-cpu", "-p", sleeper.pid, "--count", 1).stdout
    assert re.search(r"threads waiting.*\n.*\n.*%  clock_nanosleep", shown), shown


def test_the_agent_spreads_a_long_wait_over_its_windows(tmp_path):
    with hosts.host(tmp_path) as host:
        host.start_agent("off-cpu = on\nwindow = 1\n")
        host.start("sleep", 60)
        wait_until(lambda: len(list(host.state.glob("history/*"))) >= 8)
        host.stop_agent()
        windows = [window for window in host.windows() if window.period == 1000]
    assert len(windows) >= 3
    for window in windows[2:]:
        slept = sum(s.weight for s in window.samples if s.labels["process"] == "sleep")
        assert slept == pytest.approx(window.duration, rel=0.01)
