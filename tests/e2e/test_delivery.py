"""The history, the queues, and uploads to servers that misbehave."""

import base64
import contextlib
import gzip
import os
import re
import signal
import time
import urllib.error
from itertools import pairwise

import pprof
import pytest
from backends import Otlp, Pyroscope, Server, Studio
from harness import STACKWEAVE, free_port, run
from pprof import Frame, weights_by_stack
from uploading import (
    LIGHT,
    Agent,
    Fleet,
    certificate,
    is_made_up,
    made_up,
    server_tls,
    survive_an_outage,
    weights_by,
    window_name,
)

WINDOW = made_up()
WORDY = made_up([Frame(os.urandom(400).hex())] for _ in range(400))
PIECES = made_up([Frame(f"{i:0999}")] for i in range(2500))
TOKEN, PASSWORD = "s3cret-t0ken-of-some-length", " pass:wörd "
BASIC = "Basic " + base64.b64encode(f"ada:{PASSWORD}".encode()).decode()

# What a server answers first; then whether the window must be sent again.
SCRIPTS = {
    "hang": (Pyroscope, "hang", True),
    "drip": (Otlp, "drip", True),
    "reset": (Otlp, "reset", True),
    "pyroscope-429": (Pyroscope, 429, True),
    "pyroscope-500": (Pyroscope, 500, True),
    "studio-500": (Studio, 500, True),
    "otlp-503": (Otlp, 503, True),
    "otlp-later": (Otlp, (429, b"", {"Retry-After": 3}), True),
    "otlp-500": (Otlp, 500, False),
    "otlp-partly": (Otlp, (200, pprof.pack((1, pprof.pack((1, 1), (2, b"no room"))))), False),
    "redirect": (Pyroscope, 307, False),
    "unauthorised": (Pyroscope, 401, False),
    "too-large": (Pyroscope, 413, False),
    "echo": (Pyroscope, (401, f'{{"message": "bad: {TOKEN[:20]}..."}}'.encode()), False),
}
TOKENS = {
    "saved-on-windows": (b"\xef\xbb\xbf" + TOKEN.encode() + b" \r\n\r\n", None),
    "utf-16": (TOKEN.encode("utf-16"), "is binary or UTF-16"),
    "two-lines": (TOKEN.encode() + b"\r\nX-Evil: 1", "has several words"),
    "empty": (b"\n", "is empty"),
}
SPREAD = [f"spread-{i}" for i in range(Fleet.DESTINATIONS_MAX)]
PATHS = "/profiles", "/profiles/", f"/profiles{Pyroscope.path}"


def add_secured(folder, add):
    (folder / "password").write_text(PASSWORD + "\r\n")
    add("basic", Otlp(), user="ada", password_file=folder / "password", tenant="team-a")
    for name, (content, _) in TOKENS.items():
        (folder / name).write_bytes(content)
        add(name, Pyroscope(), token_file=folder / name)

    own, other, client = (
        certificate(folder / f"{name}.pem") for name in ("own", "other", "client")
    )
    identity = {"certificate_file": client, "key_file": client.with_suffix(".key")}
    add("mutual", Pyroscope(tls=server_tls(own, client)), ca_file=own, **identity)
    add("anonymous", Pyroscope(tls=server_tls(own, client)), ca_file=own)
    add("untrusted", Pyroscope(tls=server_tls(own)))
    add("other-ca", Pyroscope(tls=server_tls(own)), ca_file=other)
    server = Pyroscope(tls=server_tls(own))
    add("other-name", server, ca_file=own, url=server.url.replace("127.0.0.1", "localhost"))


def add_damaged(fleet, add):
    windows = [made_up(age=100 + i) for i in range(4)]
    add("damaged", Pyroscope(), WINDOW, *windows)
    good = gzip.compress(pprof.encode(WINDOW))
    contents = b"", good[:-9], good[:-8] + bytes(8), gzip.compress(b"\xff" * 9)
    for window, content in zip(windows, contents, strict=True):
        (fleet["damaged"].state / "queue-v1/damaged" / window_name(window)).write_bytes(content)


