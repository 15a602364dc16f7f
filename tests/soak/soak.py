"""Runs the agent under a changing load and a failing backend, and checks that nothing drifts."""

import argparse
import itertools
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import hosts
from backends import Pyroscope
from gauges import read_gauges
from harness import ROOT, cgroup_seconds, children_of, free_port, metrics_at, wait_until
from load import CONTAINER_PREFIX, LANGUAGES, OTHER_PARTS

FREQUENCY = 999
PERIOD = 10**9 // FREQUENCY
READING_SECONDS = 10
PROCESSES_AN_HOUR = 100_000
# What the last third's median may have over the first's: a share, and a count for what is small.
GROWTH = {
    "heap MB": (0.05, 0),
    "resident MB": (0.05, 0),
    "BPF MB": (0, 0),
    "descriptors": (0.05, 5),
    "mappings": (0.05, 0),
    "processes in BPF": (0, 10),
}
# The backend has the next of these once a minute.
FAULTS = ([500], ["reset"], [429, 429], ["hang"], [503] * 4, ["drip"])
CONFIG = """
frequency = {frequency}
cpu-budget = 100
window = 5
listen = {listen}
[upload main]
url = {url}
"""


class Tally:
    """Counts the samples that the backend has kept."""

    def __init__(self):
        self.by_unit, self.in_own_code = Counter(), Counter()
        self.containers, self.truncated, self.misnamed = set(), 0, []

    def take_from(self, backend):
        backend.requests.clear()
        while backend.profiles:
            for sample in backend.profiles.pop().samples:
                self.add(sample.labels, sample.names, sample.weight / PERIOD)

    def add(self, labels, names, count):
        unit = labels.get("unit", "").removesuffix(".service")
        self.by_unit[unit] += count
        self.truncated += count * ("[truncated]" in names)
        if labels.get("container", "").startswith(CONTAINER_PREFIX) and "inner" in names:
            self.containers.add(labels["container"])
        if unit in LANGUAGES and any(re.fullmatch(LANGUAGES[unit].frame, name) for name in names):
            self.in_own_code[unit] += count
        if len(set(re.findall(r"(?:inner|outer)_(\d+)", " ".join(names)))) > 1:
            self.misnamed.append(names)


