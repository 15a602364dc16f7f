"""Uploads to a real Pyroscope and OpenTelemetry Collector, and reads back. See docs/testing.md."""

import contextlib
import ctypes
import json
import os
import subprocess
import time
import urllib.request
from collections import Counter

import hosts
import pprof
import pytest
from harness import STACKWEAVE, client, run, started, wait_until
from pprof import Frame
from test_backends import hundredfold
from test_who_is_who import start_containers
from uploading import Agent, made_up, survive_an_outage, weights_by

CLONE_NEWNET = 0x40000000
PYROSCOPE_URL, COLLECTOR_URL = "http://127.0.0.1:4040", "http://127.0.0.1:4318"
ADDRESS_FLAGS = [
    "server.http-listen-address",
    "server.grpc-listen-address",
    "memberlist.bind-addr",
    "memberlist.advertise-addr",
    "distributor.ring.instance-addr",
    "overrides-exporter.ring.instance-addr",
    "query-frontend.instance-addr",
    "query-scheduler.ring.instance-addr",
    "segment-writer.lifecycler.addr",
]
FLAGS = [
    *(f"-{flag}=127.0.0.1" for flag in ADDRESS_FLAGS),
    "-architecture.storage=v2",
    "-usage-stats.enabled=false",
    "-self-profiling.disable-push",
    "-metastore.min-ready-duration=0s",
    "-segment-writer.min-ready-duration=0s",
]
COLLECTOR_CONFIG = {
    "receivers": {"otlp": {"protocols": {"http": {"endpoint": "127.0.0.1:4318"}}}},
    "exporters": {"file": {"path": "profiles.json", "flush_interval": "100ms"}},
    "service": {"pipelines": {"profiles": {"receivers": ["otlp"], "exporters": ["file"]}}},
}


@pytest.fixture(scope="module", autouse=True)
def only_loopback():
    assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
    run("ip", "link", "set", "lo", "up")


def post(url, query):
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(url, json.dumps(query).encode(), headers)
    return json.load(client.open(request, timeout=120))


