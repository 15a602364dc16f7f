"""What a tenant plants in our way neither hangs us nor leads us to a file of the host."""

import contextlib
import os
import re
import shutil
import stat
from pathlib import Path

import hosts
import pytest
from harness import ROOT, STACKWEAVE, WORKLOADS, cpu_seconds, record, run, started, wait_until
from native_programs import compile_c, compile_tasks
from test_symbols import by_build_id
from uploading import LIGHT, Agent

PLANTS = ("the real file", "a link out of the root", "a link with dots", "a FIFO", "a device")
# Then a binary is found by its path, as is that of a process which has ended.
WITHOUT_MAP_FILES = "setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"


@pytest.fixture
def plant():
    """Puts something at a path in the place of a real file. Nothing may open a FIFO of these."""
    writers = []

    def put(kind, path, real):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if kind == "the real file":
            shutil.copy(real, path)
        elif kind == "a link out of the root":
            path.symlink_to(real)
        elif kind == "a link with dots":
            path.symlink_to(os.path.relpath(real, path.parent))
        elif kind == "a device":
            os.mknod(path, stat.S_IFCHR | 0o644, os.stat("/dev/zero").st_rdev)
        else:
            os.mkfifo(path)
            writers.append(stack.enter_context(started("sh", "-c", ': >"$0"', path)))

    with contextlib.ExitStack() as stack:
        yield put
        assert {writer.poll() for writer in writers} == {None}


@contextlib.contextmanager
def all_running(commands):
    """Yields their PIDs, once each has got to its work. They share one CPU."""
    one_cpu = "taskset", "-c", min(os.sched_getaffinity(0))
    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(started(*one_cpu, *command)).pid for command in commands]
        wait_until(lambda: all(cpu_seconds(pid) > 0.03 for pid in pids))
        yield pids


def record_all(folder, pids, *arguments, **options):
    return record(folder, "-d", 2, "-p", ",".join(map(str, pids)), *arguments, **options)


def test_in_place_of_a_binary(tmp_path, plant):
    original = compile_c(tmp_path / "original", "inlined.c", "-static")
    secret = compile_c(tmp_path / "secret", "inlined.c", "-static", "-Douter=secret")
    programs = [Path(shutil.copy(original, tmp_path / f"tenant{i}")) for i in range(len(PLANTS))]
    with all_running([program, 600] for program in programs) as pids:
        for kind, program in zip(PLANTS[1:], programs[1:], strict=True):
            plant(kind, program, secret)
        profile = record_all(tmp_path, pids, "--sampler", "ptrace", prefix=WITHOUT_MAP_FILES)
    profile.of("tenant0").expect(lambda stack: stack.has("main", "outer"), at_least=90)
    for program in programs[1:]:
        profile.of(program.name).expect(lambda s, p=program: s.frames[-1] == f"[{p.name}]", 90)
    assert profile.share("secret") == 0


def test_in_place_of_a_debug_file_or_a_perf_map(tmp_path, plant):
    whole, stripped = tmp_path / "whole", tmp_path / "stripped"
    run("cc", "-O2", "-static", "-Wl,--build-id", "-o", whole, WORKLOADS / "jit/jit.c")
    run("strip", "-o", stripped, whole)
    roots = [tmp_path / f"root{i}" for i in range(len(PLANTS))]
    for root in roots:
        (root / "tmp").mkdir(parents=True)
        shutil.copy(stripped, root / root.name)
    with all_running(["/usr/sbin/chroot", r, f"/{r.name}", "map", 600] for r in roots) as pids:
        for kind, root, pid in zip(PLANTS, roots, pids, strict=True):
            perf_map = root / f"tmp/perf-{pid}.map"
            plant(kind, perf_map, Path(shutil.copy(perf_map, tmp_path)))
            plant(kind, by_build_id(root, whole), whole)
        profile = record_all(tmp_path, pids)
    assert profile.of("root0").share("call_first", "first (with spaces)", "burn") > 50
    for root in roots[1:]:
        own = profile.of(root.name)
        own.expect(lambda stack: stack.whole and stack.has("[generated code]"), at_least=90)
        assert own.share("burn") == own.share("first (with spaces)") == 0


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_a_reused_pid_never_gets_the_names_or_labels_of_another(tmp_path, sampler):
    compile_tasks(tmp_path)
    script = (
        "for round in 1 2 3 4 5; do for name in one two; do"
        " echo 499 >/proc/sys/kernel/ns_last_pid; OTEL_SERVICE_NAME=of-$name ./$name spin 0.1;"
        " done; done"
    )
    with hosts.host(tmp_path) as host:
        host.start_agent(f"frequency = 499\nsampler = {sampler}\ncpu-budget = 100\n")
        host.run_all(host.start("sh", "-ec", script))
        samples = host.stop_agent()
    pids = []
    for name, other in ("one", "two"), ("two", "one"):
        named = [sample for sample in samples if f"spin_{name}" in sample.names]
        assert sum(sample.weight for sample in named) > 0.3e9
        assert other not in {sample.labels["process"] for sample in named}
        services = {sample.labels["service"] for sample in named}
        assert f"of-{name}" in services and services <= {f"of-{name}", name}
        pids.append({sample.labels["pid"] for sample in named})
    assert pids[0] & pids[1]


