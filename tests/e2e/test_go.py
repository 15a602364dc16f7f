"""Go: stripped, position-independent, with cgo, and across the runtime's changes of stack."""

import os

import matrix
import pprof
import pytest
from harness import SHARES_SECONDS, STACKWEAVE, WORKLOADS, record, run
from native_programs import SHARES, expect_new_threads, expect_run, sample

SYSTEM = matrix.System("system", "go")
go = matrix.fixture(
    default=SYSTEM,
    oldest=matrix.Conda("1.16", "go", "go-nocgo=1.16"),
    newest=SYSTEM,
    others=[matrix.Conda(f"1.{minor}", "go", f"go-nocgo=1.{minor}") for minor in range(17, 27)],
)

SOURCE = WORKLOADS / "go/shares.go"
FROM_MAIN = ("runtime.goexit", "runtime.main", "main.main")


def compile_go(go, output, *arguments, cgo, cwd=None):
    settings = {
        "CGO_ENABLED": str(int(cgo)),
        "CC": "gcc",
        "GO111MODULE": "off",
        "GOTOOLCHAIN": "local",
    }
    settings["GOCACHE"] = str(STACKWEAVE.parent / "cache/go")
    settings |= {"GOENV": "off", "GOFLAGS": ""}
    run(*go.command(), "build", "-o", output, *arguments, env=os.environ | settings, cwd=cwd)
    return output


@pytest.fixture(scope="module")
def switches(go, tmp_path_factory):
    """Go's names come from its own table either way; C's need the symbols."""
    program = tmp_path_factory.mktemp("go") / "switches"
    return compile_go(go, program, "-ldflags=-w", cgo=True, cwd=WORKLOADS / "go/switches")


@pytest.mark.parametrize(
    "flags",
    [
        ("-ldflags=-s -w",),
        ("-buildmode=pie", "-ldflags=-s -w"),
        ("-buildmode=pie", "-ldflags=-s -w -linkmode=external"),
    ],
    ids=["stripped", "pie", "external"],
)
def test_shares(flags, go, tmp_path):
    program = compile_go(go, tmp_path / "shares", *flags, SOURCE, cgo="-buildmode=pie" in flags)
    profile = sample(tmp_path, program, seconds=SHARES_SECONDS)
    expect_run(profile, *FROM_MAIN, "main.run", at_least=90)
    profile.under("main.run").expect_shares({f"main.{k}": share for k, share in SHARES.items()})


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_lines_and_inlined_frames_with_no_section_headers(mode, go, tmp_path):
    program = compile_go(go, tmp_path / "shares", f"-buildmode={mode}", SOURCE, cgo=mode == "pie")
    run("llvm-objcopy-22", "--strip-sections", program)
    run(STACKWEAVE, "record", "-f", 999, "-o", tmp_path / "go.pb.gz", "--", program, 0.3)
    samples = pprof.read(tmp_path / "go.pb.gz").samples
    stacks = [s.frames for s in samples if s.names[-2:] == ["main.heavy", "main.spin"]]
    lines = SOURCE.read_text().splitlines()
    assert stacks
    for *_, caller, heavy, spin in stacks:
        assert {caller.file, heavy.file, spin.file} == {str(SOURCE)}
        assert lines[caller.line - 1].strip() == "heavy()"
        assert lines[heavy.line - 1].strip() == "spin(6 * steps)"
        assert lines[caller.first_line - 1].startswith("func run(")
        assert (heavy.inlined, spin.inlined) == (False, True)


def test_the_start_of_a_thread(go, tmp_path):
    program = compile_go(go, tmp_path / "threads", WORKLOADS / "go/threads.go", cgo=False)
    expect_new_threads(sample(tmp_path, program, seconds=1))


def test_go_calls_c(switches, tmp_path):
    profile = sample(tmp_path, switches, "callsC", seconds=3)
    profile.expect_whole()
    in_c = profile.under("c_inner")
    expect_run(in_c, "main._Cfunc_c_outer", "runtime.cgocall", "runtime.asmcgocall", "c_outer")
    in_c.expect(lambda stack: stack.has(*FROM_MAIN, "main.callsC"))


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
def test_a_copy_reaches_the_goroutine_that_called_c(switches, sampler, tmp_path):
    profile = record(tmp_path, "--sampler", sampler, "--", switches, 0.5, "callsC").under("c_inner")
    profile.expect(lambda stack: stack.has(*FROM_MAIN, "main.callsC"), at_least=90)


def test_every_instruction_of_a_call_to_c(switches, tmp_path):
    profile = sample(tmp_path, switches, "callsCOften", seconds=1.5)
    profile.expect_whole()
    calls = profile.under("runtime.cgocall")
    expect_run(calls, "main._Cfunc_c_nothing", "runtime.cgocall")
    calls.expect(lambda stack: stack.has(*FROM_MAIN, "main.callsCOften"), 98)


def test_c_calls_back_and_the_stack_moves(switches, tmp_path):
    """The first few samples are walked from a copy, which lacks one of the two stacks."""
    profile = sample(tmp_path, switches, "isCalledBack", seconds=6)
    profile.expect_whole()
    chain = ("main.isCalledBack", "runtime.cgocall", "c_calls_back", "runtime.cgocallback")
    called = profile.under("main.goCallback", "main.leaf")
    called.expect(lambda stack: stack.has(*FROM_MAIN, *chain, "main.goCallback"))


def test_a_thread_of_c_calls_go(switches, tmp_path):
    profile = sample(tmp_path, switches, "foreignThread", seconds=1.5)
    profile.expect_whole()
    called = profile.under("main.leaf")
    called.expect(lambda stack: stack.has("c_thread", "c_calls_back", "main.goCallback"))


def test_the_vdso(switches, tmp_path):
    profile = sample(tmp_path, switches, "readsClock", seconds=1.5)
    profile.expect_whole()
    expect_run(profile.under("time.Now"), *FROM_MAIN, "main.readsClock", "time.Now")
    assert profile.share("time.Now") > 80, profile


def test_the_system_stack(switches, tmp_path):
    profile = sample(tmp_path, switches, "usesSystemStack", seconds=2)
    profile.expect_whole()
    working = profile.under("runtime.readmemstats_m")
    expect_run(
        working, "main.usesSystemStack", "runtime.ReadMemStats", "runtime.systemstack", at_least=90
    )


def test_the_collector_the_scheduler_and_signals(switches, tmp_path):
    profile = sample(tmp_path, switches, "churns", seconds=2)
    profile.expect_whole()
    assert profile.share("main.leaf") > 20, profile
