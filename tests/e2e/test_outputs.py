import os
import re
import shutil
import stat
import time
from collections import Counter

import pprof
import pytest
from harness import STACKWEAVE, WORKLOADS, Profile, run

SOURCE = WORKLOADS / "native" / "shares.c"
ENDINGS = ".folded", ".pb.gz", ".html"


@pytest.fixture(scope="module")
def shares(tmp_path_factory):
    program = tmp_path_factory.mktemp("workload") / "shares"
    run("gcc", "-O2", "-g", "-Wl,--build-id=0x0123456789abcdef", "-pthread", "-o", program, SOURCE)
    return program


@pytest.fixture(scope="module")
def recorded(shares):
    """The folder of one recording that was written in every format."""
    outputs = [word for ending in ENDINGS for word in ("-o", f"out{ending}")]
    run(STACKWEAVE, "record", "-f", 499, *outputs, "--", shares, 1, cwd=shares.parent)
    return shares.parent


def go_pprof(folder, *arguments):
    result = run("go", "tool", "pprof", *arguments, "out.pb.gz", cwd=folder)
    assert result.stderr == ""
    return result.stdout


def line_of(text):
    return SOURCE.read_text().splitlines().index(text) + 1


def test_every_format_holds_the_same_samples(recorded):
    stored = pprof.read(recorded / "out.pb.gz")
    assert pprof.read(recorded / "out.html") == stored
    wanted = Counter()
    for sample in stored.samples:
        wanted[(sample.labels["process"], *sample.names)] += round(sample.weight / stored.period)
    stacks = Profile.read(recorded / "out.folded").stacks
    assert sorted(((s.process, *s.frames), s.count) for s in stacks) == sorted(wanted.items())
    assert wanted.total() > 250


def test_pprof_has_times_owners_and_places(recorded, shares):
    stored = pprof.read(recorded / "out.pb.gz")
    assert stored.sample_types == ("samples/count", "cpu/nanoseconds")
    assert stored.period == pytest.approx(1e9 / 499, abs=1)
    assert 0 < time.time() - stored.start / 1e9 < 600 and stored.duration > 0.9e9

    sample = next(sample for sample in stored.samples if "heavy" in sample.names)
    pid = sample.labels["pid"]
    assert sample.labels == dict.fromkeys(("service", "process", "thread"), "shares") | {
        "pid": pid,
        "tid": pid,
    }
    assert sample.process_start > 0
    caller = sample.frames[sample.names.index("heavy") - 1]
    assert (caller.name, caller.file) == ("run", str(SOURCE))
    assert caller.line == line_of("        heavy();")
    assert (caller.module, caller.build_id) == (str(shares), "0123456789abcdef")


def test_go_tool_pprof_reads_lines_and_labels(recorded):
    top = go_pprof(recorded, "-top", "-lines", "-tagfocus=process=shares")
    line = line_of("        heavy();")
    share = re.search(rf"([\d.]+)% +run \S*shares\.c:{line}$", top, re.MULTILINE)
    assert float(share[1]) == pytest.approx(60, abs=5)
    assert top.startswith("File: shares\nBuild ID: 0123456789abcdef\n")
    tags = re.findall(r"(\w+): Total", go_pprof(recorded, "-tags"))
    assert tags == ["pid", "process", "service", "thread", "tid"]


def test_go_tool_pprof_keeps_names_whole_and_sees_inlining(tmp_path):
    program = tmp_path / "names"
    run("g++", "-O2", "-g", "-o", program, WORKLOADS / "outputs" / "names.cc")
    run(STACKWEAVE, "record", "-f", 499, "-o", tmp_path / "out.pb.gz", "--", program)
    samples = pprof.read(tmp_path / "out.pb.gz").samples
    names = {name for sample in samples for name in sample.names}
    assert "Box<int>::spin" in names
    rows = go_pprof(tmp_path, "-top", "-nodefraction=0", "-nodecount=10000").split("cum%\n")[1]
    shown = {row.split(maxsplit=5)[5] for row in rows.splitlines()}
    assert "count_up (inline)" in shown
    assert {re.sub(r" \((partial-)?inline\)$", "", name) for name in shown} == names


def test_a_hostile_process_name_stays_one_field(shares, tmp_path):
    program = shutil.copy(shares, tmp_path / os.fsdecode(b"a;b\n\x1b[2J\xff<"))
    outputs = "-o", "out.folded", "-o", "out.pb.gz"
    run(STACKWEAVE, "record", "-f", 499, *outputs, "--", program, 0.2, cwd=tmp_path)
    assert Profile.read(tmp_path / "out.folded").of("a:b??[2J?<").total > 40
    assert "a;b??[2J?<" in {s.labels["process"] for s in pprof.read(tmp_path / "out.pb.gz").samples}


def test_default_names_are_private_new_and_the_invoking_users(tmp_path):
    (tmp_path / "stackweave.html").write_text("earlier")
    environment = {**os.environ, "SUDO_UID": "1234", "SUDO_GID": "4321"}
    result = run(STACKWEAVE, "record", "--", "true", cwd=tmp_path, env=environment, umask=0)
    assert "stackweave-2.html" in result.stdout + result.stderr
    assert sorted(os.listdir(tmp_path)) == ["stackweave-2.html", "stackweave.html"]
    assert (tmp_path / "stackweave.html").read_text() == "earlier"
    file = (tmp_path / "stackweave-2.html").stat()
    assert (stat.S_IMODE(file.st_mode), file.st_uid, file.st_gid) == (0o600, 1234, 4321)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("link.html", "it is a symbolic link"),
        ("pipe.html", "it is not a regular file"),
        ("victim/out.html", "Not a directory"),
        ("long" * 70 + ".html", "File name too long"),
    ],
    ids=["link", "pipe", "under a file", "long"],
)
def test_a_name_that_cannot_be_replaced_is_refused(tmp_path, name, cause):
    (tmp_path / "victim").write_text("precious")
    (tmp_path / "link.html").symlink_to("victim")
    os.mkfifo(tmp_path / "pipe.html")
    result = run(STACKWEAVE, "record", "-o", name, "--", "touch", "ran", cwd=tmp_path, check=False)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert f"cannot write {name}: {cause}; give -o " in line
    assert sorted(os.listdir(tmp_path)) == ["link.html", "pipe.html", "victim"]
    assert (tmp_path / "victim").read_text() == "precious"
