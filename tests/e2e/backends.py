"""Strict stand-ins for the three backends, on loopback.

Each has the real server's default limits. Each also refuses what that one takes with a silent loss.
"""

import contextlib
import gzip
import json
import re
import socket
import struct
import threading
import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pprof
from pprof import Frame, Message, Sample

MIB = 1 << 20
# Made-up windows are dated from here, however late their test runs.
LOADED = time.time_ns()


@dataclass
class Request:
    method: str
    path: str
    headers: object
    body: bytes
    time: float


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body, time.monotonic())
        self.server.requests.append(request)
        answer = self.server.answer(request)
        with contextlib.suppress(OSError):
            if isinstance(answer, str):
                self.close_connection = True
                getattr(self, answer)()
            else:
                self.reply(*answer)

    do_GET = do_POST = do_PUT = respond

    def reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()

    def hang(self):
        self.connection.recv(1)

    def drip(self):
        self.wfile.write(b"HTTP/1.1 ")
        while not self.server.ended.wait(0.2):
            self.wfile.write(b" ")

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Answers from `script` first: statuses, whole answers, "reset", "hang", "drip" or None."""

    def __init__(self, script=(), tls=None, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http{'s' if tls else ''}://{self.address}"
        self.script = list(script)
        self.requests = []
        self.faults = []  # what was wrong with the requests that it refused
        self.ended = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.ended.set()
        self.shutdown()
        self.server_close()
        assert not self.faults

    def handle_error(self, *_):
        """A client may go at any time."""

    def error(self, message):
        return json.dumps({"message": message}).encode()

    def answer(self, request):
        step = self.script.pop(0) if self.script else None
        if isinstance(step, int):
            return step, self.error("scripted\x1b[2J\nreply"), {"Location": f"{self.url}/moved"}
        try:
            return step or self.serve(request)
        except (AssertionError, LookupError, TypeError, ValueError, OSError) as error:
            self.faults.append(repr(error))
            return 400, self.error(repr(error))


class Backend(Server):
    body_max = MIB  # as behind nginx

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.profiles = []  # each with labels on its samples

    def serve(self, request):
        assert request.method == "POST" and request.path.endswith(self.path)
        assert request.headers["Content-Type"] == self.content_type
        assert "Content-Length" in request.headers
        if len(request.body) > self.body_max:
            return (413,)
        zipped = request.headers["Content-Encoding"] == "gzip"
        return self.ingest(request, gzip.decompress(request.body) if zipped else request.body)

    @property
    def samples(self):
        return [sample for profile in self.profiles for sample in profile.samples]

    @property
    def weight(self):
        return sum(sample.weight for sample in self.samples)

    def settings(self, folder):
        return {"format": self.format, "url": self.url}


class Pyroscope(Backend):
    format, path, content_type = "pyroscope", "/push.v1.PusherService/Push", "application/proto"
    BURST, RATE = 2 * MIB, 4 * MIB

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.allowance, self.allowance_at = self.BURST, time.monotonic()
        self.stored = {}

    @staticmethod
    def check_labels(pairs):
        labels = dict(pairs)
        assert len(labels) == len(pairs) <= 30, "too many or repeated labels"
        assert labels["__name__"] == "process_cpu" and labels["service_name"]
        for name, value in pairs:
            assert re.fullmatch(r"[A-Za-z_]\w{0,1023}", name, re.ASCII)
            assert 0 < len(value.encode()) <= 2048
        return labels

    @staticmethod
    def check_profile(profile):
        assert profile.sample_types == (profile.period_type,) == ("cpu/nanoseconds",)
        assert len(profile.samples) <= 16000, "too many samples"
        assert profile.start / 1e9 - time.time() < 600, "from the future"
        assert all(0 < len(sample.frames) <= 1000 for sample in profile.samples), "too deep"
        assert all(len(text.encode()) <= 65535 for text in profile.texts), "text too long"
        assert not any(sample.labels or sample.process_start for sample in profile.samples)

    def ingest(self, _, body):
        """Like the real one, keeps the series that fit the rate, and one of any that repeat."""
        now = time.monotonic()
        self.allowance = min(self.BURST, self.allowance + (now - self.allowance_at) * self.RATE)
        self.allowance_at = now
        assert body, "no profiles received"
        for series in Message(body).messages(1):
            labels = self.check_labels([(p[1].decode(), p[2].decode()) for p in series.messages(1)])
            for payload in series.messages(2):
                data = gzip.decompress(payload[1])
                assert len(data) <= self.BURST, "could never pass the rate limit"
                profile = pprof.decode(data)
                self.check_profile(profile)
                if LOADED - profile.start > 3600 * 10**9:
                    return 400, self.error("outside of the ingestion window")
                if len(data) > self.allowance:
                    return (429,)
                self.allowance -= len(data)
                key = frozenset(labels.items()), profile.start
                if key not in self.stored:
                    for sample in profile.samples:
                        sample.labels = labels
                    self.profiles.append(profile)
                assert self.stored.setdefault(key, data) == data, "would be compacted away"
        return (200,)


class Otlp(Backend):
    format, path, content_type = "otlp", "/v1development/profiles", "application/x-protobuf"

    def error(self, message):
        return pprof.pack((1, 3), (2, message.encode()))

    def ingest(self, _, body):
        request = Message(body)
        tables = Message(request[2]).fields
        assert all(tables[tag][0] == b"" for tag in (1, 2, 3, 5, 6, 7)), "row 0 must be empty"
        assert tables[4] == [pprof.pack((1, bytes(16)), (2, bytes(8)))]
        assert all(len(set(rows)) == len(rows) for rows in tables.values()), "repeated rows"
        texts = [text.decode() for text in tables[5]]

        def row(tag, index):
            return Message(tables[tag][index])

        def value_of(pair):
            value = Message(pair[2])
            return value[1].decode() if value[1] else value[3]

        def attributes(message, tag):
            return {texts[row(6, i)[1]]: value_of(row(6, i)) for i in message.packed(tag)}

        def frames_of(location):
            mapping, lines = row(1, location[1]), location.messages(3)
            for line in lines:
                function = row(3, line[1])
                yield Frame(
                    name=texts[function[1]],
                    kind=attributes(location, 4).get("profile.frame.type", ""),
                    file=texts[function[3]],
                    line=line[2],
                    first_line=function[4],
                    signature=texts[function[2]],
                    module=texts[mapping[4]],
                    build_id=attributes(mapping, 5).get("process.executable.build_id.gnu", ""),
                    inlined=line is not lines[-1],
                )

        locations = [list(frames_of(Message(data))) for data in tables[2]]
        for resource in request.messages(1):
            pairs = [(p[1].decode(), value_of(p)) for p in Message(resource[1]).messages(1)]
            assert len(dict(pairs)) == len(pairs) and dict(pairs)["service.name"]
            for profile in (p for scope in resource.messages(2) for p in scope.messages(2)):
                types = [texts[Message(profile[tag])[i]] for tag in (1, 5) for i in (1, 2)]
                assert types == ["samples", "count", "cpu", "nanoseconds"] and profile[6]
                assert len(profile[7]) == 16 and any(profile[7])
                samples = []
                for sample in profile.messages(2):
                    (count,) = sample.packed(4)
                    frames = [f for i in row(7, sample[1]).packed(1) for f in locations[i]]
                    assert 0 < len(frames) <= 1000
                    labels = dict(pairs) | attributes(sample, 2)
                    samples.append(Sample(frames[::-1], count * profile[6], labels))
                assert 0 < len(samples) <= 16000
                (start,) = struct.unpack("<Q", profile[3])
                times = start, profile[4], profile[6]
                self.profiles.append(pprof.Profile(samples, *times, facts=attributes(profile, 11)))
        return (200,)


def read_time(text):
    return datetime.strptime(f"{text}Z", "%Y-%m-%dT%H:%M:%S%z").timestamp()


def read_col(text):
    """Checks a .col text as Studio's server and indexer do. Gives its header and line counts."""
    first, *lines = text.split("\n")
    assert first.startswith("#")
    header = json.loads(first[1:])
    metadata = header["metadata"]
    assert read_time(metadata["spawn_time"]) and read_time(metadata["current_time"])
    numbers = "spawn_uptime_ms processors memory_capacity_mb pid"
    texts = """hostname private_ip mac_address system_name os_name os_release kernel_release
        kernel_version hardware_type libc_type libc_version python_version deployment_type"""
    assert all(type(metadata[key]) is int for key in numbers.split())
    assert all(type(metadata[key]) is str for key in texts.split())
    assert type(metadata["run_arguments"]) is type(metadata["cloud_info"]) is dict
    assert re.fullmatch(r"([0-9a-f]{2}:){5}[0-9a-f]{2}", metadata["mac_address"])
    version = tuple(map(int, metadata["agent_version"].split(".")))
    assert len(version) == 3 and version >= (1, 2, 3)
    assert metadata["run_mode"] in ("k8s", "container", "standalone_executable", "local_python")
    assert metadata["cloud_provider"] in ("aws", "gcp", "azure", "unknown")
    assert all(type(header["metrics"][key]) in (float, type(None)) for key in header["metrics"])
    counts = Counter()
    for line in lines:
        assert line and not line.startswith("#"), "the indexer would fail"
        stack, count = line.rsplit(" ", 1)
        fields = stack.split(";")
        if header["application_metadata_enabled"]:
            assert int(fields.pop(0)) < len(header["application_metadata"])
        counts[tuple(fields)] += int(count)
    return header, counts


