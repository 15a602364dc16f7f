"""The agent's windows, its config's reloading, and what it tells an operator."""

import itertools
import json
import os
import re
import signal
import socket
import time
from collections import Counter

import hosts
import pytest
from harness import (
    STACKWEAVE,
    WORKLOADS,
    children_of,
    cpu_seconds,
    free_port,
    metrics_at,
    run,
    wait_until,
)
from hosts import seconds_by


def metrics(port):
    return metrics_at(f"127.0.0.1:{port}")


def test_the_agents_own_usage_includes_its_children(host):
    port = free_port()
    host.start_agent(f"frequency = 997\nwindow = 1\nlisten = 127.0.0.1:{port}\n")
    host.run_all(host.start("/usr/bin/python3", "-B", WORKLOADS / "python/shares.py", 0.3))
    (agent,) = children_of(host.agent.pid)
    before = sum(map(cpu_seconds, (agent, *children_of(agent))))
    found = metrics(port)
    assert found["stackweave_cpu_seconds_total"] >= before
    for process in ("supervisor", "helpers", "uploader"):
        assert found[f'stackweave_resident_memory_bytes{{process="{process}"}}'] > 0


def test_windows_abut_and_add_up_across_a_change_of_frequency(host):
    """No other test has these frequencies: work in step with our timer would count for `busy`."""
    host.start_agent("frequency = 883\nwindow = 1\n")
    busy = host.burn(3)
    wait_until(host.windows)
    host.config.write_text("frequency = 443\nwindow = 1\n")
    host.signal(signal.SIGHUP)
    host.run_all(busy)
    samples = host.stop_agent()

    assert seconds_by(samples, "service")["shares-c"] == pytest.approx(3, rel=0.04)
    windows = host.windows()
    assert {window.period for window in windows} == {10**9 // 883, 10**9 // 443}
    for earlier, later in itertools.pairwise(windows):
        assert later.start - earlier.start == pytest.approx(earlier.duration, abs=1e8)
    ours = [sample for sample in samples if sample.labels["process"] == "shares-c"]
    named = sum(sample.weight for sample in ours if {"main", "run"} <= set(sample.names))
    assert named >= 0.99 * sum(sample.weight for sample in ours)


def test_sigterm_saves_the_open_window_with_the_hosts_facts(host):
    host.start_agent("frequency = 499\nwindow = 10m\nhost-name = web-7\n")
    host.run_all(host.burn())
    assert seconds_by(host.stop_agent(), "service")["shares-c"] > 0.1
    [window] = host.windows()
    facts = dict(text.split("=", 1) for text in window.texts if re.match(r"[a-z_]+=", text))
    assert facts.pop("hostname") == "web-7"
    assert facts.pop("kernel") == os.uname().release
    assert int(facts.pop("cpu_count")) == os.cpu_count()
    assert 0 < float(facts.pop("cpu_percent")) <= 100
    assert set(facts) == {"agent_version", "memory_bytes", "memory_percent"}


def test_names_survive_many_generations_of_short_lived_functions(host):
    host.start_agent("frequency = 4999\nwindow = 1\ncpu-budget = 100\n")
    host.run_all(host.start("/usr/bin/python3", WORKLOADS / "agent/churn.py", 10))
    samples = [sample for sample in host.stop_agent() if sample.labels["service"] == "churn"]
    assert len({name for sample in samples for name in sample.names}) > 12000
    for sample in samples:
        made = [name for name in sample.names if name.startswith(("outer_", "inner_"))]
        assert len({name[6:] for name in made}) <= 1, sample.names
    good = sum(sample.weight for sample in samples if "main_[p]" in sample.names)
    assert good >= 0.98 * sum(sample.weight for sample in samples)


def test_code_that_is_new_after_the_first_window_has_its_name_at_once(host):
    host.start_agent("frequency = 499\nwindow = 1\n")
    program = host.folder / "tasks"
    run("cc", "-O1", "-g", "-pthread", "-DSPIN=spin", "-o", program, WORKLOADS / "sampling/tasks.c")
    host.run_all(host.start(program, "spin", 0.2))
    seen = len(host.windows())
    wait_until(lambda: len(host.windows()) > seen + 1)
    host.run_all(host.start(program, "deep", 0.2, 3))
    frames = [frame for sample in host.stop_agent() for frame in sample.frames]
    assert {frame.file.split("/")[-1] for frame in frames if frame.name == "spin"} >= {"tasks.c"}
    assert "descend" in {frame.name for frame in frames}


def test_a_swapped_link_is_followed_and_a_bad_file_is_not(host):
    def swap(name, text):
        """As the kubelet updates a ConfigMap."""
        (host.folder / name).mkdir()
        (host.folder / name / "config").write_text(f"frequency = 499\n{text}")
        (host.folder / "next").symlink_to(name)
        (host.folder / "next").replace(host.folder / "..data")

    swap("a", "label = edit=first\n")
    host.config.symlink_to("..data/config")
    host.start_agent(None)
    host.run_all(host.burn(name="one"))
    swap("b", "label = edit=second\n")
    host.await_log("took new settings")
    host.run_all(host.burn(name="two"))
    swap("c", "lable = edit=third\n")
    host.await_log('stackweave.ini:2: unknown key "lable"; the nearest is label')
    host.run_all(host.burn(name="three"))

    samples = host.stop_agent()
    edits = [hosts.labels_of(samples, name)["edit"] for name in ("one", "two", "three")]
    assert edits == ["first", "second", "second"]


def test_a_process_that_is_off_costs_no_samples_until_it_is_on_again(host):
    port = free_port()
    top = f"frequency = 997\nlisten = 127.0.0.1:{port}\n"
    host.start_agent(top + "[rule quiet]\nmatch-executable = sec*\nprofile = off\n")
    host.run_all(host.burn(1, name="secret"))
    running = host.burn(60, name="second")
    wait_until(lambda: metrics(port)["stackweave_samples_discarded_total"] >= 2)
    time.sleep(0.6)
    assert metrics(port)["stackweave_samples_discarded_total"] < 300

    host.config.write_text(top)
    host.signal(signal.SIGHUP)
    before = metrics(port)["stackweave_samples_total"]
    wait_until(lambda: metrics(port)["stackweave_samples_total"] > before + 300)
    running.kill()
    seconds = seconds_by(host.stop_agent(), "service")
    assert "secret" not in seconds
    assert seconds["second"] > 0.1


def test_a_host_outside_the_rollout_takes_no_samples_until_it_is_inside(host):
    host.start_agent("frequency = 499\nrollout = 0%\n")
    assert "outside the rollout" in host.log
    host.run_all(host.burn(name="before"))
    host.config.write_text("frequency = 499\nrollout = 100%\n")
    host.signal(signal.SIGHUP)
    host.await_log("took new settings")
    host.run_all(host.burn(name="after"))
    seconds = seconds_by(host.stop_agent(), "service")
    assert "before" not in seconds
    assert seconds["after"] > 0.1


def test_systemd_hears_of_readiness_life_and_the_end(host):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(host.folder / "notify"))
        systemd.settimeout(30)
        variables = {"NOTIFY_SOCKET": str(host.folder / "notify"), "WATCHDOG_USEC": "30000000"}
        host.start_agent(env=variables)
        assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
        host.stop_agent()
        wait_until(lambda: systemd.recv(99) == b"STOPPING=1")


