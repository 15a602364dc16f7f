"""Makes each fuzz target's seeds, in build/fuzz/seeds. Run by pytest, for the sake of $MATRIX."""

import gzip
import re
import shutil
import struct

import javas
import matrix
import nodes
import phps
import pythons
import rubies
from harness import ROOT, STACKWEAVE, WORKLOADS, run
from native_programs import NO_TABLES, compile_c
from test_go import compile_go
from test_go import go as go_versions
from test_node import modes_of as node_modes

SEEDS = ROOT / "build/fuzz/seeds"
RECORDER = ROOT / "build/fuzz/recorder/stackweave"
TABLE = ROOT / "orchestrator/config/table.c"
SECTIONS = {
    "top": "",
    "rule": "[rule a]\nservice = {pod}\n",
    "upload": "[upload a]\nformat = otlp\nurl = https://a.example:1/b\n",
}
TEXTS = {
    "ours": "shop;main;add_[p] 30\r\nshop;[truncated];read_[k] 2.5\n# a comment\n",
    "foreign": "<module> (a.py:2);f (b.py);g (libz.so.1);h - c.rb:3;a/B.c(I)V_[i] 4\n 2\n",
    "waits": "db;save;[wait: disk] 300\ndb;[wait: other] 1\n",
    "col": '# {"application_metadata_enabled": true, "sampling_frequency": 11, "metadata": '
    '{"current_time": "2026-01-31T09:05:00", "run_arguments": {"duration": 60}}}\n'
    "0;;php;appid: x;f /a.php:9_[php];g (/a.py:1 [b==1])_[p] 7",
}


def conda(versions):
    """A recording names its binaries by path, which rules out a Debian release's own root."""
    return [version for version in versions if isinstance(version, matrix.Conda)]


go = go_versions
java = javas.fixture()
node = matrix.fixture(nodes.SYSTEM, nodes.OLDEST, nodes.NEWEST, conda(nodes.BETWEEN))
python = matrix.fixture(pythons.DEBIAN, pythons.OLDEST, pythons.NEWEST, conda(pythons.OTHERS))
php = matrix.fixture(
    matrix.System("debian12", "php8.2"),
    *map(phps.Conda, ("7.3", "8.5")),
    map(phps.Conda, ("7.4", "8.0", "8.1")),
)
ruby = matrix.fixture(
    rubies.DEBIAN12,
    *map(rubies.conda, ("2.3", "4.0")),
    map(rubies.conda, ("2.5", "2.7", "3.2", "3.3", "3.4")),
)


def seed(target, name):
    (SEEDS / target).mkdir(parents=True, exist_ok=True)
    return SEEDS / target / name


def record(folder, path, *command):
    options = "--sampler", "ptrace", "-f", 299, "-o", "profile.folded"
    run(RECORDER, "record", *options, "--", *command, cwd=folder)
    shutil.move(folder / "recording", path)


def test_java(java, tmp_path):
    programs = {
        "calls": ("Calls", 0.4),
        "interpreted": ("-Xint", "Calls", 0.2),
        "deopt": ("Deopt", 0.3),
        "jni": ("Jni", 0.3, javas.CLASSES / "libjni.so"),
    }
    if javas.version_of(java) >= 8:
        programs["lambdas"] = "modern.Lambdas", 600
    if javas.version_of(java) >= 20:
        programs["virtual"] = "--enable-preview", "-Xmx128m", "Virtual", 100
    for name, arguments in programs.items():
        record(tmp_path, seed("java", f"{java.name}-{name}"), *javas.command(java, *arguments))


def test_node(node, tmp_path):
    cases = ["Names", "Anonymous", "Inlined", "Sort", "Json", "Pattern", "Generator"]
    cases += ["Constructor", "Wasm"]
    for i, (flags, _) in enumerate(node_modes(node)):
        script = nodes.FOLDER / "cases.js"
        record(
            tmp_path,
            seed("node", f"{node.name}-{i}"),
            *node.command(),
            *flags,
            script,
            0.06,
            *cases,
        )


def test_php(php, tmp_path):
    cases = ["names", "sort", "internal", "generators", "iterator", "pattern", "mixed", "churn"]
    version = phps.version_of(php)
    cases += ["fiber"] * (version >= (8, 1))
    for mode in phps.modes_of(php):
        command = (
            *phps.write_ini(tmp_path, version, mode),
            *php.command(),
            phps.FOLDER / "cases.php",
        )
        record(tmp_path, seed("php", f"{php.name}-{mode}"), *command, 0.05, *cases)


def test_python(python, tmp_path):
    for case in "names", "scripts", "callbacks", "threads", "generators", "calls":
        command = *pythons.command(python), pythons.FOLDER / "cases.py", case, 0.2
        record(tmp_path, seed("python", f"{python.name}-{case}"), *command)


