"""`record --upload`."""

import base64
import os
import socket
from pathlib import Path

import pprof
import pytest
from backends import Pyroscope
from harness import STACKWEAVE, children_of, free_port, run
from pprof import weights_by_stack
from uploading import uploader_of

BURN = "sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"


@pytest.fixture
def server():
    with Pyroscope() as mock:
        yield mock


def record_and_upload(folder, url, prefix=(), **options):
    output = "-o", folder / "profile.pb.gz"
    command = STACKWEAVE, "record", "-f", 499, *output, "--upload", url, "--", *BURN
    return run(*prefix, *command, check=False, **options)


def test_the_server_gets_what_the_file_holds_despite_passing_faults(tmp_path, server):
    server.script = ["reset", 429, 503]
    result = record_and_upload(tmp_path, server.url)
    assert result.returncode == 0, result.stderr
    profile = pprof.read(tmp_path / "profile.pb.gz")
    assert profile.weight > 0
    assert weights_by_stack(server.samples) == weights_by_stack(profile.samples)
    assert len(server.requests) == 4 and len({request.body for request in server.requests}) == 1
    labels = next(s.labels for s in server.samples if s.labels["process"] == "sh")
    assert labels["hostname"] == socket.gethostname() and not {"pid", "thread"} & set(labels)


def test_a_failed_upload_leaves_the_profile(tmp_path):
    port = free_port()
    result = record_and_upload(tmp_path, f"http://ada:hunter2@127.0.0.1:{port}/?key=hunter2")
    assert result.returncode == 1
    assert f"cannot upload to Pyroscope at 127.0.0.1:{port}: " in result.stderr
    assert "hunter2" not in result.stdout + result.stderr
    assert pprof.read(tmp_path / "profile.pb.gz").weight > 0


def test_a_refusal_ends_in_one_line(tmp_path, server):
    server.script = [400]
    result = record_and_upload(tmp_path, server.url)
    assert result.returncode == 1 and len(server.requests) == 1
    assert "HTTP 400, scripted?[2J?reply; " in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:4040",
        "ftp://ada:hunter2@127.0.0.1",
        "http://",
        "http://127.0.0.1:99999",
        "http://127.0.0.1:4040/hunter2@127.0.0.1",
    ],
)
def test_a_bad_url_is_refused_before_sampling(tmp_path, url):
    result = record_and_upload(tmp_path, url)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert "cannot upload to that URL" in line and "hunter2" not in line
    assert list(tmp_path.iterdir()) == []


def test_the_uploader_is_unprivileged_and_shows_no_secret(tmp_path, server):
    seen = []

    def look_at_uploader(_):
        supervisor = next(filter(uploader_of, children_of(os.getpid())))
        uploader = Path(f"/proc/{uploader_of(supervisor)}")
        seen.extend((uploader / name).read_text() for name in ("status", "cmdline", "environ"))
        seen.append(Path(f"/proc/{supervisor}/maps").read_text())
        return (200,)

    server.serve = look_at_uploader
    environment = {"PATH": "/usr/bin:/bin", "SECRET": "hunter2", "no_proxy": "*"}
    url = server.url.replace("//", "//ada:hunter2%2F@")
    result = record_and_upload(tmp_path, url, env=environment)
    assert result.returncode == 0, result.stderr
    status, arguments, variables, supervisor_maps = seen
    assert "Uid:\t65534\t65534\t65534" in status and "CapPrm:\t0000000000000000" in status
    assert (arguments, variables) == ("stackweave-upload\0serve\0", "no_proxy=*\0")
    assert "libcurl" not in supervisor_maps
    credentials = base64.b64encode(b"ada:hunter2/").decode()
    assert server.requests[0].headers["Authorization"] == f"Basic {credentials}"


def test_containers_of_one_name_are_told_apart(tmp_path, server):
    for prefix in (), ("unshare", "--pid", "--fork", "--mount-proc"):
        assert record_and_upload(tmp_path, server.url, prefix).returncode == 0
    hosts = {(sample.labels["hostname"], sample.labels["host_id"]) for sample in server.samples}
    assert [name for name, _ in hosts] == [socket.gethostname()] * 2
