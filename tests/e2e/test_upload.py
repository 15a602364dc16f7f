import base64
import os
import socket
import ssl
import time
from pathlib import Path

import pprof
import pytest
from harness import STACKWEAVE, children_of, fields_of, run
from pprof import Frame, weights_by_stack
from pyroscope import PUSH_PATH, Pyroscope, made_up, upload

BURN = "sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"
SMALL = [[Frame("main"), Frame("work")]]


@pytest.fixture
def server():
    with Pyroscope() as mock:
        yield mock


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


def record_and_upload(folder, url, **options):
    output = "-o", folder / "profile.pb.gz"
    command = STACKWEAVE, "record", "-f", 499, *output, "--upload", url, "--", *BURN
    return run(*command, check=False, **options)


def expect_delivered(server, result, profile):
    assert result.returncode == 0, result.stderr
    assert weights_by_stack(server.samples) == weights_by_stack(profile.samples)


def test_the_server_gets_what_the_file_holds(tmp_path, server):
    result = record_and_upload(tmp_path, server.url)
    profile = pprof.read(tmp_path / "profile.pb.gz")
    assert profile.weight > 0
    expect_delivered(server, result, profile)
    labels = next(labels for labels, _ in server.series if labels["service_name"] == "sh")
    assert set(labels) == {"__name__", "service_name", "hostname", "host_id"}
    assert labels["hostname"] == socket.gethostname()
    assert not any(sample.labels or sample.process_start for sample in server.samples)


def test_a_failed_upload_leaves_the_profile(tmp_path, closed_port):
    result = record_and_upload(tmp_path, f"http://ada:hunter2@127.0.0.1:{closed_port}/?key=hunter2")
    assert result.returncode == 1
    assert f"cannot upload to Pyroscope at 127.0.0.1:{closed_port}: " in result.stderr
    assert "hunter2" not in result.stdout + result.stderr
    assert pprof.read(tmp_path / "profile.pb.gz").weight > 0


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

    def look_at_uploader():
        supervisor = child_named(os.getpid(), "stackweave")
        uploader = Path(f"/proc/{child_named(supervisor, 'stackweave-uplo')}")
        seen.extend((uploader / name).read_text() for name in ("status", "cmdline", "environ"))
        seen.append(Path(f"/proc/{supervisor}/maps").read_text())

    def child_named(parent, name):
        return next(
            c for c in children_of(parent) if fields_of(f"/proc/{c}/status")["Name"] == name
        )

    server.on_request = look_at_uploader
    environment = {"PATH": "/usr/bin:/bin", "SECRET": "hunter2", "no_proxy": "*"}
    result = record_and_upload(
        tmp_path, server.url.replace("//", "//ada:hunter2%2F@"), env=environment
    )
    assert result.returncode == 0, result.stderr
    status, arguments, variables, supervisor_maps = seen
    assert "Uid:\t65534\t65534\t65534" in status and "CapPrm:\t0000000000000000" in status
    assert (arguments, variables) == ("stackweave-upload\0send\0", "no_proxy=*\0")
    assert "libcurl" not in supervisor_maps
    _, headers, _ = server.requests[0]
    assert headers["Authorization"] == "Basic " + base64.b64encode(b"ada:hunter2/").decode()


def test_deep_stacks_lose_their_root_end(tmp_path, server):
    frames = [Frame(f"f{depth}") for depth in range(1024)]
    assert upload(tmp_path, server.url, made_up([frames, frames[:1000]])).returncode == 0
    cut, whole = sorted(sample.names for sample in server.samples)
    assert cut == ["[truncated]", *(f"f{depth}" for depth in range(25, 1024))]
    assert whole == [f"f{depth}" for depth in range(1000)]


def test_many_samples_are_split(tmp_path, server):
    frames = [Frame(f"f{i}") for i in range(190)]
    profile = made_up([caller, callee] for caller in frames for callee in frames)
    expect_delivered(server, upload(tmp_path, server.url, profile), profile)
    assert len(server.series) == 3


def test_many_bytes_are_split_and_paced(tmp_path, server):
    profile = made_up([Frame(f"{i:0999}")] for i in range(5000))
    expect_delivered(server, upload(tmp_path, server.url, profile), profile)
    assert len({body for _, _, body in server.requests}) == len(server.requests) > 2


