"""Compares the hottest functions with py-spy's. Not part of `make test`; see docs/python.md."""

import json
import os
import subprocess
from collections import Counter

import pytest
import pythons
from harness import Profile, recording, run, started

HOTTEST = 5


def innermost_shares(profile, names_of):
    """The percentage of Python's samples that each function was the innermost one in."""
    counts = Counter()
    for stack in profile.stacks:
        if names := names_of(stack):
            counts[names[-1]] += stack.count
    return Counter({name: 100 * count / counts.total() for name, count in counts.items()})


def our_names(stack):
    """py-spy leaves out the class."""
    return [f.removesuffix("_[p]").split(".")[-1] for f in stack.frames if f.endswith("_[p]")]


def their_names(stack):
    """py-spy's lines start with a frame, not with the process."""
    return [frame.split(" (")[0] for frame in (stack.process, *stack.frames) if frame]


def error_of(profile, names_of, spent):
    """By how many points at most the jobs' shares miss those that the program's own clock gave."""
    counts = {job: sum(s.count for s in profile.stacks if job in names_of(s)) for job in spent}
    samples, seconds = sum(counts.values()), sum(spent.values())
    return max(100 * abs(counts[job] / samples - spent[job] / seconds) for job in spent)


@pytest.mark.parametrize("python", [pythons.DEBIAN, pythons.conda("3.14")], ids=lambda p: p.name)
def test_the_hottest_functions_agree(python, tmp_path):
    command = *python.command(), "-B", pythons.FOLDER / "library.py", 20
    output = tmp_path / "py-spy.folded"
    with started(*command, stdout=subprocess.PIPE) as target:
        assert target.stdout.readline() == b"working\n"
        with recording(tmp_path, "-p", target.pid, frequency=999) as session:
            options = "--format", "raw", "--rate", 250, "--output", output, "--pid", target.pid
            run(os.environ["PY_SPY"], "record", *options)
            session.process.wait(60)
        spent = json.loads(target.stdout.readline())
    views = (Profile.read(session.output), our_names), (Profile.read(output), their_names)
    our_error, their_error = (error_of(*view, spent) for view in views)
    print(f"off the program's clock by {our_error:.1f} points, py-spy by {their_error:.1f}")
    assert our_error <= 3
    assert their_error <= 3, "py-spy samples by wall time; run this on an idle machine"

    ours, theirs = (innermost_shares(*view) for view in views)
    hottest = {name: None for shares in (ours, theirs) for name, _ in shares.most_common(HOTTEST)}
    for name in hottest:
        print(f"{name}: {ours[name]:.1f}%, py-spy {theirs[name]:.1f}%")
    assert len(hottest) >= HOTTEST
    assert all(abs(ours[name] - theirs[name]) <= 3 for name in hottest)
