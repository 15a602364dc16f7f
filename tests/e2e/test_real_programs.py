"""Whole stacks on programs that were not written for these tests."""

import subprocess
import sys
from pathlib import Path

from harness import (
    WORKLOADS,
    cgroup_seconds,
    inside,
    own_cgroup,
    record,
    recording,
    run,
    started,
    wait_until,
)

ENOUGH = 1000  # samples, for a bar of 99%


def record_server(name, folder, cpu_seconds=5):
    """Records a server that is already under load, along with its load generator."""
    serve = (
        "env",
        f"TMPDIR={folder}",
        f"PYTHONPATH={Path(__file__).parent}",
        sys.executable,
        "-B",
        WORKLOADS / "real/serve.py",
        name,
        600,
    )
    with own_cgroup() as cgroup, started(*inside(cgroup), *serve, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == b"serving\n"
        with recording(folder, "--cgroup", cgroup, frequency=999) as session:
            enough = cgroup_seconds(cgroup) + cpu_seconds
            wait_until(lambda: cgroup_seconds(cgroup) > enough, 120)
            return session.stop()


def expect_whole(profile):
    assert profile.total >= ENOUGH, profile
    profile.expect_whole()


def test_redis(tmp_path):
    profile = record_server("redis", tmp_path).of("redis-server")
    expect_whole(profile)
    commands = profile.under("processCommand")
    commands.expect(
        lambda stack: stack.has("__libc_start_main", "main", "aeMain", "processCommand")
    )
    assert profile.share("aeMain", "tcp_sendmsg_[k]") > 0


def test_nginx(tmp_path):
    profile = record_server("nginx", tmp_path).of("nginx")
    expect_whole(profile)
    profile.expect(lambda s: s.has("main", "ngx_spawn_process", "ngx_process_events_and_timers"))
    assert profile.share("ngx_http_core_run_phases", "deflate") > 5


def test_gunicorn(tmp_path):
    profile = record_server("gunicorn", tmp_path).where(lambda stack: stack.process != "wrk")
    expect_whole(profile)
    requests = profile.under("application_[p]")
    callers = ("Arbiter.run_[p]", "Arbiter.spawn_worker_[p]", "SyncWorker.handle_request_[p]")
    requests.expect(lambda stack: stack.has(*callers, "application_[p]"))
    assert requests.share("application_[p]", "compress_[p]", "deflate") > 1
    assert requests.share("render_order_[p]", "sub_[p]", "render_order.<locals>.<lambda>_[p]") > 1


def test_xz_with_two_threads(tmp_path):
    data = tmp_path / "data"
    data.write_bytes(Path("/usr/bin/python3").read_bytes())
    profile = record(tmp_path, "--", "xz", "-T2", "--block-size=1MiB", data, frequency=1999)
    expect_whole(profile)
    profile.expect(lambda stack: any("lzma" in frame for frame in stack.frames), at_least=90)


def test_stripped_gofmt(tmp_path):
    go = Path(run("go", "env", "GOROOT").stdout.strip())
    run("strip", "-o", tmp_path / "gofmt", go / "bin/gofmt")
    packages = ("net", "runtime", "syscall")
    files = [
        f for p in packages for f in (go / "src" / p).rglob("*.go") if "testdata" not in f.parts
    ]
    profile = record(tmp_path, "--", tmp_path / "gofmt", "-l", *files, frequency=1999)
    expect_whole(profile)
    parsing = profile.under("go/parser.ParseFile")
    parsing.expect(lambda stack: stack.has("main.processFile", "main.parse", "go/parser.ParseFile"))
