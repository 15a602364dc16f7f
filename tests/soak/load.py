"""`load.py PART SECONDS` runs one part of the soak's load, and checks each answer that it gets.

It prints how many processes it started. All parts together take about half a CPU.
"""

import contextlib
import itertools
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness import ROOT, WORKLOADS, run

BUILT, SOURCES = ROOT / "build/workloads/soak", WORKLOADS / "soak"
JAVA = ("/usr/lib/jvm/java-17-openjdk-amd64/bin/java", "-XX:-UsePerfData", "-Xmx64m")
PODMAN = ("podman", "--runtime", "runc", "--cgroup-manager", "cgroupfs", "--events-backend", "none")
CONTAINER_PREFIX = "soak-"


@dataclass
class Language:
    command: tuple
    steps: int  # for a few milliseconds
    frame: str  # a pattern for its inner function; in generated code, the group is its number
    turns: float = 9  # a second


LANGUAGES = {
    "c": Language((BUILT / "sums-c",), 400_000, r"inner"),
    # Long turns: its monitor thread wakes some 50 times in each, and the scheduler bills it for the
    # time that an idle CPU takes to wake, in which it cannot be sampled.
    "go": Language((BUILT / "sums-go",), 7_200_000, r"main\.inner", 1.5),
    "java": Language((*JAVA, "-cp", BUILT, "Sums"), 100_000, r"Sums\$Template\.inner_(\d+)_\[j\]"),
    "node": Language(("node", SOURCES / "sums.js"), 100_000, r"inner_(\d+)_\[js\]"),
    "php": Language(
        ("php8.2", "-n", "-dmemory_limit=-1", SOURCES / "sums.php"), 200_000, r"inner_(\d+)_\[php\]"
    ),
    "python": Language(("/usr/bin/python3", SOURCES / "sums.py"), 25_000, r"inner_(\d+)_\[p\]"),
    "ruby": Language(
        ("/usr/bin/ruby", "--disable-gems", SOURCES / "sums.rb"), 30_000, r"inner_(\d+)_\[rb\]"
    ),
}
numbers = itertools.cycle(range(10**6, 2 * 10**6))


def paced(rate, seconds):
    """Yields `rate` times a second, at moments that cannot fall into step with the sampler."""
    start = time.monotonic()
    for turn in range(int(rate * seconds)):
        if time.monotonic() > start + seconds:
            return
        time.sleep(max(0, start + (turn + random.random()) / rate - time.monotonic()))
        yield turn


def ask(process, steps):
    number, steps = next(numbers), random.randrange(steps // 2, steps * 3 // 2)
    print(number, steps, file=process.stdin, flush=True)
    answer, right = process.stdout.readline(), number * steps * (steps - 1) // 2 % 1000003
    assert answer == f"{right}\n", f"{process.args} gave {answer!r}, not {right}"


@contextlib.contextmanager
def serving(*command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        yield process
    assert process.returncode == 0, f"{command} ended with {process.returncode}"


def keep_asking(language, seconds):
    """One process stays throughout, and another is replaced about every 20 s."""
    turns, started = paced(language.turns, seconds), 1
    with serving(*language.command) as lasting:
        for _ in turns:
            started += 1
            with serving(*language.command) as passing:
                for _ in itertools.islice(turns, int(language.turns * random.uniform(10, 30))):
                    ask(lasting, language.steps)
                    ask(passing, language.steps)
    return started


def run_short_program(turn):
    """Every fiftieth is a new file, which is deleted as it runs."""
    is_new = turn % 50 == 0
    program = f"./sums-{turn}" if is_new else BUILT / "sums-c"
    if is_new:
        run("cp", BUILT / "sums-c", program)
    with serving(program) as process:
        if is_new:
            os.unlink(program)
        ask(process, 2_000_000 if is_new else 100_000)


def start_short_programs(seconds):
    """Several at once, so that a busy machine does not hold the rate down."""
    with ThreadPoolExecutor(16) as pool:
        return len(list(pool.map(run_short_program, paced(30, seconds))))


def start_containers(seconds):
    image = "localhost/stackweave-soak"
    run("tar", "-C", BUILT, "-cf", "image.tar", "sums-static")
    run(*PODMAN, "import", "image.tar", image)
    limits = ("--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024")
    options = ("run", "--rm", "--interactive", "--network", "none", *limits)
    for turn in paced(1 / 12, seconds):
        name = f"--name={CONTAINER_PREFIX}{turn}"
        with serving(*PODMAN, *options, name, image, "/sums-static") as process:
            for _ in paced(10, 2):
                ask(process, 400_000)
    return turn + 1


OTHER_PARTS = {"short": start_short_programs, "containers": start_containers}

if __name__ == "__main__":
    part, seconds = sys.argv[1], float(sys.argv[2])
    if part in LANGUAGES:
        print(keep_asking(LANGUAGES[part], seconds))
    else:
        print(OTHER_PARTS[part](seconds))