def test_json_logs_are_json_and_limited(host):
    host.start_agent("log-format = json\n")
    host.config.write_text('"\x1b[31m = 1\n')
    for _ in range(60):
        host.signal(signal.SIGHUP)
        time.sleep(0.01)
    host.stop_agent()
    entries = [json.loads(line) for line in host.log.splitlines()]
    errors = [entry["message"] for entry in entries if entry["level"] == "error"]
    assert 1 <= len(errors) <= 21
    assert 'unknown key ""?[31m"' in errors[0]


def test_a_second_agent_on_the_same_folder_is_refused(host):
    host.start_agent()
    arguments = ("--state-dir", host.state, "--cloud-metadata", "off", "-p", os.getpid())
    result = run(STACKWEAVE, "agent", *arguments, check=False)
    assert result.returncode == 1
    assert str(host.state) in result.stderr


def test_addresses_that_come_in_later_windows_get_their_own_functions(host):
    python = "/usr/bin/python3.11"
    host.start_agent("frequency = 997\nwindow = 1\n")
    host.run_all(host.start(python, "-B", WORKLOADS / "python/shares.py", 4))
    frames = {
        frame
        for sample in host.stop_agent()
        for frame in sample.frames
        if frame.module == python and not frame.name.endswith("@plt")
    }
    symbols = run("nm", "-D", "-S", "--defined-only", python).stdout
    tables = run("readelf", "--debug-dump=frames", python).stdout
    extents = {
        name: (int(start, 16), int(start, 16) + int(size, 16))
        for start, size, name in re.findall(r"(\w{16}) (\w{16}) T (\w+)", symbols)
    }
    exported = {start for start, _ in extents.values()}
    for start, end in re.findall(r"pc=(\w+)\.\.(\w+)", tables):
        if int(start, 16) not in exported:
            extents[f"[python3.11+{int(start, 16):#x}]"] = int(start, 16), int(end, 16)
    assert max(Counter(frame.name for frame in frames).values()) > 10
    for frame in frames:
        assert frame.address in range(*extents[frame.name]), frame
