"""What doctor says of the host, of processes whose answer is known, and of servers."""

import contextlib
import gzip
import json
import platform
import re
import shutil
import subprocess
from pathlib import Path

import hosts
import pytest
from backends import Otlp, Pyroscope, Server, Studio
from harness import ROOT, STACKWEAVE, children_of, free_port, run, started, wait_until
from native_programs import BUILD_ID, compile_c
from test_debuginfod import Debuginfod, Stripped
from test_symbols import SOURCE, split_debug_file
from uploading import Agent, certificate, server_tls

# With no config, so that the servers in this machine's own are left alone.
DOCTOR = STACKWEAVE, "doctor", "-c", "/dev/null"
WAITER = 'int main(void) { write(1, "\\n", 1); pause(); }'
PYTHON = "/usr/bin/python3"
RUNTIMES = {
    "python": (PYTHON, "-c", "import sys; print(sys.version, flush=True); input()"),
    "ruby": ("ruby", "--disable-gems", "-e", "puts RUBY_VERSION; STDOUT.flush; STDIN.read"),
    "php": ("php", "-r", 'echo PHP_VERSION, "\n"; fgets(STDIN);'),
    "node": ("node", "-e", "console.log(process.versions.v8); process.stdin.resume()"),
}


def doctor(*arguments, prefix=()):
    result = run(*prefix, *DOCTOR, "--json", *arguments, check=False, env={})
    found = json.loads(result.stdout)
    assert result.returncode == (0 if found["ok"] else 1)
    findings = [f for part in ("host", "samplers", "processes", "backends") for f in found[part]]
    assert found["ok"] == all(finding["status"] != "problem" for finding in findings)
    for finding in findings + [file for process in found["processes"] for file in process["files"]]:
        assert bool(finding["fix"]) == (finding["status"] != "ok"), finding
    return found


def by_name(findings):
    return {finding["name"]: finding for finding in findings}


def program_of(process):
    return next(file for file in process["files"] if file["main"])


