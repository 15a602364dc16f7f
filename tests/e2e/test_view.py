"""stackweave view and diff."""

import gzip
import json
import os
import random
import time

import pprof
import pytest
from harness import STACKWEAVE, WORKLOADS, run
from made_up import HOSTILE, PERIOD, START, WINDOW, sample, wait, write_history, write_profile
from pprof import Frame, pack, varint

OURS = "shop;main;Cart.add_[p];inflate 30\nshop;main;read_[k] 20\nWeb Content;[truncated];größe 5\n"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def folded(tmp_path):
    """Runs a command, and returns the lines that it writes."""

    def convert(*arguments, command="view", **options):
        run(STACKWEAVE, command, *arguments, "-o", "out.folded", **options)
        return sorted((tmp_path / "out.folded").read_text().splitlines())

    return convert


def stored(*arguments):
    run(STACKWEAVE, "view", *arguments, "-o", "out.pb.gz")
    return pprof.read("out.pb.gz")


def save(content, name="input"):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def refusal(*arguments, status=1):
    """The one line that a command fails with, having written nothing."""
    files = os.listdir()
    result = run(STACKWEAVE, *arguments, check=False)
    assert (result.returncode, result.stdout, os.listdir()) == (status, "", files)
    (line,) = result.stderr.splitlines()
    return line


def test_each_of_our_formats_reads_back(folded, tmp_path):
    loop = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"
    outputs = "-o", "a.html", "-o", "a.pb.gz", "-o", "a.folded"
    run(STACKWEAVE, "record", "-f", 499, *outputs, "--", "sh", "-c", loop)
    wanted = sorted((tmp_path / "a.folded").read_text().splitlines())
    assert wanted and folded("a.html") == folded("a.pb.gz") == folded("a.folded") == wanted
    assert stored("a.html").samples == pprof.read("a.pb.gz").samples
    assert stored("a.html", "a.pb.gz").weight == 2 * pprof.read("a.pb.gz").weight


def test_merging_adds_up_time_whatever_the_frequencies(folded, tmp_path):
    slow = write_profile(tmp_path / "slow", [sample(40, "f")], period=4 * PERIOD)
    fast = write_profile(tmp_path / "fast", [sample(10, "f"), sample(7, "g")])
    assert folded(slow, fast) == ["shop;f 50", "shop;g 7"]
    assert run(STACKWEAVE, "view", slow, fast).stdout.splitlines()[1] == " 87.7%   87.7%  f"
    assert (tmp_path / "stackweave.html").exists()


SAVED = {
    "CRLF and BOM": ("\ufeff" + OURS.replace("\n", "\r\n")).encode(),
    "CR": OURS.replace("\n", "\r").encode(),
    "UTF-16": OURS.encode("utf-16"),
    "UTF-16BE": ("\ufeff" + OURS).encode("utf-16-be"),
    "blanks": ("\n# taken on 4 May 2026\n  " + OURS.replace("\n", " \t\n\n")).encode(),
    "tabs": OURS.replace(" 30", "\t30").replace(";", " ; ").rstrip().encode(),
    "gzip, twice over": gzip.compress(OURS[:20].encode()) + gzip.compress(OURS[20:].encode()),
}


@pytest.mark.parametrize("how", SAVED)
def test_text_reads_the_same_however_it_was_saved(folded, how):
    assert folded(save(SAVED[how])) == sorted(OURS.splitlines())


def test_standard_input_is_read(folded):
    assert folded("-", input=OURS) == sorted(OURS.splitlines())


def test_py_spy_rbspy_and_async_profiler_text(folded):
    spy = "<module> (app.py:20);load (pkg/io.py:7);read (io.py);inflate (libz.so.1) 4\n 2\n"
    assert folded(save(spy)) == ["<module>_[p];load_[p];read_[p];inflate 4", "[unknown] 2"]
    load = stored("input").samples[0].frames[1]
    assert (load.kind, load.file, load.line) == ("python", "pkg/io.py", 7)

    ruby = "<main> - -e:1;times [c function] - (unknown);add - /a/b.rb:9 3\n"
    assert folded(save(ruby)) == ["<main>_[rb];times [c function]_[rb];add_[rb] 3"]

    java = "java/lang/Thread.run;com/x/Cart.add_[i];Cart.sum_[0];net/http.Serve;vfs_read_[k] 9\n"
    wanted = (
        "java.lang.Thread.run_[j];com.x.Cart.add_[j];Cart.sum_[j];net/http.Serve;vfs_read_[k] 9"
    )
    assert folded(save(java)) == [wanted]
    assert folded(save("App.main;java/util/List.of 1")) == ["App.main;java.util.List.of_[j] 1"]