@pytest.fixture
def victim(tmp_path):
    folder = tmp_path / "victim"
    folder.mkdir(0o755)
    (folder / "file").write_text("precious")
    yield folder
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("file", "precious")]
    assert stat.S_IMODE(folder.stat().st_mode) == 0o755


@pytest.mark.parametrize(
    ("link", "state"),
    [("state", "state"), ("state", "state/"), ("way", "way/state"), ("state/history", "state")],
)
def test_a_link_to_the_state_folder_is_refused(tmp_path, victim, link, state):
    (tmp_path / link).parent.mkdir(0o700, exist_ok=True)
    (tmp_path / link).symlink_to(victim)
    os.lchown(tmp_path / link, 65534, 65534)
    settings = "-c", "/dev/null", "--cloud-metadata", "off", "--state-dir", f"{tmp_path}/{state}"
    result = run(STACKWEAVE, "agent", *settings, "-p", os.getpid(), check=False, timeout=20)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "state folder" in line


def test_state_is_private_and_written_through_no_link(tmp_path, victim):
    agent = Agent(tmp_path, state_dir=tmp_path / "own-link")
    (tmp_path / "own-link").symlink_to(agent.state)
    for name in "main", "linked":
        agent.destinations[name] = {"format": "otlp", "url": f"http://{agent.settings['listen']}"}
    for folder in "history", "queue-v1", "queue-v1/main":
        (agent.state / folder).mkdir(0o700)
    for link in "history/.draft", "queue-v1/main/.draft", "queue-v1/main/progress":
        (agent.state / link).symlink_to(victim / "file")
    (agent.state / "queue-v1/linked").symlink_to(victim)
    with agent.running(target=LIGHT, prefix=("sh", "-c", 'umask 0; exec "$@"', "sh")):
        agent.wait(lambda: len(agent.history) >= 2)
        assert agent.count("linked", "dropped") > 0
        agent.stop()
    assert {path.lstat().st_mode for path in agent.history} == {stat.S_IFREG | 0o600}


@pytest.mark.parametrize("name", ["stackweave", "stackweave-helper", "stackweave-upload"])
def test_the_programs_are_hardened(name):
    program = ROOT / "build" / name
    facts = run("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", program).stdout
    assert re.search(r"FLAGS_1.* NOW PIE", facts)
    assert "GNU_RELRO" in facts
    assert re.search(r"GNU_STACK .* RW  ", facts)
    assert not re.search(r" RWE |TEXTREL|RPATH|RUNPATH", facts)
    assert "__stack_chk_fail" in facts
    assert re.search(r"__\w*printf_chk", facts)
    units = run("readelf", "--debug-dump=info", "--dwarf-depth=1", program).stdout
    own = [line for line in units.splitlines() if "DW_AT_producer" in line and "-std=gnu23" in line]
    assert own
    assert all("-fstack-protector-strong -fstack-clash-protection" in line for line in own)