@contextlib.contextmanager
def waiting(*command, **options):
    """Yields a process once it has written a line, which becomes its `said`."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with started(*command, **pipes, **options) as process:
        process.said = process.stdout.readline()
        yield process


def waiter(path, *flags, more=""):
    flags = "-xc", "-include", "unistd.h", BUILD_ID, *flags
    run("gcc", *flags, "-o", path, "-", input=more + WAITER)
    return path


def pids_of(processes):
    return ",".join(str(process.pid) for process in processes)


@pytest.fixture(scope="module")
def idle():
    with waiting("sh", "-c", "echo; read line") as process:
        yield process.pid


def test_the_host_and_each_runtimes_version():
    with contextlib.ExitStack() as stack:
        targets = [stack.enter_context(waiting(*command)) for command in RUNTIMES.values()]
        go = stack.enter_context(started(ROOT / "build/workloads/shares-go", 600))
        go.said = run("go", "env", "GOVERSION").stdout.removeprefix("go")
        targets.append(go)
        found = doctor("-p", pids_of(targets))
    assert found["ok"] and by_name(found["host"])["kernel"]["release"] == platform.release()
    assert by_name(found["host"])["privileges"]["status"] == "ok"
    assert [sampler["name"] for sampler in found["samplers"] if sampler.get("used")] == ["bpf"]
    assert all(sampler["status"] == "ok" for sampler in found["samplers"])
    for runtime, target, process in zip(
        [*RUNTIMES, "go"], targets, found["processes"], strict=True
    ):
        assert (process["pid"], process["runtime"]) == (target.pid, runtime)
        assert ".".join(target.said.split(".")[:2]) in process["version"]


def test_each_source_of_names_and_the_fix(tmp_path):
    programs = {
        "dwarf": waiter(tmp_path / "whole", "-g"),
        "symbol-table": waiter(tmp_path / "plain"),
        "debug-file": waiter(tmp_path / "split", "-g", "-O1"),
        "exports": waiter(tmp_path / "stripped", "-s", "-O2"),
    }
    split_debug_file(programs["debug-file"], tmp_path / "split.debug", link=True)
    with contextlib.ExitStack() as stack:
        targets = [stack.enter_context(waiting(path)) for path in programs.values()]
        targets.append(stack.enter_context(waiting("dash", "-c", "echo; read line")))
        *own, dash = map(program_of, doctor("-p", pids_of(targets))["processes"])
    assert {file["symbols"]: file["name"] for file in own} == {
        source: str(path) for source, path in programs.items()
    }
    assert [file["status"] for file in own] == ["ok", "ok", "ok", "warning"]
    assert f"{own[3]['build_id'][2:]}.debug" in own[3]["fix"] and not own[3]["debug_package"]
    assert dash["debug_package"] == "dash-dbgsym" and "apt install dash-dbgsym" in dash["fix"]


def test_a_runtime_that_is_refused_is_a_problem(tmp_path):
    future = tmp_path / "python"
    image = Path(PYTHON).read_bytes()
    stated = int(run(PYTHON, "-c", "import sys; print(sys.hexversion)").stdout).to_bytes(
        8, "little"
    )
    address = int(re.search(r"(\w+) R Py_Version", run("nm", "-D", PYTHON).stdout)[1], 16)
    offset = address - int(run("readelf", "-lW", PYTHON).stdout.split("LOAD")[1].split()[1], 16)
    assert image[offset : offset + 8] == stated
    future.write_bytes(image[: offset + 2] + bytes([99]) + image[offset + 3 :])
    future.chmod(0o755)
    with waiting(future, *RUNTIMES["python"][1:]) as target:
        (process,) = doctor("-p", target.pid)["processes"]
    assert (process["status"], process["runtime"]) == ("problem", "python")
    assert "3.99 is not supported" in process["detail"]


def test_the_busy_processes_of_a_host_with_hostile_names(tmp_path):
    name = "a\x1b[2J\n\udcff; b"
    program = compile_c(tmp_path / "program", SOURCE, "-s").rename(tmp_path / name)
    (tmp_path / "rules.ini").write_text("profile = opt-in\n")
    with hosts.host(tmp_path) as host:
        busy = host.start(program, 600)
        wait_until(lambda: children_of(busy.pid))
        host.start("sleep", 600)
        enter = shutil.which("nsenter"), "-t", host.init, "-p", "-m"
        processes = doctor("-c", tmp_path / "rules.ini", prefix=enter)["processes"]
        text = run(*enter, *DOCTOR, env={}).stdout
    (process,) = (each for each in processes if "a?[2J??; b" in each["name"])
    assert process["runtime"] == "native" and "the agent leaves out" in process["detail"]
    assert "sleep" not in text and "\x1b" not in text and text.endswith("No problems.\n")
    assert f"ok       {process['name']}: native code\n" in text and "fix: install" in text


def test_a_user_without_privileges_is_told_what_is_missing(idle):
    without = shutil.which("setpriv"), "--bounding-set=-all,+setuid,+setgid"
    found = doctor("-p", idle, prefix=without)
    assert "CAP_BPF" in by_name(found["host"])["privileges"]["fix"]
    assert "CAP_BPF" in by_name(found["samplers"])["bpf"]["fix"]
    assert by_name(found["samplers"])["off-cpu"]["status"] == "warning"
    (process,) = found["processes"]
    assert process["status"] == "problem" and "CAP_SYS_PTRACE" in process["fix"]


def test_backends_are_asked_and_get_no_profile(idle, tmp_path):
    wants_profiles = 400, b'{"code":"invalid_argument","message":"no profiles received"}'
    bad_key = 400, b'{"detail":{"message":"Invalid API key"}}'
    servers = {
        "pyroscope": Pyroscope([wants_profiles]),
        "otlp": Otlp([(200,)]),
        "studio": Studio([(200, b'{"message":"ok"}')]),
        "bad-key": Studio([bad_key]),
        "locked": Pyroscope([401]),
        "other": Pyroscope([(400, b"<html>")]),
    }
    own = certificate(tmp_path / "server.pem")
    remote = Server([(200, b"frequenzy = 5\n")], tls=server_tls(own))
    agent = Agent(tmp_path, config_url=remote.url, config_ca_file=own)
    agent.add("down", None, url=f"http://127.0.0.1:{free_port()}")
    with contextlib.ExitStack() as stack, remote:
        for name, server in servers.items():
            agent.add(name, stack.enter_context(server))
        agent.add("no-token", None, url=servers["pyroscope"].url, token_file=tmp_path / "absent")
        found = doctor("-p", idle, "-c", agent.write_config())
    said = {each["name"].removeprefix("upload "): each["detail"] for each in found["backends"]}
    wanted = dict.fromkeys(["pyroscope", "otlp", "studio"], "answers") | {
        "bad-key": "Invalid API key",
        "locked": "HTTP 401",
        "other": "HTTP 400",
        "down": "connect",
        "no-token": "cannot open the token file",
        "config-url": "frequenzy",
    }
    assert all(wanted[name] in said[name] for name in wanted), said
    assert Studio.TOKEN not in json.dumps(found)
    (push,), (export,), (health,) = (servers[name].requests for name in list(servers)[:3])
    assert (push.path, push.body) == (Pyroscope.path, b"")
    assert (export.path, gzip.decompress(export.body)) == (Otlp.path, b"\x0a\0\x12\0")
    assert (health.method, health.path) == ("GET", "/api/v1/health_check")
    assert health.headers["GPROFILER-API-KEY"] == Studio.TOKEN


def test_names_that_debuginfod_has_are_no_warning(tmp_path):
    program = Stripped(tmp_path)
    with Debuginfod(program.files) as server, started(program.path, 600) as target:
        wait_until(lambda: "libc" in run("cat", f"/proc/{target.pid}/maps").stdout)
        found = doctor("-p", target.pid, "--debuginfod", server.url)
    assert by_name(found["backends"])["debuginfod"]["status"] == "ok"
    assert program_of(found["processes"][0])["symbols"] == "debuginfod"


def test_a_bad_config_is_a_finding_and_the_rest_goes_on(idle, tmp_path):
    (tmp_path / "bad.ini").write_text("\ndebuginfod = ftp://127.0.0.1\n")
    found = doctor("-p", idle, "-c", tmp_path / "bad.ini")
    config = by_name(found["host"])["config"]
    assert config["status"] == "problem" and "bad.ini:2" in config["detail"]
    assert found["processes"][0]["status"] == "ok"


def test_wrong_usage(idle):
    assert run(*DOCTOR, "-p", idle, "extra", check=False).returncode == 2
    gone = run(*DOCTOR, "-p", 4194303, check=False)
    assert gone.returncode == 1 and "is not running" in gone.stderr