@pytest.mark.parametrize(
    ("header", "start"),
    [
        ({"application_metadata_enabled": True}, "1;front;"),
        ({"application_metadata_enabled": False}, "front;"),
        ({"metadata": {"run_arguments": {"profile_api_version": "v1"}}}, ""),
    ],
)
def test_gprofiler_files(header, start):
    frames = (
        "com/x/Cart.add(Ljava/lang/String|)V_[j];shop.Cart.add (/a/shop.py:12 [shop==1.0])_[p];"
        "inflate_[pn];add - /a/b.rb:9_[rb];Cart::add /a/b.php:8_[php];read_[k]"
    )
    header = json.dumps({"sampling_frequency": 11, **header})
    (found,) = stored(save(f"# {header}\n{start}java;appid: java: shop.jar;{frames} 22")).samples
    container = {"container": "front"} if start else {}
    assert found.labels == {"process": "java", "service": "java: shop.jar", **container}
    assert found.weight == pytest.approx(2e9, abs=100)
    assert [(frame.name, frame.file, frame.line) for frame in found.frames] == [
        ("com.x.Cart.add_[j]", "", 0),
        ("shop.Cart.add_[p]", "/a/shop.py", 12),
        ("inflate", "", 0),
        ("add_[rb]", "/a/b.rb", 9),
        ("Cart::add_[php]", "/a/b.php", 8),
        ("read_[k]", "", 0),
    ]


def test_gos_own_profiles(tmp_path):
    environment = {**os.environ, "CGO_ENABLED": "0", "GOFLAGS": ""}
    run("go", "run", WORKLOADS / "outputs" / "self_profile.go", env=environment)
    profile = stored("cpu.pprof")
    (inner,) = {frame.inlined for frame in profile.frames("main.mix")}
    assert inner and any(s.labels == {"job": "mixing"} for s in profile.samples)

    rows = run("go", "tool", "pprof", "-top", "-unit=ms", "cpu.pprof").stdout.split("cum%\n")[1]
    for row in rows.splitlines():
        own, _, _, total, _, name = row.split()[:6]
        through = [s for s in profile.samples if name in s.names]
        assert sum(s.weight for s in through) == float(total.strip("ms")) * 1e6
        assert sum(s.weight for s in through if s.names[-1] == name) == float(own.strip("ms")) * 1e6

    assert stored("block.pprof").sample_types[-1] == "off_cpu/nanoseconds"
    assert "heap.pprof measures alloc_objects, not time" in refusal("view", "heap.pprof")


def foreign(location=900, function=70, value=3, name=5):
    """As no tool of ours writes it: not gzipped, with sparse ids, counts, and a bare address."""
    texts = "", "samples", "count", "cpu", "milliseconds", "work", "/lib/libx.so", "a.py"
    return pack(
        (1, pack((1, 1), (2, 2))),
        (2, pack((1, 31), (1, location), (2, varint(value)))),
        (3, pack((1, 4), (2, 0x7000), (4, 0x1000), (5, 6))),
        (4, pack((1, 900), (4, pack((1, function), (2, 8))))),
        (4, pack((1, 31), (2, 4), (3, 0x7234))),
        (5, pack((1, 70), (2, name), (4, 7))),
        *((6, text.encode()) for text in texts),
        (11, pack((1, 3), (2, 4))),
        (12, 20),
    )


def test_pprof_with_other_ids_and_units():
    (found,) = stored(save(foreign())).samples
    assert (found.names, found.weight) == (["work_[p]", "[libx.so+0x1234]"], 60 * 10**6)


