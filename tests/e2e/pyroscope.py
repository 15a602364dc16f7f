"""A strict stand-in for Pyroscope's push API on loopback, and a way to run the uploader alone.

It has the real server's default limits. It also refuses what that one takes with a silent loss.
"""

import gzip
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pprof
from harness import STACKWEAVE, run

PUSH_PATH = "/push.v1.PusherService/Push"
MIB = 1 << 20
BURST, RATE = 2 * MIB, 4 * MIB


def upload(folder, url, profile, prefix=(), environment=None):
    """Hands a made-up profile to the uploader, as the supervisor would."""
    (folder / "url").write_text(url + "\0")
    (folder / "profile").write_bytes(pprof.encode(profile))
    command = "/bin/sh", "-c", 'exec "$0" send 3<url 4<profile', f"{STACKWEAVE}-upload"
    return run(*prefix, *command, cwd=folder, env=environment or {}, check=False)


def made_up(stacks, process="shop", **times):
    """A profile with one sample of 10 ms for each list of frames."""
    labels = {"process": process, "pid": 7, "thread": "worker", "tid": 8}
    samples = [pprof.Sample(frames, 10**7, labels) for frames in stacks]
    return pprof.Profile(samples, **{"start": time.time_ns(), **times})


def check_labels(pairs):
    labels = dict(pairs)
    assert len(labels) == len(pairs) <= 30, "too many or repeated labels"
    assert labels["__name__"] == "process_cpu" and labels["service_name"]
    for name, value in pairs:
        assert re.fullmatch(r"[A-Za-z_]\w{0,1023}", name, re.ASCII) and len(value.encode()) <= 2048
    return labels


def check_profile(data):
    assert len(data) <= BURST, "could never pass the rate limit"
    profile = pprof.decode(data)
    assert profile.sample_types == (profile.period_type,) == ("cpu/nanoseconds",)
    assert len(profile.samples) <= 16000, "too many samples"
    assert -3600 < profile.start / 1e9 - time.time() < 600, "outside the ingestion window"
    assert all(0 < len(sample.frames) <= 1000 for sample in profile.samples), "too deep"
    assert all(len(text.encode()) <= 65535 for text in profile.texts), "text too long"
    return profile


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server.requests.append((self.path, self.headers, body))
        server.on_request()
        status, message = 200, ""
        if server.script:
            status, message = server.script.pop(0), "scripted\x1b[2J\nreply"
        elif not self.path.endswith(PUSH_PATH):
            status = 404
        elif self.headers["Content-Type"] != "application/proto":
            status = 415
        else:
            try:
                status = server.ingest(body)
            except (AssertionError, LookupError, ValueError, OSError) as error:
                status, message = 400, repr(error)
        if status is None:
            self.close_connection = True
            return
        reply = b"" if status == 200 else json.dumps({"message": message}).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(reply))
        self.send_header("Location", f"{server.url}/moved{PUSH_PATH}")
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class Pyroscope(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []  # statuses to answer with first; None hangs up
        self.on_request = lambda: None
        self.requests = []  # (path, headers, body)
        self.series = []  # (labels, profile)
        self.allowance, self.allowance_at = BURST, time.monotonic()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def ingest(self, body):
        """Like the real one, keeps the series that fit the rate even when others do not."""
        now = time.monotonic()
        self.allowance = min(BURST, self.allowance + (now - self.allowance_at) * RATE)
        self.allowance_at = now
        assert body, "no profiles received"
        for series in pprof.Message(body).messages(1):
            labels = check_labels([(p[1].decode(), p[2].decode()) for p in series.messages(1)])
            for payload in series.messages(2):
                data = gzip.decompress(payload[1])
                profile = check_profile(data)
                if len(data) > self.allowance:
                    return 429
                self.allowance -= len(data)
                times = [p.start // 10**6 for known, p in self.series if known == labels]
                assert profile.start // 10**6 not in times, "would be compacted away"
                self.series.append((labels, profile))
        return 200

    @property
    def samples(self):
        return [sample for _, profile in self.series for sample in profile.samples]
