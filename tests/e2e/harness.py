"""Runs stackweave as a user would, and reads what it wrote."""

import contextlib
import errno
import os
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STACKWEAVE = ROOT / "build" / "stackweave"
WORKLOADS = ROOT / "tests" / "workloads"
TRUNCATED = "[truncated]"
OWN_PID_NAMESPACE = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
# The CPU time over which shares are measured. A virtual machine can crawl for 70 ms at a time, and
# all of that is truly spent in whichever function was running: it must stay well under 3 points.
SHARES_SECONDS = 8
POLL_SYSCALLS = ("7", "232", "271", "281", "441")  # poll, ppoll and the epoll_waits
client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
port_claims = []


@dataclass
class Stack:
    process: str
    frames: list  # outermost first
    count: int

    @property
    def whole(self):
        return TRUNCATED not in self.frames

    def has(self, *names):
        """Whether these frames appear in this order, perhaps with others between them."""
        rest = iter(self.frames)
        return all(name in rest for name in names)

    def has_run(self, *names):
        """Whether these frames appear in this order with nothing between them."""
        return any(tuple(self.frames[i : i + len(names)]) == names for i in range(len(self.frames)))


class Profile:
    def __init__(self, stacks, log=""):
        self.stacks = stacks
        self.log = log

    @classmethod
    def read(cls, path, log=""):
        stacks = []
        for line in Path(path).read_text().splitlines():
            text, count = line.rsplit(" ", 1)
            process, *frames = text.split(";")
            stacks.append(Stack(process, frames, int(count)))
        return cls(stacks, log)

    @property
    def total(self):
        return sum(stack.count for stack in self.stacks)

    def where(self, test):
        return Profile([stack for stack in self.stacks if test(stack)], self.log)

    def of(self, process):
        return self.where(lambda stack: stack.process == process)

    def under(self, *names):
        return self.where(lambda stack: stack.has(*names))

    def percent(self, test):
        assert self.total > 0, f"no samples\n{self.log}"
        return 100 * self.where(test).total / self.total

    def share(self, *names):
        return self.percent(lambda stack: stack.has(*names))

    def expect(self, test, at_least=99):
        """Fails, showing the stacks that did not pass, unless this percentage does."""
        found = self.percent(test)
        others = self.where(lambda stack: not test(stack))
        assert found >= at_least, f"{found:.1f}% of {self.total}; the others:\n{others}"

    def expect_whole(self):
        self.expect(lambda stack: stack.whole)

    def expect_shares(self, shares):
        for name, wanted in shares.items():
            found = self.share(name)
            assert abs(found - wanted) <= 3, f"{name}: {found:.1f}%, not {wanted}%\n{self}"

    def __str__(self):
        top = sorted(self.stacks, key=lambda stack: -stack.count)[:12]
        lines = [f"{s.count} {s.process};{';'.join(s.frames)[-1500:]}" for s in top]
        return "\n".join([*lines, self.log])


def run(*command, check=True, timeout=180, **options):
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
        **options,
    )
    assert not check or result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result


def record(folder, *arguments, frequency=499, prefix=(), **options):
    """Runs `stackweave record`. Give it a target, or a `prefix` that makes a PID namespace."""
    output = Path(folder) / "profile.folded"
    result = run(
        *prefix, STACKWEAVE, "record", "-f", frequency, "-o", output, *arguments, **options
    )
    return Profile.read(output, result.stderr)


