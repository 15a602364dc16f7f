"""Compares the hottest functions with rbspy's. Not part of `make test`; see docs/ruby.md."""

import os
import re
import subprocess
from collections import Counter

import pprof
import rubies
from harness import recording, run, started

HOTTEST = 8
THEIR_FRAME = re.compile(r"(.*) - (/.*):\d+")


def bare(name):
    """rbspy knows a class only on some versions."""
    return re.sub(r"[\w:]+[#.]", "", name.removesuffix(rubies.SUFFIX))


def percentages(counts):
    return Counter({name: 100 * count / counts.total() for name, count in counts.items()})


def our_shares(path):
    """By the innermost function that is written in Ruby, since rbspy may not name one in C."""
    counts = Counter()
    for sample in pprof.read(path).samples:
        if frames := [f for f in sample.frames if f.kind == "ruby" and f.file.startswith("/")]:
            counts[bare(frames[-1].name), os.path.basename(frames[-1].file)] += sample.weight
    return percentages(counts)


def their_shares(path):
    counts = Counter()
    for line in path.read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        frames = [found for text in stack.split(";") if (found := THEIR_FRAME.fullmatch(text))]
        if frames := [found for found in frames if "<internal:" not in found[2]]:
            counts[bare(frames[-1][1]), os.path.basename(frames[-1][2])] += int(count)
    return percentages(counts)


def test_the_hottest_functions_agree(tmp_path):
    command = *rubies.DEBIAN12.command(), rubies.FOLDER / "library.rb", 12
    stored, output = tmp_path / "profile.pb.gz", tmp_path / "rbspy.folded"
    with started(*command, stdout=subprocess.PIPE) as target:
        assert target.stdout.readline() == b"working\n"
        with recording(tmp_path, "-p", target.pid, "-o", stored, frequency=999) as session:
            files = "--format", "collapsed", "--file", output, "--raw-file", tmp_path / "raw.gz"
            options = "--silent", "--rate", 150, "--pid", target.pid
            run(os.environ["RBSPY"], "record", *files, *options, timeout=600)
            session.process.wait(60)
    ours, theirs = our_shares(stored), their_shares(output)

    hottest = {name: None for shares in (ours, theirs) for name, _ in shares.most_common(HOTTEST)}
    for name in hottest:
        print(f"{name}: {ours[name]:.1f}%, rbspy {theirs[name]:.1f}%")
    assert len(hottest) >= HOTTEST
    assert all(abs(ours[name] - theirs[name]) <= 3 for name in hottest)