def test_one_stack_over_the_size_limit_keeps_its_leaf_end(tmp_path, server):
    frames = [Frame(f"{i:0999}", file=f"{i:0998}", module=f"{i:0997}") for i in range(1000)]
    assert upload(tmp_path, server.url, made_up([frames])).returncode == 0
    (sample,) = server.samples
    assert sample.names == ["[truncated]", *(frame.name for frame in frames[-249:])]


def test_services_share_a_request(tmp_path, server):
    profile = made_up([])
    for i in range(300):
        profile.samples += made_up([[Frame(f"f{i}")]], process=f'é "{i % 100}"').samples
    expect_delivered(server, upload(tmp_path, server.url, profile), profile)
    assert len(server.requests) == 1
    totals = {labels["service_name"]: piece.weight for labels, piece in server.series}
    assert totals == {f'é "{i}"': 3 * 10**7 for i in range(100)}


def test_a_long_recording_is_not_too_old(tmp_path, server):
    hours = 3 * 3600 * 10**9
    profile = made_up(SMALL, start=time.time_ns() - hours, duration=hours)
    expect_delivered(server, upload(tmp_path, server.url, profile), profile)


def test_home_folders_do_not_leave_the_host(tmp_path, server):
    shown = {
        "/home/ada/shop/cart.py": "~/shop/cart.py",
        "/var/home/ada/a.c": "~/a.c",
        "/root/.cargo/lib.rs": "~/.cargo/lib.rs",
        "/srv/views/home/index.rb": "/srv/views/home/index.rb",
    }
    frames = [Frame("f", file=path, module=path, note=f"no symbols in {path}") for path in shown]
    assert upload(tmp_path, server.url, made_up([frames])).returncode == 0
    ((_, piece),) = server.series
    assert [(f.file, f.module) for f in piece.samples[0].frames] == [(p, p) for p in shown.values()]
    assert not any("ada" in text for text in piece.texts)


def test_containers_of_one_name_are_told_apart(tmp_path, server):
    for prefix in (), (), ("/usr/bin/unshare", "--pid", "--fork", "--mount-proc"):
        assert upload(tmp_path, server.url, made_up(SMALL), prefix).returncode == 0
    first, again, contained = (labels for labels, _ in server.series)
    assert first == again
    assert first["hostname"] == contained["hostname"] and first["host_id"] != contained["host_id"]


def test_passing_faults_are_retried_with_the_same_bytes(tmp_path, server):
    server.script = [None, 429, 503]
    profile = made_up(SMALL)
    expect_delivered(server, upload(tmp_path, server.url, profile), profile)
    assert len(server.requests) == 4 and len({body for _, _, body in server.requests}) == 1


@pytest.mark.parametrize(("status", "tries"), [(307, 1), (400, 1), (401, 1), (500, 5)])
def test_a_refusal_ends_in_one_line(tmp_path, server, status, tries):
    server.script = [status] * 10
    result = upload(tmp_path, server.url, made_up(SMALL))
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert f"HTTP {status}, scripted?[2J?reply; " in line
    assert [path for path, _, _ in server.requests] == [PUSH_PATH] * tries


@pytest.mark.parametrize("given", ["/profiles", "/profiles/", f"/profiles{PUSH_PATH}"])
def test_the_url_may_have_a_path(tmp_path, server, given):
    assert upload(tmp_path, server.url + given, made_up(SMALL)).returncode == 0
    assert server.requests[0][0] == f"/profiles{PUSH_PATH}"


def test_the_proxy_comes_from_the_environment(tmp_path, server, closed_port):
    url = f"http://127.0.0.1:{closed_port}"
    environment = {"PATH": "/usr/bin:/bin", "http_proxy": server.url}
    result = record_and_upload(tmp_path, url, env=environment)
    assert result.returncode == 0, result.stderr
    assert server.requests[0][0] == url + PUSH_PATH


def test_an_untrusted_certificate_gets_nothing(tmp_path):
    pem = tmp_path / "server.pem"
    subject = "-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"
    key = "-newkey", "ed25519", "-nodes", "-keyout", pem
    run("openssl", "req", "-x509", *key, *subject, "-out", pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server = Pyroscope()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        result = upload(tmp_path, server.url.replace("http", "https"), made_up(SMALL))
    assert result.returncode == 1 and "certificate" in result.stderr
    assert server.requests == []