@pytest.fixture(scope="module", autouse=True)
def world(tmp_path_factory):
    """Agents with many destinations. They run during the other tests, since a time-out is slow."""
    folder = tmp_path_factory.mktemp("fleet")
    with Fleet(folder) as fleet:

        def add(name, server, *windows, **settings):
            fleet.add(name, server, *(windows or [WINDOW]), **{"proxy": "off", **settings})

        for name in SPREAD:
            add(name, Pyroscope())
        fleet[name].settings["window"] = 12
        add("good", Pyroscope())
        (folder / "token").write_text(TOKEN)
        for name, (kind, step, _) in SCRIPTS.items():
            token = {} if kind is Studio else {"token_file": folder / "token"}
            add(name, kind([step]), **token)
        add_secured(folder, add)
        add_damaged(fleet, add)
        add("old", Pyroscope(), made_up(age=7200), WINDOW)
        add("resumed", Otlp([None, 503]), PIECES)
        add("poisoned", Studio([500] * 3), made_up(age=70, service="poison"), WINDOW)
        add("backlog", Otlp(), *(made_up(age=60 + i) for i in range(30)))
        for kind in Pyroscope, Otlp, Studio:
            add(f"narrow-{kind.format}", server := kind(), WORDY)
            server.body_max = 50_000
        for i, path in enumerate(PATHS):
            add(f"path-{i}", server := Pyroscope(), url=server.url + path)
        nowhere = f"http://127.0.0.1:{free_port()}"
        add("proxy", server := Pyroscope(), url=nowhere, proxy=server.url)
        add("usual-proxy", server := Pyroscope(), url=nowhere, proxy=None)
        fleet.start(env={"http_proxy": server.url})
        yield fleet


