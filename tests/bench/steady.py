"""What an agent costs once it is warm."""

import statistics
import time

import meters
import profilers
import scenarios
import stacks
import tables
from harness import cgroup_seconds

SETTLED_SHARE = 0.03  # of a core
SETTLE_SECONDS_MAX = 10
TRIES = 3
LOOKS = 5
COSTS = "µs a sample", "of it BPF", "% of a core", "MB", "Peak MB", "Start CPU ms"


def let_settle(profiler):
    """With short intervals, it may still be reading binaries at its first upload."""
    for _ in range(SETTLE_SECONDS_MAX):
        before = sum(profiler.seconds())
        profiler.memory.wait(1)
        if sum(profiler.seconds()) - before < SETTLED_SHARE:
            return


def warm_up(profiler):
    """Ends a little after an upload, so that whole intervals from here cut no upload in two."""
    let_settle(profiler)
    settled = time.time()

    def has_uploaded():
        return profiler.uploads and profiler.uploads[-1].at > settled - 1

    while not has_uploaded():
        assert time.time() < settled + 60 + 2 * profiler.interval, profiler.log.read_text()
        time.sleep(0.25)
    time.sleep(max(0, profiler.uploads[-1].at + min(profiler.interval / 8, 0.5) - time.time()))


def expect_complete(profiler, workloads, samples_due):
    """A profiler that misses its samples would look cheap. Returns the share that it has."""
    found = profiler.stacks()
    assert stacks.total(found) > 0.9 * samples_due, f"{stacks.total(found)} of {samples_due}"
    for workload in workloads:
        assert any(workload.frame in stack.names for stack in found), f"no {workload.frame}"
    return stacks.total(found) / samples_due


def measure(kind, workloads, targets, frequency, options, meet=lambda: None):
    meet()
    with kind.new(frequency, options.interval) as profiler:
        with profiler.running():

            def read_clocks():
                return *profiler.seconds(), cgroup_seconds(targets), time.time()

            first = read_clocks()
            profiler.memory.wait(options.warm_up)
            warm_up(profiler)
            warm = sum(profiler.seconds())
            for _ in range(TRIES):
                before = read_clocks()
                time.sleep(options.interval * options.intervals)
                after = read_clocks()
                span = before[-1], after[-1]
                if profiler.count_uploads(*span) == options.intervals:
                    break
            else:
                raise AssertionError(f"{kind.NAME} does not upload once an interval")
            meet()
            # Only now: a look at memory is sampled too, and is no part of the workload.
            sizes = profiler.memory.wait(options.interval / 3, pause=options.interval / 3 / LOOKS)
            maps = meters.bpf_bytes(profiler.process.pid)
            meet()
            all_work = cgroup_seconds(targets) - first[2]
        user, bpf, work, _ = (b - a for a, b in zip(before, after, strict=True))
        due, found = work * frequency, profiler.stacks(*span)
        captured = stacks.total(found) / due
        if kind is profilers.Stackweave:
            # Its windows lag the span by the upload's delay, but it saves the last one too.
            captured = expect_complete(profiler, workloads, all_work * frequency)
        return {
            "µs a sample": (user + bpf) / due * 1e6,
            "of it BPF": bpf / due * 1e6,
            "MB": (statistics.median(sizes) + maps) / 1e6,
            "Peak MB": (profiler.memory.peak + maps) / 1e6,
            "Start CPU ms": warm * 1e3,
            "Captured %": 100 * captured,
            **stacks.quality(found),
        }


def rows(names, options):
    schedule = tables.at_once if options.together else tables.in_turns
    for name in names:
        workloads = scenarios.BY_NAME[name]
        with scenarios.running(workloads) as targets:
            kinds = profilers.chosen(options.alone or scenarios.has_nested_namespace(targets))
            for frequency in options.frequency:
                settings = workloads, targets, frequency, options
                runs = schedule(kinds, options.runs, measure, *settings)
                yield from tables.compared({"Workload": name, "Hz": str(frequency)}, runs, COSTS)


def idle_rows(options):
    """With no samples there may be no upload to wait for, and a look at memory would be sampled."""

    def once(kind):
        with kind.new(19, options.interval) as profiler, profiler.running():
            time.sleep(options.interval * 1.85)  # stackweave delays uploads by up to 3/4
            before = profiler.seconds()
            time.sleep(seconds := options.interval * options.intervals)
            user, bpf = (b - a for a, b in zip(before, profiler.seconds(), strict=True))
            return {
                "% of a core": 100 * (user + bpf) / seconds,
                "of it BPF": 100 * bpf / seconds,
                "MB": (profiler.memory.look() + meters.bpf_bytes(profiler.process.pid)) / 1e6,
            }

    runs = tables.in_turns(profilers.chosen(options.alone), options.runs, once)
    return tables.compared({"Workload": "idle", "Hz": "19"}, runs, COSTS)
