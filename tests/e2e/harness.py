"""Runs stackweave as a user would, and reads what it wrote."""

import contextlib
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STACKWEAVE = ROOT / "build" / "stackweave"
WORKLOADS = ROOT / "tests" / "workloads"
TRUNCATED = "[truncated]"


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


def wait_until(test, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := test()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result