def test_with_no_destination_only_a_bounded_history_is_kept(tmp_path):
    agent = Agent(tmp_path, listen=None, history_size="64K", history_age="1d", frequency=199)
    recent = [made_up(age=1000 - i) for i in range(20)]
    agent.store("history", made_up(age=90000), *recent)
    (agent.state / "history/notes.txt").write_text("not ours")
    with agent.running(target=LIGHT):
        agent.wait(lambda: agent.history_samples)
        assert agent.uploader is None
        second = run(
            STACKWEAVE, "agent", "-c", tmp_path / "agent.ini", "-p", os.getpid(), check=False
        )
        assert second.returncode == 1 and "another agent is using" in second.stderr
        agent.stop()
    kept = [path.name for path in agent.history if is_made_up(path)]
    assert kept and kept == [window_name(window) for window in recent[-len(kept) :]]
    assert sum(-(-path.stat().st_size // 4096) for path in agent.history) <= 16
    assert any(sample.labels["process"] == "sh" for sample in agent.history_samples)
    assert (agent.state / "history/notes.txt").exists()
    assert agent.history[-1].stat().st_mode & 0o077 == 0


def test_every_window_outlives_an_outage_and_a_kill(tmp_path):
    agent = Agent(tmp_path, frequency=100)
    servers = Pyroscope(["reset"] * 999), Otlp([503] * 999), Studio([502] * 999)
    with servers[0], servers[1], servers[2]:
        for server in servers:
            agent.add(server.format, server)
        survive_an_outage(agent, 0, lambda: [server.script.clear() for server in servers])
    wanted = weights_by(agent.history_samples, "service")
    assert wanted.total() > 0
    for server, label in zip(servers, ("service_name", "service.name", "service"), strict=True):
        assert weights_by(server.samples, label) == wanted


def test_a_killed_agent_or_uploader_goes_on_in_mid_window(tmp_path):
    agent = Agent(tmp_path)
    with Otlp([None, "hang", "hang"]) as server:
        agent.add("main", server, PIECES)
        with agent.running():
            agent.wait(lambda: len(server.requests) == 2)
            os.kill(agent.uploader, signal.SIGKILL)
            agent.wait(lambda: len(server.requests) == 3)
            assert agent.metric("uploader_restarts_total") == 1
        with agent.running():
            agent.wait_for_queue("main")
    assert weights_by_stack(server.samples) == weights_by_stack(PIECES.samples)


def test_a_stopped_uploader_holds_up_neither_windows_nor_the_end(tmp_path):
    agent = Agent(tmp_path)
    with Otlp(["hang"]) as server:
        agent.add("main", server, WINDOW)
        with agent.running(target=LIGHT):
            agent.wait(lambda: server.requests)
            os.kill(uploader := agent.uploader, signal.SIGSTOP)
            enough = len(agent.history) + 2
            agent.wait(lambda: len(agent.history) >= enough)
            agent.stop()
        assert not os.path.exists(f"/proc/{uploader}")
        assert f"has {len(agent.history) + 1} queued" in agent.log
        wanted = WINDOW.weight + sum(sample.weight for sample in agent.history_samples)
        with agent.running():
            agent.wait_for_queue("main")
    assert server.weight == wanted


def test_a_window_that_kills_the_uploader_lets_others_go_first(tmp_path):
    agent = Agent(tmp_path)

    class Deadly(Otlp):
        def ingest(self, request, body):
            if b"poison" not in body:
                return super().ingest(request, body)
            os.kill(agent.uploader, signal.SIGKILL)
            return "reset"

    with Deadly() as server:
        agent.add("main", server, made_up(age=70, service="poison"), WINDOW)
        with agent.running():
            agent.wait(lambda: server.weight)
            assert server.weight == WINDOW.weight
            assert agent.log.count("it is restarted") >= 1 and len(server.requests) >= 4
            assert agent.history


def test_a_full_queue_drops_its_oldest_and_a_reload_moves_it(tmp_path):
    agent = Agent(tmp_path, queue_size="64K", window=60)
    windows = [made_up(age=100 - i, service=f"s{i}") for i in range(20)]
    agent.add("main", None, *windows, url=f"http://127.0.0.1:{free_port()}")
    with Pyroscope() as server, agent.running():
        assert agent.count("main", "dropped") == 4 and "is full" in agent.log
        assert agent.metric("queue_windows", destination="main") == 16
        agent.add("main", server)
        agent.settings |= {"queue_size": "1M", "window": 1}
        agent.reload()
        agent.wait_for_queue("main")
    assert [s.labels["service_name"] for s in server.samples] == [f"s{i}" for i in range(4, 20)]


def test_a_full_disk_costs_the_oldest_windows_and_then_is_counted(tmp_path):
    agent = Agent(tmp_path)
    disk = agent.state

    def fill():
        with contextlib.suppress(OSError), open(disk / "filler", "ab", 0) as filler:
            while filler.write(bytes(4096)):
                pass

    run("mount", "-t", "tmpfs", "-o", "size=64k,mode=700", "tmpfs", disk)
    try:
        agent.store("history", WINDOW)
        fill()
        with agent.running():
            agent.wait(lambda: agent.metric("windows_saved_total"))
            assert not is_made_up(agent.history[0])

            def starves():
                for path in agent.history:
                    path.unlink(missing_ok=True)
                fill()
                return agent.metric("windows_unsaved_total")

            agent.wait(starves)
            assert "No space left" in agent.log
            (disk / "filler").unlink()
            agent.wait(lambda: agent.history)
            agent.stop()
    finally:
        run("umount", "--lazy", disk)


def test_a_read_only_disk_is_counted_until_it_is_writable_again(tmp_path):
    agent = Agent(tmp_path)

    def remount(how):
        return run("mount", "-o", f"remount,{how}", agent.state, check=False).returncode == 0

    run("mount", "-t", "tmpfs", "-o", "mode=700", "tmpfs", agent.state)
    try:
        with agent.running(target=LIGHT):
            agent.wait(lambda: agent.history and remount("ro"))
            samples = agent.metric("samples_total")
            agent.wait(lambda: agent.metric("windows_unsaved_total") >= 2)
            agent.wait(lambda: agent.metric("samples_total") > samples)
            assert agent.log.count("Read-only file system") == 1
            before = agent.history
            assert remount("rw")
            agent.wait(lambda: len(agent.history) > len(before))
            agent.stop()
        assert agent.history_samples
    finally:
        run("umount", "--lazy", agent.state)


def test_a_config_that_is_being_saved_is_not_taken(tmp_path):
    with Agent(tmp_path).running() as agent:
        for pause in (0.6, 0.7, 0.8, 0.9, 1.0):  # a tick that is late comes just before the next
            agent.process.send_signal(signal.SIGSTOP)
            time.sleep(pause)
            (tmp_path / "agent.ini").write_text("")
            agent.process.send_signal(signal.SIGCONT)
            time.sleep(0.25)
            agent.write_config()
            time.sleep(1.1)
        assert "took new settings" not in agent.log


def test_a_stuck_agent_is_unhealthy(tmp_path):
    with Agent(tmp_path).running() as agent:
        assert agent.get("/healthz") == "ok\n"
        agent.process.send_signal(signal.SIGSTOP)
        with pytest.raises(urllib.error.HTTPError, match="503"):
            agent.get("/healthz")
        agent.process.send_signal(signal.SIGCONT)
        agent.settings["listen"] = f"127.0.0.1:{free_port()}"
        agent.reload()
        agent.wait(lambda: "took new settings" in agent.log)
        assert agent.get("/healthz") == "ok\n"
        agent.settings["listen"] = None
        agent.reload()
        agent.wait(lambda: agent.uploader is None)


class ConfigServer(Server):
    text = ""

    def serve(self, request):
        assert request.headers["Authorization"] == f"Bearer {TOKEN}"
        tag = f'"{hash(self.text)}"'
        if request.headers["If-None-Match"] == tag:
            return (304,)
        return 200, self.text.encode(), {"ETag": tag}


def test_the_last_good_remote_config_is_kept(tmp_path):
    own = certificate(tmp_path / "own.pem")
    (tmp_path / "token").write_text(TOKEN)
    with ConfigServer(tls=server_tls(own)) as server:
        files = {"config_ca_file": own, "config_token_file": tmp_path / "token"}
        agent = Agent(tmp_path, config_url=f"{server.url}/fleet.ini", config_interval=1, **files)
        server.text = "frequency = 7\n"
        with agent.running():
            agent.wait(lambda: agent.metric("frequency_hertz") == 7)
            server.text = "frequency = 9\nstate-dir = /tmp\n"
            agent.wait(lambda: agent.metric("remote_config_refused"))
            cut = 200, b"frequency = 5", {"Content-Length": 14, "Connection": "close"}
            server.script = [cut]
            agent.wait(lambda: agent.metric("remote_config_failures_total"))
            assert agent.metric("frequency_hertz") == 7
        assert server.requests[1].headers["If-None-Match"]
    with agent.running():
        assert agent.metric("frequency_hertz") == 7


CLOUDS = {
    "aws": ("sys_vendor", "Amazon EC2", "eu-west-1", "m7i.large", "spot"),
    "gcp": ("product_name", "Google Compute Engine", "us-east1", "n2-standard-2", "on-demand"),
    "azure": ("chassis_asset_tag", "7783-7084-3265-9085-8269-3286-77", "uksouth", "D2", "spot"),
}
AZURE = "/metadata/instance/compute/{}?api-version=2021-02-01&format=text"
CLOUD_ANSWERS = {
    "/latest/meta-data/placement/region": "eu-west-1",
    "/latest/meta-data/instance-type": "m7i.large",
    "/latest/meta-data/instance-life-cycle": "spot",
    "/computeMetadata/v1/instance/zone": "projects/12/zones/us-east1-b",
    "/computeMetadata/v1/instance/machine-type": "projects/12/machineTypes/n2-standard-2",
    "/computeMetadata/v1/instance/scheduling/preemptible": "FALSE",
    AZURE.format("location"): "uksouth",
    AZURE.format("vmSize"): "D2",
    AZURE.format("priority"): "Spot",
}
CLOUD_HEADERS = {
    "latest": ("X-aws-ec2-metadata-token", "t0ken"),
    "computeMetadata": ("Metadata-Flavor", "Google"),
    "metadata": ("Metadata", "true"),
}


class Metadata(Server):
    def serve(self, request):
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            assert int(request.headers["X-aws-ec2-metadata-token-ttl-seconds"]) > 0
            return 200, b"t0ken"
        name, value = CLOUD_HEADERS[request.path.split("/")[1]]
        assert request.method == "GET" and request.headers[name] == value
        return 200, CLOUD_ANSWERS[request.path].encode()


@pytest.mark.parametrize("cloud", [*CLOUDS, None])
def test_only_the_cloud_that_the_firmware_names_is_asked(tmp_path, cloud):
    file, mark, *wanted = CLOUDS.get(cloud, ("sys_vendor", "Microsoft Corporation"))
    script = 'mount -t tmpfs none /sys/class && mkdir -p "${0%/*}" && echo "$1" >"$0" && shift'
    prefix = "unshare", "--mount", "sh", "-c", f'{script} && exec "$@"', f"/sys/class/dmi/id/{file}"
    with Metadata() as server, Server() as proxy:
        agent = Agent(tmp_path, listen=None, cloud_metadata="auto", metadata_address=server.address)
        environment = {"PATH": os.environ["PATH"], "http_proxy": proxy.url}
        with agent.running(prefix=(*prefix, mark), env=environment):
            agent.wait(lambda: len(server.requests) >= len(wanted) and not agent.uploader)
            agent.stop()
    facts = pprof.read(agent.history[-1]).facts
    assert [facts[n] for n in ("region", "instance_type", "lifecycle") if n in facts] == wanted
    assert facts.get("cloud") == cloud and bool(server.requests) == bool(cloud)
    assert not proxy.requests


def test_only_metrics_and_health_are_served(world):
    text = world["good"].get("/metrics")
    declared = re.findall(r"^# TYPE (\w+) (?:counter|gauge)$", text, re.MULTILINE)
    rows = [line for line in text.splitlines() if not line.startswith("#")]
    names = [re.fullmatch(r'(\w+)(\{(\w+="[^"]*",?)+\})? [\d.]+', row)[1] for row in rows]
    assert sorted(set(names)) == sorted(declared) and len(set(rows)) == len(rows)
    assert world["good"].metric("resident_memory_bytes", process="uploader") > 0
    assert world["good"].metric("cpu_seconds_total") > 0
    for path, method, status in ("/", "GET", "404"), ("/metrics", "POST", "405"):
        with pytest.raises(urllib.error.HTTPError, match=status):
            world["good"].get(path, method=method)


def test_a_damaged_file_is_counted_and_passed_over(world):
    assert world.settled("damaged").weight == WINDOW.weight
    assert world["damaged"].count("damaged", "damaged") == 4


def test_a_window_that_is_too_old_holds_up_no_other(world):
    assert world.settled("old").weight == WINDOW.weight
    assert world["old"].count("old", "refused") == 1 and "ingestion window" in world["old"].log


def test_a_window_that_breaks_the_server_lets_others_go_first(world):
    samples = world.settled("poisoned").samples
    assert [sample.labels["service"] for sample in samples] == ["shop", "poison"]


@pytest.mark.parametrize("name", ["resumed", "narrow-pyroscope", "narrow-otlp", "narrow-gprofiler"])
def test_each_sample_arrives_once_however_it_is_split(world, name):
    window = PIECES if name == "resumed" else WORDY
    assert weights_by_stack(world.settled(name).samples) == weights_by_stack(window.samples)
    assert world[name].count(name, "refused") == 0


def test_a_backlog_is_sent_in_order_and_spread_out(world):
    server = world.settled("backlog")
    assert len(server.profiles) == 30
    assert all(one.start < other.start for one, other in pairwise(server.profiles))
    # The pauses add up to 3.6 s, give or take 0.4.
    assert server.requests[-1].time - server.requests[0].time > 1.5


def test_uploads_are_spread_over_the_window(world):
    times = [world.settled(name).requests[0].time for name in SPREAD]
    # Eight times out of 9 s fall this close together about once in ten million runs.
    assert max(times) - min(times) > 0.7


def test_paths_proxies_and_credentials(world):
    for i in range(len(PATHS)):
        assert world.settled(f"path-{i}").requests[0].path == PATHS[-1]
    for name in "proxy", "usual-proxy":
        (request,) = world.settled(name).requests
        assert request.path == world[name].destinations[name]["url"] + Pyroscope.path
    headers = world.settled("basic").requests[0].headers
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == (BASIC, "team-a")
    assert world.settled("mutual").weight == WINDOW.weight


@pytest.mark.parametrize("name", ["anonymous", "untrusted", "other-ca", "other-name"])
def test_a_failed_handshake_sends_and_loses_nothing(world, name):
    world[name].wait(lambda: world[name].retries(name))
    assert not world.servers[name].requests and world[name].queued(name)[0].name == window_name(
        WINDOW
    )
    assert name == "anonymous" or re.search(f"upload {name} .*certificate", world[name].log)


@pytest.mark.parametrize("name", TOKENS)
def test_a_token_file_is_read_as_people_save_it(world, name):
    if fault := TOKENS[name][1]:
        world[name].wait(lambda: f"upload {name} failed" in world[name].log)
        assert f"the token file {fault}" in world[name].log and not world.servers[name].requests
        (world.folder / name).write_text(TOKEN)
    else:
        assert world.settled(name).requests[0].headers["Authorization"] == f"Bearer {TOKEN}"


@pytest.mark.parametrize("name", list(reversed(SCRIPTS)))
def test_only_what_the_protocol_allows_is_retried(world, name):
    server, again = world.settled(name), SCRIPTS[name][2]
    assert (world[name].retries(name), world[name].count(name, "refused")) == (again, not again)
    assert server.weight == again * WINDOW.weight
    assert [request.path for request in server.requests] == [server.path] * (1 + again)
    assert len({request.body for request in server.requests}) == 1
    if name == "otlp-later":
        assert server.requests[1].time - server.requests[0].time >= 3
    if name == "hang":
        assert world.servers["good"].requests[0].time < server.requests[0].time + 19


def test_no_secret_is_logged_or_stored(world):
    world.settled("echo")
    stored = [gzip.decompress(path.read_bytes()) for a in world.agents for path in a.history]
    everything = "".join(agent.log + agent.get("/metrics") for agent in world.agents) + repr(stored)
    assert "upload echo gave up" in everything
    assert not any(s in everything for s in (TOKEN[:12], "pass:", BASIC[6:], Studio.TOKEN))