class Soak:
    def __init__(self, host, backend, seconds):
        self.host, self.backend, self.seconds = host, backend, seconds
        self.listen = f"127.0.0.1:{free_port()}"
        self.tally, self.readings, self.failures = Tally(), defaultdict(list), []
        self.frequencies = set()

    def metrics(self):
        return {k.removeprefix("stackweave_"): v for k, v in metrics_at(self.listen).items()}

    def start(self):
        host = self.host
        # Podman keeps its locks there.
        host.run_all(host.start("mount", "-t", "tmpfs", "none", "/dev/shm"))
        config = CONFIG.format(frequency=FREQUENCY, listen=self.listen, url=self.backend.url)
        host.start_agent(config, cgroup="agent.service")
        self.pid = children_of(host.agent.pid)[0]
        program = (sys.executable, "-B", Path(__file__).resolve().with_name("load.py"))
        options = {"stdout": subprocess.PIPE, "env": {"PYTHONPATH": str(ROOT / "tests/e2e")}}
        self.parts = {
            part: host.start(*program, part, self.seconds, cgroup=f"{part}.service", **options)
            for part in (*LANGUAGES, *OTHER_PARTS)
        }

    def watch(self):
        start, faults = time.monotonic(), itertools.cycle(FAULTS)
        for at in range(READING_SECONDS, int(self.seconds), READING_SECONDS):
            time.sleep(max(0, start + at - time.monotonic()))
            assert self.host.agent.poll() is None, self.host.log
            assert not any(part.poll() for part in self.parts.values()), "a target failed"
            metrics, gauges = self.metrics(), read_gauges(self.pid)
            self.frequencies.add(int(metrics["frequency_hertz"]))
            for name, value in gauges.items():
                self.readings[name].append(value)
            self.tally.take_from(self.backend)
            if at % 60 == 30:
                self.backend.script += next(faults)
            if at % 60 == 0:
                gauges["samples"] = metrics["samples_total"]
                gauges["lost"] = metrics["samples_lost_total"]
                figures = (f"{value:,.0f} {name}" for name, value in gauges.items())
                print(f"{at // 60:3} min: {', '.join(figures)}", flush=True)

    def finish(self):
        """Stops sampling but not the agent, so that its counts are final. Returns them."""
        self.host.run_all(*self.parts.values())
        self.started = {name: int(part.stdout.read()) for name, part in self.parts.items()}
        self.host.config.write_text(f"rollout = 0\n{self.host.config.read_text()}")
        self.host.signal(signal.SIGHUP)
        self.host.await_log("takes no samples")
        time.sleep(11)  # the open window closes, and the next takes the samples that were held
        wait_until(lambda: self.metrics()['queue_windows{destination="main"}'] == 0, 180, 0.5)
        metrics = self.metrics()
        self.host.signal(signal.SIGTERM)
        assert self.host.agent.wait(60) == 0, self.host.log
        self.tally.take_from(self.backend)
        return metrics

    def report(self, name, figures, passed):
        print(f"{'ok' if passed else 'FAILED':7}{name}: {figures}", flush=True)
        if not passed:
            self.failures.append(name)

    def check_flatness(self):
        for name, values in self.readings.items():
            warm = values[max(len(values) // 6, 60 // READING_SECONDS) :]
            third = len(warm) // 3
            first, last = statistics.median(warm[:third]), statistics.median(warm[-third:])
            figures = f"{first:.1f} after warm-up, {last:.1f} at the end, {max(values):.1f} at most"
            share, count = GROWTH[name]
            self.report(name, figures, last <= first * (1 + share) + count)

    def check_samples(self, metrics):
        tally, delivered = self.tally, round(self.tally.by_unit.total())
        lost = int(metrics["samples_lost_total"] + metrics["samples_discarded_total"])
        taken = int(metrics["samples_total"]) + lost
        self.report("Hz", sorted(self.frequencies), self.frequencies == {FREQUENCY})
        figures = f"{taken:,} taken, {delivered:,} delivered, {lost:,} lost"
        self.report("samples", figures, taken == delivered + lost and lost < taken / 1000)
        truncated, misnamed = tally.truncated / delivered, tally.misnamed
        self.report("truncated", f"{truncated:.2%}", truncated < 0.01)
        self.report("stacks with another function's name", misnamed[:3] or 0, not misnamed)

        # The scheduler's clock is a witness that owes nothing to the agent.
        for unit in (*LANGUAGES, "short"):
            due = cgroup_seconds(self.host.cgroup / f"{unit}.service") * FREQUENCY
            found, own = tally.by_unit[unit], tally.in_own_code[unit]
            figures = f"{found:,.0f} samples, {found / due:.1%} of its cgroup's CPU time"
            figures += f", {own / found:.0%} in its own code" * (unit in LANGUAGES)
            chance = 3 / due**0.5
            is_named = unit not in LANGUAGES or own > found / 10
            self.report(unit, figures, abs(found / due - 1) < 0.05 + chance and is_named)

    def check_churn(self, metrics):
        processes, containers = sum(self.started.values()), self.started["containers"]
        wanted = PROCESSES_AN_HOUR * self.seconds / 3600
        self.report("processes, each with the right answers", f"{processes:,}", processes > wanted)
        named = len(self.tally.containers)
        self.report("containers", f"{named} of {containers} named", named == containers)
        retries = metrics['upload_retries_total{destination="main"}']
        self.report("uploads that failed and were repeated", f"{retries:.0f}", retries > 0)
        restarts = metrics["helper_restarts_total"] + metrics["uploader_restarts_total"]
        self.report("children that died or hung", f"{restarts:.0f}", restarts == 0)


def main():
    parser = argparse.ArgumentParser(prog="tests/soak/run", description=__doc__)
    parser.add_argument("minutes", type=int, choices=range(2, 24 * 60 + 1), metavar="MINUTES")
    seconds = 60 * parser.parse_args().minutes
    with (
        tempfile.TemporaryDirectory() as folder,
        Pyroscope() as backend,
        hosts.host(folder) as host,
    ):
        soak = Soak(host, backend, seconds)
        soak.start()
        soak.watch()
        metrics = soak.finish()
        soak.check_flatness()
        soak.check_samples(metrics)
        soak.check_churn(metrics)
        agent = cgroup_seconds(host.cgroup / "agent.service")
        load = cgroup_seconds(host.cgroup) - agent
        print(f"CPUs used: {load / seconds:.2f} by the load, {agent / seconds:.3f} by the agent")
        if soak.failures:
            return f"{host.log[-4000:]}\nFailed: {', '.join(soak.failures)}"


if __name__ == "__main__":
    sys.exit(main())
