"""Whole stacks through native code."""

import re

import pytest
from harness import SHARES_SECONDS, WORKLOADS, record, run
from native_programs import NO_TABLES, SHARES, compile_c, expect_new_threads, expect_run, sample

BUILDS = {
    "gcc": ("gcc",),
    "clang": ("clang-22",),
    "static": ("gcc", "-static"),
    "no-pie": ("gcc", "-no-pie", "-fcf-protection", "-Wl,-z,ibtplt,-z,now"),
    "debug-frame": ("gcc", "-g", "-gz", *NO_TABLES),
    "no-tables": ("gcc", *NO_TABLES),
    "frame-pointers": ("gcc", "-fno-omit-frame-pointer", *NO_TABLES),
    "musl": ("musl-gcc",),
    "musl-static": ("musl-gcc", "-static", *NO_TABLES),
}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    def get(source, name="gcc"):
        program = folder / f"{source.split('.')[0]}-{name}"
        compiler, *flags = BUILDS[name]
        if not program.exists():
            compile_c(program, source, *flags, compiler=compiler)
        return program

    folder = tmp_path_factory.mktemp("native")
    return get


@pytest.mark.parametrize("name", BUILDS)
def test_c_shares(name, build, tmp_path):
    profile = sample(tmp_path, build("shares.c", name), seconds=SHARES_SECONDS)
    expect_run(profile, "main", "run")
    profile.expect(lambda stack: stack.frames[0] == "_start", 98)
    profile.expect_shares(SHARES)


@pytest.mark.parametrize("compiler", ["g++", "clang++-22"])
def test_cpp_shares(compiler, tmp_path):
    program = compile_c(tmp_path / "shares", "shares.cpp", "-std=c++23", compiler=compiler)
    profile = sample(tmp_path, program, seconds=SHARES_SECONDS)
    expect_run(profile, "main", "shop::run")
    profile.expect_shares({"shop::Cart<6>::work": 60, "shop::Cart<3>::work": 30, "shop::light": 10})


@pytest.mark.parametrize("flags", [("-g",), ("-Cpanic=abort",)])
def test_rust_shares(flags, tmp_path):
    program = tmp_path / "shares"
    run(
        "rustc",
        "--edition=2024",
        "-O",
        "-Cforce-frame-pointers=no",
        *flags,
        "-o",
        program,
        WORKLOADS / "rust/shares.rs",
    )
    profile = sample(tmp_path, program, seconds=SHARES_SECONDS)
    expect_run(profile, "shares::main", "shares::run")
    profile.expect_shares({"<shares::Cart>::heavy": 60, "shares::medium": 30, "shares::light": 10})
    if "-g" in flags:
        assert profile.share("shares::run", "shares::spin") > 95, profile


@pytest.mark.parametrize("name", ["gcc", "musl-static"])
@pytest.mark.parametrize(
    "frames",
    [("large", "large_inner"), ("variable",), ("endless",)],
    ids=lambda frames: frames[0],
)
def test_awkward_frames(frames, name, build, tmp_path):
    profile = sample(tmp_path, build("frames.c", name), frames[0])
    expect_run(profile, "main", *frames, "leaf")


def test_a_realigned_frame(build, tmp_path):
    expect_run(sample(tmp_path, build("frames.c"), "realigned"), "main", "realigned", "leaf")


def test_a_frame_larger_than_any_stack_copy(build, tmp_path):
    """Only the samples from before the kernel has the rules are cut short, and they say so."""
    profile = sample(tmp_path, build("frames.c"), "huge", seconds=2)
    profile.expect(lambda stack: stack.whole and stack.has_run("main", "huge", "leaf"), 90)
    profile.under("leaf").expect(lambda stack: stack.has("main") or not stack.whole, 100)


@pytest.mark.parametrize("name", ["gcc", "static", "musl", "musl-static"])
def test_threads(name, build, tmp_path):
    expect_run(sample(tmp_path, build("frames.c", name), "thread"), "in_thread", "leaf")


@pytest.mark.parametrize("name", ["gcc", "static", "musl", "musl-static"])
def test_the_start_of_a_thread(name, build, tmp_path):
    expect_new_threads(sample(tmp_path, build("frames.c", name), "thread_storm", seconds=1))