PAGE = '<!doctype html>\n<body>\n<script id="profile" type="application/gzip">'
DAMAGED = {
    'input:2: the line ends with "x"': "a;b 1\na;c x\n",
    'input:3: the line ends with "1,200"': "a;b 1\r\n\r\na;c 1,200\r\n",
    'input:1: the line ends with "1.200"': "a;c 1.200\n",
    'input:1: the line ends with "-4"': "a;c -4\n",
    "input:1: the counts add up to over a century": f"a;c {10**30}\n",
    "input:1: lines have two counts": "a;b 1 2\n",
    "input:1: the stack is over 131072 frames deep": "a;" * 140_000 + "b 1\n",
    "input:1: the gProfiler header is damaged": '# {"containers": [\n0;;a;b 1',
    "input:2: the line does not start with": '# {"application_metadata_enabled": true}\na;b;c 1',
    "input:201: a NUL byte": "a;b 1\n" * 200 + "\0" * 50,
    "input holds no stacks": "",
    "input is a page with no stackweave profile": "<!DOCTYPE html><svg>",
    "input:3: the page's profile is cut short": PAGE + "H4sI",
    "input:3: the page's profile is not base64": PAGE + "H4s!</script>",
    "input is damaged or cut short by byte 40 of its gzip": gzip.compress(foreign())[:40],
    "stops being pprof at byte 6": foreign()[:12],
    "sample 1 refers to location 5, which is missing": foreign(location=5),
    "location 900 refers to function 6, which is missing": foreign(function=6),
    "location 900 refers to a missing text": foreign(name=99),
    "sample 1 is negative": foreign(value=2**64 - 1),
    "input has format version 2": foreign() + pack((100, 2)),
}


@pytest.mark.parametrize("message", DAMAGED)
def test_a_damaged_file_is_refused_with_the_place(message):
    assert message in refusal("view", save(DAMAGED[message]))


def test_waits_keep_their_kinds_through_text_and_do_not_mix_with_cpu(folded, tmp_path):
    waits = [wait(3, 2, "disk", "save", Frame("schedule_[k]", "kernel")), wait(1, 4, "lock", "get")]
    write_profile(tmp_path / "waits", waits, period=1000)
    lines = folded("waits")
    assert lines[0] == "shop;get;[wait: lock] 10000"
    again = stored(save("\n".join(lines)))
    assert [(s.kind, s.weight) for s in again.samples] == [(4, PERIOD), (2, 3 * PERIOD)]
    assert run(STACKWEAVE, "view", "waits").stdout.startswith("Waiting, disk: 0.030 s\n")
    assert "waits holds waits, unlike" in refusal("diff", save(OURS), "waits")


def test_diff_compares_shares(folded):
    before = save("app;main;same 50\napp;main;grew 10\napp;main;shrank 35\napp;gone 5\n", "before")
    after = save("app;main;same 500\napp;main;grew 400\napp;main;shrank 100\n", "after")
    table = run(STACKWEAVE, "diff", before, after, "-o", "both.html", "-o", "both.pb.gz").stdout
    assert [row.split() for row in table.splitlines()[2:]] == [
        ["10.0%", "40.0%", "+30.0", "10.0%", "40.0%", "+30.0", "grew"],
        ["35.0%", "10.0%", "-25.0", "35.0%", "10.0%", "-25.0", "shrank"],
        ["5.0%", "0.0%", "-5.0", "5.0%", "0.0%", "-5.0", "gone"],
        ["0.0%", "0.0%", "+0.0", "95.0%", "100.0%", "+5.0", "main"],
    ]
    assert folded(before, after, command="diff")[:2] == ["app;gone 50 0", "app;main;grew 100 400"]
    assert run(STACKWEAVE, "view", "both.html").stdout == table
    assert run(STACKWEAVE, "diff", after, after).stdout == "No function's share has changed.\n"
    assert "both.pb.gz is a comparison already" in refusal("view", before, "both.pb.gz")


def test_names_stay_text(folded, tmp_path):
    write_profile(tmp_path / "input", [sample(1, HOSTILE + "\x1b[2J\n")])
    assert folded("input") == [f"shop;{HOSTILE.replace(';', ':')}?[2J? 1"]
    for command in ("view", "input"), ("diff", save(OURS, "ours"), "input"):
        assert f" {HOSTILE}?[2J?\n" in run(STACKWEAVE, *command).stdout
    assert "\x1b" not in refusal("view", save("a;b \x1b[2J", "bad\x1b[2J"))