class Servers(contextlib.ExitStack):
    """Both, with their default limits."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def start(self):
        (self.folder / "collector.yaml").write_text(json.dumps(COLLECTOR_CONFIG))
        gate = "--feature-gates=service.profilesSupport"
        log = self.enter_context((self.folder / "servers.log").open("w"))
        options = {"cwd": self.folder, "env": {}, "stdout": log, "stderr": subprocess.STDOUT}
        self.enter_context(started(os.environ["PYROSCOPE"], *FLAGS, **options))
        self.enter_context(
            started(os.environ["OTELCOL"], "--config=collector.yaml", gate, **options)
        )
        wait_until(self.are_ready, 120, 0.2)

    @staticmethod
    def are_ready():
        with contextlib.suppress(OSError):
            post(f"{COLLECTOR_URL}/v1development/profiles", {})
            return client.open(f"{PYROSCOPE_URL}/ready", timeout=5).status == 200

    @staticmethod
    def from_pyroscope(selector):
        """Nanoseconds by stack."""
        now = int(time.time() * 1000)
        query = {
            "profileTypeID": "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
            "labelSelector": f"{{{selector}}}",
            "start": now - 3000_000,
            "end": now + 60_000,
            "maxNodes": 1 << 20,
        }
        reply = post(f"{PYROSCOPE_URL}/querier.v1.QuerierService/SelectMergeProfile", query)
        texts = reply.get("stringTable")
        names = {row["id"]: texts[int(row["name"])] for row in reply.get("function", [])}
        lines = {row["id"]: row["line"] for row in reply.get("location", [])}
        weights = Counter()
        for sample in reply.get("sample", []):
            stack = [names[line["functionId"]] for i in sample["locationId"] for line in lines[i]]
            weights[tuple(reversed(stack))] += int(sample["value"][0])
        return weights

    def from_collector(self):
        """Nanoseconds by service and container."""
        weights = Counter()
        for line in (self.folder / "profiles.json").read_text().split("\n")[:-1]:
            request = json.loads(line)
            texts = request["dictionary"]["stringTable"]
            for resource in request["resourceProfiles"]:
                labels = {
                    texts[pair["keyStrindex"]]: texts[pair["value"]["stringValueStrindex"]]
                    for pair in resource["resource"]["attributes"]
                }
                (profile,) = resource["scopeProfiles"][0]["profiles"]
                count = sum(int(sample["values"][0]) for sample in profile["samples"])
                key = labels["service.name"], labels.get("container.name", "")
                weights[key] += count * int(profile["period"])
        return weights

    def expect(self, samples):
        wanted = weights_by(samples, "service", "container")
        assert wanted.total() > 0
        for service, container in wanted:
            own = [
                s for s in samples if weights_by([s], "service", "container")[service, container]
            ]
            selector = f'service_name="{service}", container="{container}"'
            assert self.from_pyroscope(selector) == pprof.weights_by_stack(own)
        assert self.from_pyroscope('host_id!=""').total() == wanted.total()
        time.sleep(1)
        assert self.from_collector() == wanted
        print(f"{len(samples)} samples, {wanted.total()} ns, in {sorted(wanted)}")


@pytest.fixture
def servers(tmp_path):
    with Servers(tmp_path) as both:
        yield both


def uploading_agent(folder, *windows, **settings):
    agent = Agent(folder, **settings)
    agent.add("pyroscope", None, *windows, url=PYROSCOPE_URL)
    agent.add("collector", None, *windows, url=COLLECTOR_URL, format="otlp")
    return agent


def deliver(agent):
    with agent.running():
        for name in agent.destinations:
            agent.wait_for_queue(name, 300)
            assert agent.count(name, "refused") == agent.retries(name) == 0, agent.log


def test_a_recording_comes_back_equal(tmp_path, servers):
    servers.start()
    output = tmp_path / "profile.pb.gz"
    script = "import zlib\nfor _ in range(200): zlib.compress(bytes(10**6))"
    options = "-f", 499, "-o", output, "--upload", PYROSCOPE_URL
    run(STACKWEAVE, "record", *options, "--", "/usr/bin/python3", "-c", script, env={})
    wanted = pprof.weights_by_stack(pprof.read(output).samples)
    assert servers.from_pyroscope('host_id!=""') == wanted


def test_a_hosts_totals_match_its_history(tmp_path, servers):
    servers.start()
    sections = (
        f"[upload a]\nurl = {PYROSCOPE_URL}\n[upload b]\nurl = {COLLECTOR_URL}\nformat = otlp"
    )
    with hosts.host(tmp_path) as host:
        host.start_agent(f"frequency = 199\nwindow = 2\n{sections}")
        for _ in range(5):
            host.run_all(*start_containers(host))
        samples = host.stop_agent()
        assert not list(host.state.glob("queue-v1/*/*.pb.gz")), host.log
    assert {("shop", "shop"), ("cart", "app")} < set(weights_by(samples, "service", "container"))
    servers.expect(samples)


def test_a_window_100_times_the_usual_comes_back_equal(tmp_path, servers):
    servers.start()
    window = hundredfold()
    window.samples += made_up(([Frame(f"{i:0999}")] for i in range(8000)), service="wordy").samples
    deliver(uploading_agent(tmp_path, window))
    servers.expect(window.samples)


def test_pyroscope_takes_otlp_too(tmp_path, servers):
    servers.start()
    window, deep = hundredfold(), [Frame(f"f{depth}") for depth in range(1024)]
    agent = Agent(tmp_path)
    windows = window, made_up([deep], 50, service="deep")
    agent.add("main", None, *windows, url=PYROSCOPE_URL, format="otlp")
    deliver(agent)
    assert servers.from_pyroscope('service_name=~"s.*"') == pprof.weights_by_stack(window.samples)
    cut = "[truncated]", *(frame.name for frame in deep[25:])
    assert servers.from_pyroscope('service_name="deep"') == {cut: 10**7}


def test_every_window_outlives_a_long_outage_and_a_kill(tmp_path, servers):
    agent = uploading_agent(tmp_path, window=None)
    survive_an_outage(agent, int(os.environ.get("OUTAGE_SECONDS", "600")), servers.start)
    print(f"{len(agent.history)} windows\n{agent.log}")
    servers.expect(agent.history_samples)
