"""Profilers of one process: `record`, perf, $PY_SPY, $RBSPY and $ASYNC_PROFILER, its library.

Only stackweave marks a cut stack, so another's counts as whole if it has a frame of ROOTS.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess

import meters
import pprof
import stacks
from harness import STACKWEAVE, cgroup_seconds, inside, recording, run, started

FREQUENCY = 99
JCMD = "/usr/lib/jvm/java-17-openjdk-amd64/bin/jcmd"


class Attacher:
    KINDS = pprof.KINDS  # of the frames that it can see

    def __init__(self, folder, cgroup, pid):
        self.folder, self.cgroup, self.pid = folder, cgroup, pid
        self.output = folder / "output"
        self.process = None

    @classmethod
    def program(cls):
        return os.environ.get(cls.VARIABLE) or shutil.which(cls.NAME)

    @contextlib.contextmanager
    def running(self):
        command = *inside(self.cgroup), *self.command()
        with started(*command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as self.process:
            yield
            assert self.process.poll() is None, self.process.stderr.read()
            self.process.send_signal(signal.SIGINT)
            self.process.communicate(timeout=60)

    def seconds(self):
        return cgroup_seconds(self.cgroup)

    def bytes(self):
        return meters.MemoryWatch(self.cgroup).look()

    @contextlib.contextmanager
    def metered(self, used):
        """Adds to the list the CPU time that it takes meanwhile."""
        before = self.seconds()
        yield
        used.append(self.seconds() - before)

    def stack_of(self, frames, count):
        names = ["" if re.match(self.UNNAMED, frame) else frame for frame in frames]
        return stacks.Stack(self.pid, count, any(re.match(self.ROOTS, n) for n in names), names)

    def stacks(self, _):
        for line in self.output.read_text().splitlines():
            frames, count = line.rsplit(" ", 1)
            yield self.stack_of(frames.split(";"), int(count))


class Record(Attacher):
    NAME = "stackweave"

    def command(self):
        options = "-d", 600, "-f", FREQUENCY, "-p", self.pid, "-o", f"{self.output}.pb.gz"
        return STACKWEAVE, "record", *options

    def seconds(self):
        return super().seconds() + meters.bpf_seconds(self.process.pid)

    def bytes(self):
        return super().bytes() + meters.bpf_bytes(self.process.pid)

    def stacks(self, kinds):
        return stacks.of_window(pprof.read(f"{self.output}.pb.gz"), kinds)


class Perf(Attacher):
    """The kernel's copying of stacks counts as the target's time, and is left out."""

    NAME, VARIABLE = "perf", "PERF"
    ROOTS, UNNAMED = r"__libc_start_main|start_thread", r"\[unknown\]"

    def command(self):
        clock = "-e", "cpu-clock", "-F", FREQUENCY, "--call-graph", "dwarf"
        files = "--no-buildid", "--no-bpf-event", "-o", self.output
        return self.program(), "record", *clock, *files, "-p", self.pid

    def stacks(self, _):
        script = self.program(), "script", "-F", "ip,sym", "--no-inline", "-i", self.output
        text = run(*inside(self.cgroup), "env", "DEBUGINFOD_URLS=", *script).stdout
        for sample in text.strip().split("\n\n"):
            yield self.stack_of(re.findall(r"^\s*(?!f{16} )\w+ (.*)", sample, re.M), 1)


class PySpy(Attacher):
    NAME, VARIABLE = "py-spy", "PY_SPY"
    KINDS = ("python",)
    ROOTS, UNNAMED = r"<module>|_bootstrap ", r"$"

    def command(self):
        options = "-p", self.pid, "-r", FREQUENCY, "-f", "raw", "-o", self.output
        return self.program(), "record", *options


class Rbspy(Attacher):
    NAME, VARIABLE = "rbspy", "RBSPY"
    KINDS = ("ruby",)
    ROOTS, UNNAMED = r"<main>|block in \S*spawn_thread", r"\(unknown\)"

    def command(self):
        files = "-o", "collapsed", "-f", self.output, "--raw-file", f"{self.output}.gz"
        return self.program(), "record", "--silent", "-p", self.pid, "-r", FREQUENCY, *files


class AsyncProfiler(Attacher):
    """It runs inside the JVM, so its memory is the JVM's growth since it was first loaded, and its
    CPU time is that of the stacks in its library, as stackweave finds them. That leaves out the
    kernel's interrupt and signal."""

    NAME, VARIABLE = "async-profiler", "ASYNC_PROFILER"
    ROOTS = r"Shares\.main|java\.lang\.Thread\.run|start_thread|thread_native_entry"
    UNNAMED = r"\[|/|unknown|break_"
    METER_FREQUENCY = 4999

    def tell(self, words):
        command = JCMD, self.pid, "JVMTI.agent_load", self.program(), f'"{words}"'
        assert "return code: 0" in (reply := run(*command).stdout), reply

    @contextlib.contextmanager
    def running(self):
        self.bytes_before = meters.pss_bytes(self.pid)
        self.tell(f"start,event=cpu,interval={10**9 // FREQUENCY},cstack=vm")
        yield
        self.tell(f"stop,collapsed,dot,file={self.output}")

    def bytes(self):
        return meters.pss_bytes(self.pid) - self.bytes_before

    @contextlib.contextmanager
    def metered(self, used):
        output = self.folder / "meter.pb.gz"
        options = "-p", self.pid, "-o", output
        with recording(self.folder, *options, frequency=self.METER_FREQUENCY) as session:
            yield
            session.stop()
        samples, library = pprof.read(output).samples, os.path.basename(self.program())
        own = (s for s in samples if any(frame.module.endswith(library) for frame in s.frames))
        used.append(sum(sample.weight for sample in own) / 1e9)
