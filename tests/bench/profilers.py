"""The profilers under test. Each samples our PID namespace and uploads to a loopback receiver."""

import contextlib
import functools
import http.server
import json
import os
import signal
import subprocess
import threading
from dataclasses import dataclass

import pprof
from harness import STACKWEAVE, TRUNCATED, free_port, inside, run, started, wait_until

TRACEFS = "/sys/kernel/tracing"


@dataclass
class Stack:
    process: str
    count: float
    whole: bool
    names: list  # "" for a frame that has none


class Profiler:
    def __init__(self, folder, cgroup, frequency, interval):
        self.folder, self.cgroup = folder, cgroup
        self.frequency, self.interval = frequency, interval
        self.log = folder / "profiler.log"
        self.process = None

    @contextlib.contextmanager
    def running(self):
        """Yields once it is sampling."""
        with (
            self.receiver() as port,
            self.log.open("w") as log,
            started(*inside(self.cgroup), *self.command(port), stdout=log, stderr=log) as process,
        ):
            self.process = process
            wait_until(
                lambda: process.poll() is not None or self.READY in self.log.read_text(), 120
            )
            assert process.poll() is None, self.log.read_text()
            yield
            process.send_signal(signal.SIGTERM)
            process.wait(60)


class Sink(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Stackweave(Profiler):
    """The agent, which also keeps its history on disk."""

    NAME, READY = "stackweave", "started"

    @contextlib.contextmanager
    def receiver(self):
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sink) as server:
            threading.Thread(target=server.serve_forever, args=(1,), daemon=True).start()
            try:
                yield server.server_port
            finally:
                server.shutdown()

    def command(self, port):
        (self.folder / "config").write_text(
            f"frequency = {self.frequency}\nwindow = {self.interval}\ncloud-metadata = off\n"
            f"state-dir = {self.folder}/state\n"
            f"[upload sink]\nformat = otlp\nurl = http://127.0.0.1:{port}\nproxy = off\n"
        )
        return STACKWEAVE, "agent", "-c", self.folder / "config"

    def stacks(self):
        for path in self.folder.glob("state/history/*.pb.gz"):
            window = pprof.read(path)
            for sample in window.samples:
                names = ["" if name.startswith("[") else name for name in sample.names]
                whole = TRUNCATED not in sample.names
                yield Stack(sample.labels["process"], sample.weight / window.period, whole, names)


class OpenTelemetry(Profiler):
    """$OTEL_PROFILER, which speaks only gRPC, so $OTELCOL is its receiver."""

    NAME, READY = "OpenTelemetry", "Attached sched monitor"

    @contextlib.contextmanager
    def receiver(self):
        port = free_port()
        config = {
            "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": f"127.0.0.1:{port}"}}}},
            "exporters": {"file": {"path": "profiles.json", "flush_interval": "100ms"}},
            "service": {"pipelines": {"profiles": {"receivers": ["otlp"], "exporters": ["file"]}}},
        }
        (self.folder / "collector.yaml").write_text(json.dumps(config))
        arguments = ("--config=collector.yaml", "--feature-gates=service.profilesSupport")
        options = {"cwd": self.folder, "env": {}, "stderr": subprocess.DEVNULL}
        with started(os.environ["OTELCOL"], *arguments, **options):
            wait_until((self.folder / "profiles.json").exists, 120)
            yield port

    def command(self, port):
        # A build that cannot keep to our namespace refuses the first flag.
        return (
            *("env", "-i", os.environ["OTEL_PROFILER"], "-pid-namespace-translation"),
            *(f"-collection-agent=127.0.0.1:{port}", "-disable-tls", "-send-error-frames"),
            f"-samples-per-second={self.frequency}",
            *(f"-reporter-interval={self.interval}s", "-reporter-jitter=0"),
        )

    def stacks(self):
        for line in (self.folder / "profiles.json").read_text().split("\n")[:-1]:
            yield from self.stacks_of(json.loads(line))

    @staticmethod
    def stacks_of(request):
        tables = request["dictionary"]
        texts = tables["stringTable"]

        def attributes(row):
            pairs = (tables["attributeTable"][i] for i in row.get("attributeIndices", []))
            return {texts[pair["keyStrindex"]]: pair["value"].get("stringValue") for pair in pairs}

        def name(location):
            lines = location.get("lines")
            function = tables["functionTable"][lines[0].get("functionIndex", 0)] if lines else {}
            return texts[function.get("nameStrindex", 0)]

        for resource in request["resourceProfiles"]:
            for sample in resource["scopeProfiles"][0]["profiles"][0].get("samples", []):
                indexes = tables["stackTable"][sample.get("stackIndex", 0)].get(
                    "locationIndices", []
                )
                locations = [tables["locationTable"][i] for i in indexes]
                kinds = [attributes(location).get("profile.frame.type") for location in locations]
                yield Stack(
                    attributes(sample).get("thread.name"),
                    len(sample["timestampsUnixNano"]),
                    "abort-marker" not in kinds,
                    [name(location) for location in locations],
                )


@functools.cache
def available():
    if "OTEL_PROFILER" not in os.environ:
        return [Stackweave]
    # It looks up a tracepoint there. The mount namespace is the benchmark's own.
    if not os.path.ismount(TRACEFS):
        run("mount", "-t", "tracefs", "-o", "ro", "tracefs", TRACEFS)
    return [Stackweave, OpenTelemetry]
