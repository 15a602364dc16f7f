"""The agents under test. Each samples our PID namespace and uploads to a loopback receiver."""

import contextlib
import functools
import itertools
import os
import signal
import tempfile
import weakref
from pathlib import Path

import meters
import pprof
import receivers
import stacks
from harness import STACKWEAVE, cgroup_seconds, inside, own_cgroup, run, started, wait_until

TRACEFS = "/sys/kernel/tracing"
watches = weakref.WeakSet()  # of all profilers that are running


class Profiler:
    def __init__(self, folder, cgroup, frequency, interval):
        self.folder, self.cgroup = folder, cgroup
        self.frequency, self.interval = frequency, interval
        self.log = folder / "profiler.log"
        self.process = None
        self.uploads = []
        self.memory = meters.MemoryWatch(cgroup)
        watches.add(self.memory)

    @classmethod
    @contextlib.contextmanager
    def new(cls, frequency, interval):
        with own_cgroup() as cgroup, tempfile.TemporaryDirectory() as folder:
            yield cls(Path(folder), cgroup, frequency, interval)

    @contextlib.contextmanager
    def running(self):
        """Yields once it is sampling."""
        with (
            self.receiver(self.uploads) as port,
            self.log.open("w") as log,
            started(*inside(self.cgroup), *self.command(port), stdout=log, stderr=log) as process,
        ):
            self.process = process
            wait_until(
                lambda: process.poll() is not None or self.READY in self.log.read_text(), 120
            )
            assert process.poll() is None, self.log.read_text()
            yield
            assert process.poll() is None, self.log.read_text()
            process.send_signal(self.STOP)
            process.wait(60)

    def seconds(self):
        """So far: in its processes, and in its BPF programs."""
        return cgroup_seconds(self.cgroup), meters.bpf_seconds(self.process.pid)

    def count_uploads(self, start, end):
        """The requests of one upload follow each other closely."""
        times = [0, *(upload.at for upload in self.uploads)]
        pairs = itertools.pairwise(times)
        return sum(start < at <= end and at - last > self.interval / 4 for last, at in pairs)

    def stacks(self, start=0, end=float("inf")):
        """Those that it reported between these times, but for the agents' and the benchmark's."""
        bystanders = {os.getpid()}.union(*(watch.pids for watch in watches))
        return [stack for stack in self.reported(start, end) if stack.pid not in bystanders]


class Stackweave(Profiler):
    """The agent, which also keeps its history on disk."""

    NAME, READY, STOP = "stackweave", "started", signal.SIGTERM
    receiver = staticmethod(receivers.over_http)

    def command(self, port):
        (self.folder / "config").write_text(
            f"frequency = {self.frequency}\nwindow = {self.interval}\ncloud-metadata = off\n"
            f"cpu-budget = 100%\nstate-dir = {self.folder}/state\n"
            f"[upload sink]\nformat = otlp\nurl = http://127.0.0.1:{port}\nproxy = off\n"
        )
        return STACKWEAVE, "agent", "-c", self.folder / "config"

    @functools.cached_property
    def windows(self):
        return [pprof.read(path) for path in self.folder.glob("state/history/*.pb.gz")]

    def reported(self, start, end):
        for window in self.windows:
            if start < (window.start + window.duration) / 1e9 <= end:
                yield from stacks.of_window(window)


class OpenTelemetry(Profiler):
    """$OTEL_PROFILER. It uploads nothing at its end, and does not see nested PID namespaces."""

    NAME, READY, STOP = "OpenTelemetry", "Attached sched monitor", signal.SIGKILL
    receiver = staticmethod(receivers.over_grpc)

    def command(self, port):
        assert os.getpid() == 1, "not in a PID namespace of our own; use tests/bench/run"
        # It looks up a tracepoint there. The mount namespace is the benchmark's own.
        if not os.path.ismount(TRACEFS):
            run("mount", "-t", "tracefs", "-o", "ro", "tracefs", TRACEFS)
        # A build that cannot keep to our namespace refuses the first flag.
        return (
            *("env", "-i", os.environ["OTEL_PROFILER"], "-pid-namespace-translation"),
            *(f"-collection-agent=127.0.0.1:{port}", "-disable-tls", "-send-error-frames"),
            f"-samples-per-second={self.frequency}",
            *(f"-reporter-interval={self.interval}s", "-reporter-jitter=0"),
        )

    def reported(self, start, end):
        for upload in self.uploads:
            if start < upload.at <= end:
                yield from stacks.of_otlp(upload.body)


def chosen(alone):
    has_peer = os.environ.get("OTEL_PROFILER") and not alone
    return [Stackweave, OpenTelemetry] if has_peer else [Stackweave]
