"""Where the names of native frames come from."""

import re
import shutil
from pathlib import Path

import pprof
import pytest
from harness import STACKWEAVE, WORKLOADS, record, run, started, wait_until
from native_programs import compile_c, expect_run, sample

SOURCE = WORKLOADS / "native/inlined.c"
WITH_DWARF = ("main", "outer", "middle", "spin")
LAY_OVER_USR_LIB = (
    'mount -nt overlay overlay -o "lowerdir=$0/usr/lib:/usr/lib" /usr/lib && exec "$@"'
)


def build_id(program):
    return re.search("Build ID: (.*)", run("readelf", "-n", program).stdout)[1]


def address_of(program, name):
    return int(re.search(rf"(\w+) [tT] {name}$", run("nm", program).stdout, re.MULTILINE)[1], 16)


def line_of(text):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)


def split_debug_file(program, debug_file, link=False):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] * link), program)


def by_build_id(root, program):
    digits = build_id(program)
    return root / f"usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"


def stored(folder, program):
    output = folder / "profile.pb.gz"
    run(STACKWEAVE, "record", "-f", 999, "-o", output, "--", program, 0.3)
    return pprof.read(output)


@pytest.fixture
def program(tmp_path):
    return compile_c(tmp_path / "program", SOURCE, "-g")


@pytest.mark.parametrize(
    "build",
    [("gcc", "-gdwarf-5"), ("gcc", "-gdwarf-4", "-gz", "-flto"), ("clang-22",)],
    ids=" ".join,
)
def test_files_lines_and_inlined_frames(build, tmp_path):
    program = compile_c(tmp_path / "program", SOURCE, "-g", *build[1:], compiler=build[0])
    samples = [s for s in stored(tmp_path, program).samples if s.names[-1] == "spin"]
    assert samples
    for *_, main, outer, middle, spin in (s.frames for s in samples):
        assert [(f.name, f.file, f.line, f.inlined) for f in (main, outer, middle)] == [
            ("main", str(SOURCE), line_of("call to outer"), False),
            ("outer", str(SOURCE), line_of("call to middle"), False),
            ("middle", str(SOURCE), line_of("call to spin"), True),
        ]
        assert outer.first_line == line_of("void outer(")
        assert Path(spin.file).name == "burn.h"
        assert spin.inlined
        assert (outer.module, outer.build_id) == (str(program), build_id(program))
        assert run("addr2line", "-ife", program, hex(spin.address)).stdout.split()[0] == "spin"


def test_a_mangled_symbol_is_the_signature(tmp_path):
    program = compile_c(tmp_path / "program", "shares.cpp", compiler="g++")
    signatures = {frame.signature for frame in stored(tmp_path, program).frames("shop::run")}
    assert signatures == {"_ZN4shop3runEdRNS_3JobES1_"}


def test_stripped_code_is_named_by_its_functions_start(program, tmp_path):
    name = f"[program+{address_of(program, 'outer'):#x}]"
    run("strip", program)
    profile = stored(tmp_path, program)
    weight = sum(s.weight for s in profile.samples if name in s.names)
    assert weight > 0.95 * profile.weight
    assert all("stripped" in frame.note for frame in profile.frames(name))


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_dynamic_symbols_with_no_section_headers(hash_style, tmp_path):
    program = compile_c(tmp_path / "program", SOURCE, "-rdynamic", f"-Wl,--hash-style={hash_style}")
    outer = f"[program+{address_of(program, 'outer'):#x}]"
    run("llvm-objcopy-22", "--strip-sections", program)
    expect_run(sample(tmp_path, program), "main", outer)


def test_mini_debug_info(program, tmp_path):
    mini = tmp_path / "mini"
    run("objcopy", "--only-keep-debug", program, mini)
    run("objcopy", "--strip-debug", mini)
    run("xz", mini)
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}.xz", program)
    expect_run(sample(tmp_path, program), "main", "outer")


@pytest.mark.parametrize(
    ("place", "id_kind"), [("program.debug", "sha1"), (".debug/other", "none")]
)
def test_a_debug_link(place, id_kind, tmp_path):
    program = compile_c(tmp_path / "program", SOURCE, "-g", f"-Wl,--build-id={id_kind}")
    split_debug_file(program, tmp_path / place, link=True)
    expect_run(sample(tmp_path, program), *WITH_DWARF, at_least=95)


@pytest.mark.parametrize("id_kind", ["sha1", "none"])
def test_the_debug_file_of_another_build_is_ignored(id_kind, tmp_path):
    flags = ("-g", f"-Wl,--build-id={id_kind}")
    program = compile_c(tmp_path / "program", SOURCE, *flags)
    outer = f"[program+{address_of(program, 'outer'):#x}]"
    split_debug_file(program, tmp_path / "program.debug", link=True)
    compile_c(tmp_path / "program.debug", SOURCE, *flags, "-Douter=impostor")
    expect_run(sample(tmp_path, program), outer)


@pytest.mark.parametrize("root", ["target", "host"])
def test_a_debug_file_by_build_id(root, tmp_path):
    target = tmp_path / "target"
    target.mkdir()
    program = compile_c(target / "program", SOURCE, "-g", "-static")
    split_debug_file(program, by_build_id(tmp_path / root, program))
    prefix = ("unshare", "--mount", "sh", "-c", LAY_OVER_USR_LIB, tmp_path / root)
    command = ("chroot", target, "/program", 0.5)
    profile = record(tmp_path, "--", *command, frequency=999, prefix=prefix * (root == "host"))
    expect_run(profile.of("program"), *WITH_DWARF, at_least=95)


def test_debug_data_that_dwz_moved_to_a_shared_file(program, tmp_path):
    twin = shutil.copy(program, tmp_path / "twin")
    run("dwz", "-m", tmp_path / "shared.debug", program, twin)
    expect_run(sample(tmp_path, program), *WITH_DWARF, at_least=95)
    (tmp_path / "shared.debug").unlink()
    expect_run(sample(tmp_path, program), "main", "outer")


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_binary_that_is_gone_keeps_its_names(fate, program, tmp_path):
    impostor = compile_c(tmp_path / "impostor", SOURCE, "-g", "-Douter=impostor")
    with started(program, 60) as process:
        wait_until(lambda: Path(f"/proc/{process.pid}/exe").resolve() == program)
        if fate == "deleted":
            program.unlink()
        else:
            impostor.replace(program)
        profile = record(tmp_path, "-p", process.pid, "-d", 1, frequency=999)
    expect_run(profile, *WITH_DWARF, at_least=95)
