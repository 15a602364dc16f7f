"""Compares with `node --cpu-prof`, which samples the same run. See docs/node.md.

V8 samples only the main thread, and gives the collector's samples no stack, so both sides count
that thread's samples that have JavaScript frames and are not in the collector. It also samples by
wall time: a signal that finds the thread off its CPU counts for the place where that lost the CPU,
most often a write. Such a sample arrives late, so only those that are on time count here.
"""

import json
from collections import Counter

import nodes
import pprof
import pytest
from harness import cpu_seconds, record, recording, started, wait_until
from nodes import expect_sound

V8_DEPTH_MAX = 255
ON_TIME_MICROSECONDS = range(1000, 1150)
UNSEEN = {"v8::internal::Heap::CollectGarbage", "node::ReallyExit"}  # which writes V8's profile

node = nodes.fixture()


def our_stacks(path):
    for sample in pprof.read(path).samples:
        if sample.labels["tid"] == sample.labels["pid"] and UNSEEN.isdisjoint(sample.names):
            frames = [frame for frame in sample.frames if frame.kind == "javascript" and frame.file]
            yield [(frame.file, frame.first_line) for frame in frames], sample.weight


def their_stacks(path):
    profile = json.loads(path.read_text())
    samples = zip(profile["samples"], profile["timeDeltas"], strict=True)
    counts = Counter(number for number, delay in samples if delay in ON_TIME_MICROSECONDS)
    print(f"\n{counts.total()} of V8's {len(profile['samples'])} samples were on time")
    stacks = {1: []}
    for item in profile["nodes"]:  # parents come first
        call = item["callFrame"]
        place = call["url"].removeprefix("file://") or "[eval]", call["lineNumber"] + 1
        stack = stacks[item["id"]] + [place] * (place[1] > 0)
        stacks.update(dict.fromkeys(item.get("children", []), stack))
        yield stack, counts[item["id"]]


def shares_of(stacks):
    """Each function's total share, and its share as the innermost JavaScript frame."""
    stacks = [(stack[-V8_DEPTH_MAX:], weight) for stack, weight in stacks if stack]
    whole = sum(weight for _, weight in stacks)
    total, own = Counter(), Counter()
    for stack, weight in stacks:
        total.update(dict.fromkeys(stack, 100 * weight / whole))
        own[stack[-1]] += 100 * weight / whole
    return total, own


def compare(folder):
    ours, our_own = shares_of(our_stacks(folder / "profile.pb.gz"))
    theirs, their_own = shares_of(their_stacks(next(folder.glob("*.cpuprofile"))))
    worst = {}
    for title, rankings in ("total", (ours, theirs)), ("own", (our_own, their_own)):
        hottest = {place for ranking in rankings for place, _ in ranking.most_common(20)}
        gaps = sorted(hottest, key=lambda place: -abs(ours[place] - theirs[place]))
        worst[title] = abs(ours[gaps[0]] - theirs[gaps[0]])
        print(f"\nThe hottest by {title} share that differ most (stackweave, V8):")
        for file, line in gaps[:4]:
            print(f"{ours[file, line]:5.1f} {theirs[file, line]:5.1f} {file}:{line}")
    assert max(worst.values()) <= 3, worst


@pytest.fixture
def flags(node, tmp_path):
    if nodes.major_of(node) < 12:
        pytest.skip("--cpu-prof came with Node 12")
    return "--cpu-prof", f"--cpu-prof-dir={tmp_path}"


def test_tsc(node, flags, tmp_path):
    command = "-o", tmp_path / "profile.pb.gz", "--", *nodes.tsc(node, *flags)
    expect_sound(record(tmp_path, *command, frequency=999, check=False, timeout=900))
    compare(tmp_path)


def test_express(node, flags, tmp_path):
    output = "-o", tmp_path / "profile.pb.gz"
    with (
        nodes.express(node, *flags) as (server, load),
        recording(tmp_path, "-p", server.pid, *output, frequency=999) as session,
    ):
        with started("chrt", "--batch", 0, *load):  # or it would take the CPU at each write
            wait_until(lambda: cpu_seconds(server.pid) > 10, 600)
        expect_sound(session.stop())
        server.terminate()
        server.wait(120)
    compare(tmp_path)