@pytest.mark.parametrize("name", ["gcc", "musl"])
def test_a_callback_from_the_c_library(name, build, tmp_path):
    profile = sample(tmp_path, build("frames.c", name), "callback")
    expect_run(profile, "main", "callback")
    profile.expect(lambda stack: stack.has("callback", "compare", "leaf"), 97)


@pytest.mark.parametrize("name", ["gcc", "musl"])
@pytest.mark.parametrize(("kind", "seconds"), [("in_signal", 0.5), ("on_signal_stack", 4)])
def test_signal_frames(kind, seconds, name, build, tmp_path):
    """The first few samples are walked from a copy, which holds only the handler's stack."""
    profile = sample(tmp_path, build("frames.c", name), kind, seconds=seconds)
    expect_run(profile, "__restore_rt", "handler", "leaf")
    expect_run(profile, "main", kind, "interrupted")


@pytest.mark.parametrize("name", ["gcc", "musl"])
def test_the_return_from_a_signal(name, build, tmp_path):
    profile = sample(tmp_path, build("frames.c", name), "signal_storm", seconds=2)
    expect_run(profile, "main", "signal_storm")
    returning = profile.where(lambda s: any("rt_sigreturn" in frame for frame in s.frames))
    assert returning.share("main", "signal_storm", "__restore_rt") > 20, returning


@pytest.mark.parametrize("name", ["gcc", "musl"])
def test_the_vdso(name, build, tmp_path):
    profile = sample(tmp_path, build("frames.c", name), "clock_calls")
    expect_run(profile, "main", "clock_calls")
    assert profile.percent(lambda stack: any("vdso" in f for f in stack.frames)) > 50, profile


@pytest.mark.parametrize("name", ["gcc", "no-pie"])
def test_plt_stubs(name, build, tmp_path):
    profile = sample(tmp_path, build("frames.c", name), "stub_calls", seconds=1)
    expect_run(profile, "main", "stub_calls")
    stubs = profile.where(lambda stack: "getauxval@plt" in stack.frames)
    stubs.expect(lambda stack: stack.whole and stack.has_run("stub_calls", "getauxval@plt"), 100)


def test_kernel_frames_follow_the_call_that_entered(build, tmp_path):
    profile = sample(tmp_path, build("frames.c"), "system_calls")
    expect_run(profile, "main", "system_calls")
    profile.expect(lambda stack: stack.has("system_calls", "syscall", "do_syscall_64_[k]"), 90)
    profile.expect(lambda stack: "[unknown]_[k]" not in stack.frames)


def test_hand_written_frames(build, tmp_path):
    chain = ("only_frame_pointer", "saves_sp", "based_on_bx", "no_tables", "no_size")
    expect_run(sample(tmp_path, build("assembly.c")), "main", *chain, "leaf")


@pytest.mark.alone
def test_a_library_that_takes_the_place_of_another(build, tmp_path):
    libraries = [
        compile_c(
            tmp_path / f"lib{name}.so",
            "plugin.c",
            "-shared",
            "-fPIC",
            f"-DINNER={name}",
            f"-DFRAME_BYTES={size}",
        )
        for name, size in (("first", 200), ("second", 900))
    ]
    profile = sample(tmp_path, build("loader.c"), *libraries, libraries[0], seconds=1.5)
    assert len(set(re.findall("enter at (.*)", profile.log))) == 1, profile.log
    expect_run(profile, "main", "use_library", "enter")
    profile.expect_shares({"first": 66.7, "second": 33.3})


def test_processes_that_live_100_ms(build, tmp_path):
    """Each is a new file, so nothing that was learned from one serves the next."""
    programs = [tmp_path / f"brief{number}" for number in range(6)]
    for program in programs:
        run("cp", build("shares.c"), program)
    script = 'for program; do "$program" 0.1; done'
    profile = record(tmp_path, "--", "sh", "-c", script, "sh", *programs, frequency=999)
    brief = profile.where(lambda stack: stack.process.startswith("brief"))
    assert {stack.process for stack in brief.stacks} == {program.name for program in programs}
    expect_run(brief, "main", "run", at_least=95)