def test_a_history_is_cut_by_time(folded, tmp_path):
    state = write_history(tmp_path / "state", [[sample(1, f"w{i}")] for i in range(8)])
    (state / "history" / ".draft").write_text("half a window")

    def windows(*arguments):
        lines = folded(*arguments, env={**os.environ, "TZ": "CET-1"})
        return [int(line[len("shop;w")]) for line in lines]

    assert windows(state) == windows(state / "history") == list(range(8))
    assert windows(state, "--since", "2027-01-15T08:01Z") == [4, 5, 6, 7]
    assert windows(state, "--since", "2027-01-15 09:00:30", "--until=2027-01-15T03:01-05:00") == [
        2,
        3,
    ]
    assert (
        stored(state).samples[1].labels["stackweave.window"] == f"{(START + WINDOW) * 1000}+15000"
    )
    split = "--since", "2027-01-15T08:01:30Z", "--split", "2027-01-15T08:01:45Z"
    assert folded(state, *split, command="diff") == ["shop;w6 1 0", "shop;w7 0 1"]
    assert "none of the 8 windows" in refusal("view", state, "--until", "2001-01-01")

    window = sorted((state / "history").glob("*.gz"))[3]
    window.write_bytes(window.read_bytes()[:30])
    assert f"{window} is damaged" in refusal("view", state)


def test_a_history_gives_its_cpu_time_or_its_waits(folded, tmp_path):
    state = write_history(tmp_path / "state", [[sample(1, "work")]] * 3)
    assert "set off-cpu = on" in refusal("view", state, "--off-cpu")
    first, second, _ = sorted((state / "history").iterdir())
    for window, start in (first, START), (second, START + WINDOW):
        waits = pprof.Profile([wait(2, 2, "disk", "save")], start * 10**9, WINDOW * 10**9, 1000)
        waits.facts = {"latency_disk": "0,4,1"}
        pprof.write(str(window).replace(".000Z", ".001Z"), waits)
    assert folded(state) == ["shop;work 3"]
    assert folded(state, "--off-cpu") == ["shop;save;[wait: disk] 40000"]
    assert stored(state, "--off-cpu").facts == {"latency_disk": "0,8,2"}
    first.unlink()
    assert folded(state) == ["shop;work 2"]


def test_since_counts_back_from_now(folded, tmp_path):
    for minutes in 10, 70, 200:
        name = time.strftime("%Y%m%dT%H%M%S.000Z.pb.gz", time.gmtime(time.time() - 60 * minutes))
        write_profile(tmp_path / name, [sample(1, f"ago{minutes}")])
    assert folded(".", "--since", "1h") == ["shop;ago10 1"]
    assert folded(".", "--since", "3h", "--until", "30m") == ["shop;ago70 1"]


def test_a_week_is_estimated_from_an_even_part(tmp_path):
    """One window in four has a job, as one that runs every minute would."""
    chance = random.Random(1)
    usual = [sample(1, "serve", chance.randbytes(60).hex()) for _ in range(100)]
    source = write_history(tmp_path / "source", [[*usual, sample(100, "job")], usual])
    busy, calm = sorted((source / "history").iterdir())
    (tmp_path / "week").mkdir()
    count = 7 * 24 * 3600 // WINDOW
    for index in range(count):
        name = time.strftime("%Y%m%dT%H%M%S.000Z.pb.gz", time.gmtime(START + index * WINDOW))
        os.link(calm if index % 4 else busy, tmp_path / "week" / name)

    log = run(STACKWEAVE, "view", "week", "-o", "out.pb.gz").stderr
    assert f"of {count} windows, spread evenly" in log
    week = pprof.read("out.pb.gz")
    assert len({s.labels["stackweave.window"] for s in week.samples}) == 240
    assert week.duration == count * WINDOW * 10**9
    job = sum(s.weight for s in week.samples if s.names == ["job"])
    assert week.weight - job == pytest.approx(count * 100 * PERIOD, rel=1e-6)
    assert job == pytest.approx(count * 25 * PERIOD, rel=0.1)

    hours = "--until", "2027-01-15T18:00Z"
    assert 2400 * calm.stat().st_size > 12 * 2**20
    assert stored("week", *hours, "--every-window").weight == 2400 * 125 * PERIOD


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("view", 2, "use `stackweave view FILE...`"),
        ("diff input", 2, "use `stackweave diff BEFORE AFTER`"),
        ("view input --since 1h", 2, "choose among an agent's windows"),
        ("view . --since soon", 2, "how long ago"),
        ("view . --since 1h --until 2h", 2, "--since must be earlier"),
        ("view input -o out.svg", 2, "cannot tell the format"),
        ("view absent", 1, "cannot read absent: No such file"),
        ("view .", 1, "holds no windows"),
    ],
)
def test_mistakes_are_explained(arguments, status, message):
    save(OURS)
    assert message in refusal(*arguments.split(), status=status)