class Studio(Backend):
    format, path, content_type = "gprofiler", "/api/v2/profiles", "application/json"
    TOKEN, SERVICE, GPID = "studio-secret", "my-fleet", 4711

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.bodies, self.headers = [], []

    def settings(self, folder):
        (folder / "studio-token").write_text(self.TOKEN)
        own = {"token-file": folder / "studio-token", "service": self.SERVICE}
        return super().settings(folder) | own

    def ingest(self, request, body):
        if request.headers["GPROFILER-API-KEY"] != self.TOKEN:
            return 400, json.dumps({"detail": {"message": "Invalid header"}}).encode()
        assert request.headers["GPROFILER-SERVICE-NAME"] == self.SERVICE
        assert request.headers["Content-Encoding"] == "gzip"
        fields = json.loads(body)
        assert fields["gpid"] == "" or int(fields["gpid"]) == self.GPID
        start = read_time(fields["start_time"])
        assert start <= read_time(fields["end_time"]) and read_time(fields["spawn_time"])
        header, counts = read_col(fields["profile"])
        period = 10**9 // header["sampling_frequency"]
        samples = []
        for (container, process, *names), count in counts.items():
            assert not container or container in header["containers"]
            assert not container.startswith("k8s_") or len(container.split("_")) == 6
            service = names.pop(0)[7:] if names[0].startswith("appid: ") else process
            labels = {"container": container, "process": process, "service": service}
            samples.append(Sample([Frame(name) for name in names], count * period, labels))
        self.bodies.append(fields)
        self.headers.append(header)
        self.profiles.append(pprof.Profile(samples, int(start) * 10**9))
        return 200, json.dumps({"message": "ok", "gpid": self.GPID}).encode()
