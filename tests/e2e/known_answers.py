"""Checks a sampler against the demo's workloads, whose calls and shares are known."""

import shlex

from harness import ROOT, record
from runtime_frames import MISSED
from workload_list import DEMO

SHARES = {"heavy": 60, "medium": 30, "light": 10}
SHARE_CALLS = [("run", part) for part in SHARES]


def record_together(folder, commands, *arguments, **options):
    """Runs all of the commands at once."""
    script = "".join(f"{shlex.join(map(str, command))} & " for command in commands) + "wait"
    return record(folder, *arguments, "--", "sh", "-c", script, cwd=ROOT, **options)


def process_of(workload):
    program = workload.command[0].rpartition("/")[2]
    return "node-MainThread" if program == "node" else program


def spelling_of(workload):
    return lambda name: workload.frame.replace("heavy", name)


def expect_only_calls(profile, chains, spell):
    """Of the functions in `chains`, nearly every stack holds the start of one chain."""
    chains = [[spell(name) for name in chain] for chain in chains]
    names = {name for chain in chains for name in chain}

    def is_possible(stack):
        own = [frame for frame in stack.frames if frame in names]
        return not stack.whole or any(own == chain[: len(own)] for chain in chains)

    profile.expect(is_possible, at_least=99.9)


def expect_known_answer(profile, workload, points=5):
    profile, spell = profile.of(process_of(workload)), spelling_of(workload)
    profile.expect(lambda stack: stack.whole, at_least=95)
    expect_only_calls(profile, SHARE_CALLS, spell)
    # Start-up and other threads are left out, but not a sample that may have lost its frames.
    work = profile.where(lambda s: s.has(spell("run")) or s.has(MISSED) or not s.whole)
    for name, wanted in SHARES.items():
        found = work.share(spell(name))
        assert abs(found - wanted) <= points, f"{spell(name)}: {found:.1f}%, not {wanted}%\n{work}"


def workload_named(name):
    return next(workload for workload in DEMO if workload.name == name)
