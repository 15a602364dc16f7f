"""Compares Java's hottest methods with async-profiler's. Not part of `make test`; see docs/java.md.

Both watch the same run, since no two runs of a JIT are alike. async-profiler is loaded into that
one JVM, and sees no other process.
"""

import zipfile
from collections import Counter

import javas
import pytest
from harness import Profile, Stack, inside, own_cgroup, record, recording
from matrix.installs import maven_jar
from runtime_frames import java_frames

PEER = "tools.profiler:async-profiler:4.6"
FREQUENCY = 997
HOTTEST = 20

java = javas.fixture()


@pytest.fixture
def library(tmp_path):
    with zipfile.ZipFile(maven_jar(PEER)) as jar:
        return jar.extract("linux-x64/libasyncProfiler.so", tmp_path)


def settings(folder):
    return f"event=cpu,interval=1ms,cstack=vm,collapsed,dot,ann,file={folder}/peer.folded"


def read_peer(folder):
    """Its Java frames end in a mark of their tier."""
    stacks = []
    for line in (folder / "peer.folded").read_text().splitlines():
        text, count = line.rsplit(" ", 1)
        marked = [name for name in text.split(";") if name[-4:] in ("_[j]", "_[i]", "_[0]", "_[1]")]
        stacks.append(Stack("", [f"{name[:-4]}_[j]" for name in marked], int(count)))
    return Profile(stacks)


def shares(profile):
    """Of the samples with Java frames, the percentage in each method, and in it at the top."""
    profile = profile.where(java_frames)
    total, own, one = Counter(), Counter(), 100 / profile.total
    for stack in profile.stacks:
        names = [name for name in java_frames(stack) if "$$Lambda" not in name] or [""]
        total.update(dict.fromkeys(names, stack.count * one))
        own[names[-1]] += stack.count * one
    return total, own


def compare(ours, theirs):
    """The hottest by total share are mostly on every stack, so take the hottest by own time too."""
    (our_total, our_own), (their_total, their_own) = shares(ours), shares(theirs)
    rankings = our_total, their_total, our_own, their_own
    names = {name for ranking in rankings for name, _ in ranking.most_common(HOTTEST)}
    gaps = sorted(((abs(our_total[n] - their_total[n]), n) for n in names), reverse=True)
    table = [f"{our_total[name]:5.1f} {their_total[name]:5.1f} {name}" for _, name in gaps[:5]]
    samples = [profile.where(java_frames).total for profile in (ours, theirs)]
    print(
        f"\n{len(names)} methods, {samples} samples, widest gap {gaps[0][0]:.1f}", *table, sep="\n"
    )
    assert gaps[0][0] <= 3


def test_javac(java, library, tmp_path):
    command = javas.javac(java, tmp_path, f"-agentpath:{library}=start,{settings(tmp_path)}")
    ours = record(tmp_path, "--", *command, frequency=FREQUENCY, timeout=900)
    compare(ours, read_peer(tmp_path))


def test_tomcat(java, library, tmp_path):
    agent = f"-agentpath:{library}=start,{settings(tmp_path)}"
    with (
        own_cgroup() as cgroup,
        recording(tmp_path, "--cgroup", cgroup, frequency=FREQUENCY) as ours,
    ):
        with javas.tomcat_under_load(java, tmp_path, agent, prefix=inside(cgroup)) as server:
            javas.let_run(server.pid, 15)
            server.terminate()
            server.wait(120)
        compare(ours.stop(), read_peer(tmp_path))
