"""Pushes to a real Pyroscope and reads back. Not part of `make test`; see docs/upload.md."""

import ctypes
import json
import os
import subprocess
import time
import urllib.request
from collections import Counter

import pprof
import pytest
from harness import STACKWEAVE, run, started, wait_until
from pprof import Frame
from pyroscope import made_up, upload

CLONE_NEWNET = 0x40000000
URL = "http://127.0.0.1:4040"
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
client = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def is_ready():
    try:
        return client.open(f"{URL}/ready", timeout=5).status == 200
    except OSError:
        return False


@pytest.fixture(scope="module", autouse=True)
def server(tmp_path_factory):
    """With its default limits. It and these tests get a network that has only loopback."""
    assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
    run("ip", "link", "set", "lo", "up")
    folder = tmp_path_factory.mktemp("pyroscope")
    command = os.environ["PYROSCOPE"], *FLAGS
    with (
        open(folder / "log", "w") as log,
        started(*command, cwd=folder, env={}, stdout=log, stderr=subprocess.STDOUT),
    ):
        wait_until(is_ready, 120)
        yield


def read_back(service):
    """Nanoseconds by stack."""
    now = int(time.time() * 1000)
    query = {
        "profileTypeID": "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
        "labelSelector": f'{{service_name="{service}", host_id!=""}}',
        "start": now - 600_000,
        "end": now + 60_000,
        "maxNodes": 1 << 20,
    }
    request = urllib.request.Request(
        f"{URL}/querier.v1.QuerierService/SelectMergeProfile",
        json.dumps(query).encode(),
        {"Content-Type": "application/json"},
    )
    reply = json.load(client.open(request, timeout=60))
    names = {row["id"]: reply["stringTable"][int(row["name"])] for row in reply["function"]}
    lines = {row["id"]: row["line"] for row in reply["location"]}
    weights = Counter()
    for sample in reply["sample"]:
        stack = [names[line["functionId"]] for key in sample["locationId"] for line in lines[key]]
        weights[tuple(reversed(stack))] += int(sample["value"][0])
    print(f"{service}: {len(weights)} stacks, {weights.total()} ns")
    return weights


def test_a_recording_comes_back_equal(tmp_path):
    output = tmp_path / "profile.pb.gz"
    command = (
        "/usr/bin/python3",
        "-c",
        "import zlib\nfor _ in range(400): zlib.compress(bytes(10**6))",
    )
    run(STACKWEAVE, "record", "-f", 499, "-o", output, "--upload", URL, "--", *command, env={})
    samples = [s for s in pprof.read(output).samples if s.labels["process"] == "python3"]
    assert read_back("python3") == pprof.weights_by_stack(samples)


def test_a_deep_stack_keeps_its_leaf(tmp_path):
    frames = [Frame(f"f{depth}") for depth in range(1024)]
    assert upload(tmp_path, URL, made_up([frames], "deep")).returncode == 0
    assert read_back("deep") == {("[truncated]", *(frame.name for frame in frames[25:])): 10**7}


def test_a_profile_over_every_limit_comes_back_equal(tmp_path):
    frames = [Frame(f"f{i}") for i in range(200)]
    stacks = [[caller, callee] for caller in frames for callee in frames]
    profile = made_up([*stacks, *([Frame(f"{i:0999}")] for i in range(8000))], "large")
    result = upload(tmp_path, URL, profile)
    assert result.returncode == 0, result.stderr
    assert read_back("large") == pprof.weights_by_stack(profile.samples)
