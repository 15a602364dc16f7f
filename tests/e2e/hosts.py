"""A make-believe host: a PID and mount namespace with an agent in it, and cgroups of its own."""

import contextlib
import os
import shlex
import signal
import subprocess
from collections import Counter
from pathlib import Path

import harness
import pprof
from harness import OWN_PID_NAMESPACE, ROOT, STACKWEAVE, wait_until

SHARES = ROOT / "build" / "workloads" / "shares-c"
PRIVATE = "mount -t tmpfs none /run && mount -t tmpfs none /var/lib && mount -t tmpfs none /var/log"


class Host:
    def __init__(self, folder, init, cgroup):
        self.folder, self.init, self.cgroup = folder, init, cgroup
        self.config, self.state = folder / "stackweave.ini", folder / "state"
        self.log_file = folder / "agent.log"
        self.stack = contextlib.ExitStack()
        self.agent = None

    def write(self, path, text):
        path = Path(f"/proc/{self.init}/root{path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def start(self, *command, cgroup=None, env=None, **options):
        prefix = ()
        if cgroup:
            (self.cgroup / cgroup).mkdir(parents=True, exist_ok=True)
            prefix = harness.inside(self.cgroup / cgroup)
        enter = ("nsenter", "-t", self.init, "-p", "-m", f"--wd={self.folder}")
        options["env"] = {**os.environ, **(env or {})}
        return self.stack.enter_context(harness.started(*enter, *prefix, *command, **options))

    def run_all(self, *processes):
        for process in processes:
            assert process.wait(60) == 0

    def burn(self, seconds=0.2, name=None, **options):
        """Starts a busy program, under another file name if one is given."""
        program = self.folder / name if name else SHARES
        if not program.exists():
            harness.run("cp", SHARES, program)
        return self.start(program, seconds, **options)

    def start_agent(self, config="", *arguments, **options):
        if config is not None:
            self.config.write_text(config)
        self.agent = self.start(
            *(STACKWEAVE, "agent", "-c", self.config, "--state-dir", self.state),
            *("--cloud-metadata", "off", *arguments),
            stderr=self.stack.enter_context(self.log_file.open("w")),
            **options,
        )
        self.await_log("started")

    @property
    def log(self):
        return self.log_file.read_text()

    def await_log(self, text, times=1):
        wait_until(lambda: self.log.count(text) >= times or self.agent.poll() is not None)
        assert self.log.count(text) >= times, self.log

    def signal(self, how):
        os.kill(harness.children_of(self.agent.pid)[0], how)

    def windows(self):
        return [pprof.read(path) for path in sorted(self.state.glob("history/*.pb.gz"))]

    def stop_agent(self):
        """Returns all samples in the history."""
        self.signal(signal.SIGTERM)
        assert self.agent.wait(60) == 0, self.log
        return [sample for window in self.windows() for sample in window.samples]


@contextlib.contextmanager
def host(folder):
    command = (*OWN_PID_NAMESPACE, "sh", "-c", f"{PRIVATE} && echo && exec sleep infinity")
    with (
        harness.own_cgroup() as cgroup,
        harness.started(*command, stdout=subprocess.PIPE) as outer,
    ):
        assert outer.stdout.readline(), shlex.join(command)
        made = Host(Path(folder), harness.children_of(outer.pid)[0], cgroup)
        with made.stack:
            yield made


def seconds_by(samples, label):
    seconds = Counter()
    for sample in samples:
        seconds[sample.labels.get(label)] += sample.weight / 1e9
    return seconds


def labels_of(samples, process, but=("process", "thread", "pid", "tid")):
    """The labels of the process while it ran its workload, which must all be the same."""
    found = [
        {name: value for name, value in sample.labels.items() if name not in but}
        for sample in samples
        if sample.labels["process"] == process and not sample.names[0].endswith("_[k]")
    ]
    assert found, f"no samples of {process}"
    assert all(labels == found[0] for labels in found), found
    return found[0]