@contextlib.contextmanager
def started(*command, **options):
    """Runs a program in a process group of its own, and ends that group afterwards."""
    with subprocess.Popen([str(w) for w in command], start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(test, seconds=30, interval=0.02):
    deadline = time.monotonic() + seconds
    while not (result := test()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(interval)
    return result


def free_port():
    """One that no other test gets, and that the kernel gives to no one while it lies unused."""
    lowest_given = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    claim = socket.socket(socket.AF_UNIX)
    port_claims.append(claim)
    for port in range(lowest_given - 1, 1024, -1):
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            claim.bind(f"\0stackweave-test-port-{port}")
            return port
    raise AssertionError("no port is free")


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def fetch(url):
    with client.open(url, timeout=120) as reply:
        return reply.read().decode()


def metrics_at(address):
    lines = fetch(f"http://{address}/metrics").splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in pairs}


def cpu_seconds(pid):
    return time.clock_gettime(~pid << 3 | 2)  # what clock_getcpuclockid() gives


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def descriptors_of(pid):
    """What each open descriptor of a process leads to, by number."""
    found = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found[int(link.name)] = os.readlink(link)
    return found


def fields_of(path):
    """Reads a /proc file of `name: value` lines."""
    pairs = (line.partition(":") for line in Path(path).read_text().splitlines())
    return {name: value.strip() for name, _, value in pairs}


def is_sampling(pid):
    """Whether this stackweave has its timers and has reached its event loop."""
    timers = "anon_inode:[perf_event]" in descriptors_of(pid).values()
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        timers |= any(
            p.read_text() == "weave-ptrace\n" for p in Path(f"/proc/{pid}").glob("task/*/comm")
        )
    return timers and Path(f"/proc/{pid}/syscall").read_text().split()[0] in POLL_SYSCALLS


class Recording:
    def __init__(self, process, output, log):
        self.process, self.output, self.log = process, output, log

    def stop(self, how=signal.SIGINT):
        """Signals the process group, as a terminal does, and returns the profile."""
        os.killpg(self.process.pid, how)
        assert self.process.wait(60) == 0, self.log.read_text()
        return Profile.read(self.output, self.log.read_text())


@contextlib.contextmanager
def recording(folder, *arguments, frequency=499, prefix=()):
    """Like record(), in the background: yields once sampling has begun. `prefix` must exec."""
    output, log = Path(folder) / "profile.folded", Path(folder) / "record.log"
    command = (*prefix, STACKWEAVE, "record", "-d", 600, "-f", frequency, "-o", output, *arguments)
    with log.open("w") as stream, started(*command, stdout=stream, stderr=stream) as process:
        wait_until(lambda: process.poll() is not None or is_sampling(process.pid), interval=0.002)
        assert process.poll() is None, log.read_text()
        yield Recording(process, output, log)


@contextlib.contextmanager
def cgroup_mount(controller):
    """Where the v1 hierarchy of this controller is mounted; for "", the v2 hierarchy."""
    kind = ("-t", "cgroup", "-O", controller) if controller else ("-t", "cgroup2")
    if mounts := run("findmnt", "-lno", "TARGET", *kind, check=False).stdout.splitlines():
        yield Path(mounts[0])
        return
    assert controller, "cgroup v2 is not mounted"
    with tempfile.TemporaryDirectory() as folder:
        run("mount", "-t", "cgroup", "-o", controller, "cgroup", folder)
        try:
            yield Path(folder)
        finally:
            run("umount", folder)


@contextlib.contextmanager
def own_cgroup(controller=""):
    """A new cgroup below this process's, in v2 or in a controller's v1 hierarchy."""
    with cgroup_mount(controller) as mount:
        lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
        ours = next(path for _, names, path in lines if controller in names.split(","))
        cgroup = Path(tempfile.mkdtemp(prefix="stackweave-test-", dir=f"{mount}{ours}"))
        try:
            yield cgroup
        finally:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                wait_until(lambda folder=folder: remove_if_empty(folder))


def remove_if_empty(cgroup):
    """A cgroup stays busy until its last thread has gone, which may be after its last process."""
    try:
        os.rmdir(cgroup)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return False
    return True


def inside(cgroup):
    """A prefix that runs a command in this cgroup."""
    return ("sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', cgroup)


def cgroup_seconds(cgroup):
    """The CPU time of every process that has been in this v2 cgroup."""
    fields = dict(line.split() for line in (cgroup / "cpu.stat").read_text().splitlines())
    return int(fields["usage_usec"]) / 1e6
