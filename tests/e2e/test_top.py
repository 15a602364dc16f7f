"""stackweave top, in a real terminal and piped."""

import contextlib
import os
import re
import shutil
import subprocess

import pytest
from harness import ROOT, STACKWEAVE, inside, own_cgroup, run, started
from terminal import terminal

SHARES = ROOT / "build/workloads/shares-c"
NAME = "größe<b>;\x1b[2J" + "long" * 40
SHOWN = "größe<b>;?[2J" + "long" * 10
SPIN = f"""
def spin():
    while True: pass
spin.__code__ = spin.__code__.replace(co_name={NAME!r}, co_qualname={NAME!r})
spin()
"""


def rows(lines):
    """Self, Total and the rest of each row."""
    found = (re.match(r" *([\d.]+)% +([\d.]+)% +(.*)", line) for line in lines)
    return [(float(row[1]), float(row[2]), row[3]) for row in found if row]


def names(lines):
    return [name for _, _, name in rows(lines)]


def samples(lines):
    return int(found[1]) if (found := re.search(r"(\d+) samples", lines[0])) else 0


@contextlib.contextmanager
def two_programs(folder):
    hostile = shutil.copy(SHARES, folder / "c\x1b[2J")
    with (
        own_cgroup() as cgroup,
        started(*inside(cgroup), hostile, 600) as native,
        started(*inside(cgroup), "/usr/bin/python3", "-c", SPIN),
    ):
        yield cgroup, native.pid


def test_the_table_sorts_filters_pauses_and_drills_in(tmp_path):
    with (
        two_programs(tmp_path) as (cgroup, pid),
        terminal(tmp_path, STACKWEAVE, "top", "-f", 2999, "--cgroup", cgroup) as top,
    ):
        top.wait(lambda lines: samples(lines) > 800 and SHOWN in "".join(names(lines)[:2]))
        top.keys("Space")
        paused = top.wait_for("(paused)")
        assert "spin" in names(paused)[:2] and "Self*" in paused[2]
        assert len(rows(paused)) == len([line for line in paused[3:-1] if line]), "a line wrapped"

        top.keys("s")
        totals = [total for _, total, _ in rows(top.wait_for("Total*"))]
        assert totals == sorted(totals, reverse=True) and totals[0] > 95
        top.keys("s")
        listed = names(top.wait_for("Function*"))
        assert listed == sorted(listed, key=str.lower)

        top.keys("p")
        assert sorted(name.split()[1] for name in names(top.wait_for("PID"))) == [
            "c?[2J",
            "python3",
        ]
        top.keys("/", "C?", "Enter", "Enter")
        own = top.wait_for(f"c?[2J (PID {pid})")
        assert rows(own)[0][0] > 90 and names(own)[0] == "spin" and SHOWN not in "".join(own)

        top.keys("Enter")
        callers = rows(top.wait_for("callers of spin"))
        assert [name for _, _, name in callers[:3]] == ["heavy", "medium", "light"]
        assert [total for _, total, _ in callers[:3]] == pytest.approx([60, 30, 10], abs=15)
        top.keys("Down", "Enter")
        assert names(top.wait_for("callers of medium")) == ["run"]
        top.keys("Left", "Left", "/", "HEAVX", "BSpace")
        top.wait(lambda lines: names(lines) == ["heavy"] and lines[-1] == "Filter: HEAV_")
        top.keys("Escape")
        top.wait(lambda lines: len(names(lines)) > 1)

        top.tmux("resize-window", "-x", 80, "-y", 6)
        small = top.wait(lambda lines: len(rows(lines)) == 2 and "q quit" in lines[-1])
        assert small[0] == paused[0]
        top.keys("End")
        top.wait(lambda lines: names(lines)[0] != "spin")
        top.keys("Space")
        top.wait(lambda lines: "paused" not in lines[0] and samples(lines) != samples(paused))
        top.keys("q")
        assert rows(top.wait_for("status 0")) == []


def test_it_ends_with_its_target_and_gives_the_terminal_back(tmp_path):
    script = '"$0" top -p "$1"; stty -a | grep -o ".icanon"'
    with (
        started(SHARES, 600) as target,
        terminal(tmp_path, "sh", "-c", script, STACKWEAVE, target.pid) as top,
    ):
        top.wait_for("spin")
        target.kill()
        assert top.wait_for("status 0")[:2] == ["stackweave: the processes have ended", " icanon"]


def test_an_unknown_terminal_is_explained(tmp_path):
    command = "env", "TERM=unheard-of", STACKWEAVE, "top", "-p", os.getpid()
    with terminal(tmp_path, *command) as top:
        assert "TERM=xterm" in "".join(top.wait_for("status 1"))


def test_piped_it_prints_plain_snapshots(tmp_path):
    with two_programs(tmp_path) as (cgroup, _):
        text = run(STACKWEAVE, "top", "--cgroup", cgroup, "-n", 2).stdout
    _, last = text.strip().split("\n\n")
    assert re.match(r"\d\d:\d\d:\d\d  [\d.]+ CPUs in use, \d+ samples in [\d.]+ s\n", last)
    assert "spin" in names(last.splitlines()) and SHOWN in last and "\x1b" not in text


def test_it_ends_quietly_when_its_reader_does():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started(STACKWEAVE, "top", "-p", os.getpid(), **pipes) as top:
        top.stdout.close()
        assert (top.wait(60), top.stderr.read()) == (0, b"")