def test_ruby(ruby, tmp_path):
    cases = ["names", "callbacks", "threads", "fibers", "switches", "garbage", "calls", "churn"]
    cases += ["ractors"] * (rubies.version_of(ruby) >= (3, 0))
    for flags in rubies.modes_of(ruby):
        command = *ruby.command(), *flags, rubies.FOLDER / "cases.rb", 0.1, *cases
        record(tmp_path, seed("ruby", "".join([ruby.name, *flags])), *command)


def test_go_programs(go):
    compile_go(
        go, seed("go", f"{go.name}-plain"), "-ldflags=-s -w", WORKLOADS / "go/shares.go", cgo=False
    )
    flags = "-ldflags=-s -w", "-buildmode=pie"
    compile_go(go, seed("go", f"{go.name}-cgo"), *flags, cgo=True, cwd=WORKLOADS / "go/switches")


def test_elf(tmp_path):
    compile_c(seed("elf", "dwarf"), "inlined.c", "-g")
    compile_c(seed("elf", "compressed"), "frames.c", "-gdwarf-4", "-gz", "-Wl,--hash-style=sysv")
    compile_c(seed("elf", "clang"), "shares.cpp", "-g", compiler="clang++-22")
    compile_c(seed("elf", "assembly"), "assembly.c", "-no-pie", "-fcf-protection", "-Wl,-z,ibtplt")
    compile_c(seed("elf", "no-tables"), "frames.c", *NO_TABLES, "-s")
    compile_c(seed("elf", "musl"), "shares.c", "-static", compiler="musl-gcc")
    shutil.copy("/lib/x86_64-linux-gnu/libc.so.6", seed("elf", "libc"))

    split, debug = compile_c(seed("elf", "split"), "inlined.c", "-g"), tmp_path / "split.debug"
    run("objcopy", "--only-keep-debug", "--strip-debug", split, debug)
    run("xz", "--keep", debug)
    additions = f"--add-section=.gnu_debugdata={debug}.xz", f"--add-gnu-debuglink={debug}"
    run("objcopy", "--strip-all", *additions, split)
    twins = [compile_c(path, "inlined.c", "-g") for path in (seed("elf", "dwz"), tmp_path / "twin")]
    run("dwz", "-m", tmp_path / "shared.debug", *twins)


def test_jit_map():
    lines = "0 900 first\n0x1000 0x10 old one\r\n1000 2000\tnew\n3000 10 long\f\n4000 8 last\n"
    seed("jit_map", "perf-map").write_text(lines)
    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    load = struct.pack("<2IQ2I4Q8s", 0, 64, 60, 1, 1, 0, 0x1000, 16, 0, b"name")
    move = struct.pack("<2IQ2I5Q", 1, 64, 170, 1, 1, 0, 0x1000, 0x2000, 16, 0)
    seed("jit_map", "jitdump").write_bytes(header + load + move + load.replace(b"name", b"next"))


def test_config():
    sample = (ROOT / "packaging/stackweave.ini").read_text()
    settings = re.sub(r"^;(?=\S)|^; .*\n|^\n", "", sample, flags=re.M)
    seed("config", "sample").write_text(f"{settings}\ffrequency = 5\n[rule all]\nprofile = on\n")
    keys = re.findall(r'(?:^    \{|KEY\(\w+, )"([a-z-]+)"', TABLE.read_text(), re.M)
    assert len(keys) > 40
    for key in keys:
        for name, section in SECTIONS.items():
            seed("config", f"{name}-{key}").write_text(f"{section}{key} = 10\n")


def test_profile(tmp_path):
    def keep(name, zipped):
        seed("profile", f"{name}.pb").write_bytes(gzip.decompress(zipped.read_bytes()))

    stored, page = tmp_path / "stored.pb.gz", tmp_path / "page.html"
    for name, text in TEXTS.items():
        seed("profile", name).write_text(text)
        run(STACKWEAVE, "view", seed("profile", name), "-o", stored, "-o", page)
        keep(name, stored)
    shutil.copy(stored, seed("profile", "zipped"))
    seed("profile", "utf-16").write_text(TEXTS["ours"], encoding="utf-16")
    element = re.search(r'<script id="profile".*?</script>', page.read_text(), re.S)[0]
    seed("profile", "page").write_text(f"<!doctype html>\n{element}")

    run(STACKWEAVE, "diff", seed("profile", "ours"), seed("profile", "col"), "-o", stored)
    keep("comparison", stored)
    for name, *options in ("on-cpu",), ("off-cpu", "--off-cpu"):
        program = "sh", "-c", f"sleep 0.05; exec {ROOT}/build/workloads/shares-c 0.1"
        run(STACKWEAVE, "record", *options, "-o", stored, "--", *program)
        keep(name, stored)
    source = WORKLOADS / "outputs/self_profile.go"
    run(compile_go(matrix.System("go", "go"), tmp_path / "go", source, cgo=False), cwd=tmp_path)
    for name in "cpu", "block":
        keep(f"go-{name}", tmp_path / f"{name}.pprof")
