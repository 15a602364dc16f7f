"""HotSpot's frames, on programs whose stacks are known."""

import re
import shutil
from itertools import pairwise

import javas
import pytest
from harness import (
    OWN_PID_NAMESPACE,
    SHARES_SECONDS,
    TRUNCATED,
    WORKLOADS,
    children_of,
    record,
    recording,
    run,
    started,
    wait_until,
)
from javas import CLASSES, DEBIAN, expect_sound, record_java, version_of
from runtime_frames import expect_named, is_sound, java_frames

INTERPRETED, C1, C2 = 1, 2, 3
QUIET = "-XX:CompileCommand=quiet"
# Flags, and the tiers that must then show.
MODES = {
    "interpreter": (["-Xint"], {INTERPRETED}),
    "c1": (["-XX:+TieredCompilation", "-XX:TieredStopAtLevel=3", "-XX:-Inline"], {C1}),
    "c2": (["-XX:-TieredCompilation", "-XX:-Inline"], {C2}),
    "inlining": ([], {C2}),
    "adapters": (
        [QUIET, "-XX:-Inline", "-XX:CompileCommand=exclude,Calls.second"],
        {INTERPRETED, C2},
    ),
}
# Every path that Calls can take below its loop.
CALLS = [
    "Calls.round;Calls$Add.take;Calls.first;Calls.second;Calls.third;",
    "Calls.round;Calls$Copy.take;java.lang.System.arraycopy;",
    "Calls.round;Calls$Allocate.take;",
    "Calls.round;Calls$Cast.take;",
    "Calls.round;Calls$Throw.take;Calls$Throw.pass;Calls$Throw.fail;",
]
# A flag, and a function that only the collector's own threads run.
COLLECTORS = {
    "default": ([], "GC|G1|Scavenge|DefNew|Collect"),
    "parallel": (["-XX:+UseParallelGC"], "PSPromotionManager|PSScavenge"),
    "serial": (["-XX:+UseSerialGC"], "DefNewGeneration"),
    "z": (["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"], "[XZ](Mark|Relocate)"),
}

java = javas.fixture()
loom = javas.fixture_with_virtual_threads()


def line_of(file, comment):
    lines = (WORKLOADS / "java" / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


def frames_above(profile, caller, callee):
    """The distinct frames of `caller` that were calling `callee`."""
    pairs = (pair for sample in profile.samples for pair in pairwise(sample.frames))
    return {a for a, b in pairs if (a.name, b.name) == (f"{caller}_[j]", f"{callee}_[j]")}


def threads_running(profile, pattern):
    return profile.where(lambda stack: any(re.search(pattern, name) for name in stack.frames))


def check_shares(profile):
    expect_sound(profile)
    working = profile.under("Shares.run_[j]")
    weights = {"Shares.heavy": 60, "Shares.medium": 30, "Shares.light": 10}
    working.expect_shares({f"{name}_[j]": share for name, share in weights.items()})
    working.expect(lambda stack: stack.has("JavaMain", "Shares.main_[j]"))
    callers = [["Shares.main", "Shares.run", name, "Burn.spin"] for name in weights]
    profile.under("Burn.spin_[j]").expect(lambda stack: java_frames(stack) in callers, 100)


def test_shares_and_places(java, tmp_path):
    profile = record_java(java, tmp_path, "Shares", SHARES_SECONDS)
    check_shares(profile)
    assert profile.under("Shares.run_[j]").total > 0.88 * SHARES_SECONDS * 1000

    details = javas.details(tmp_path)
    heavy = frames_above(details, "Shares.heavy", "Burn.spin")
    line = line_of("Shares.java", "heavy calls")
    assert {(f.kind, f.file, f.line, f.first_line, f.signature) for f in heavy} == {
        ("java", "Shares.java", line, line, "(J)J")
    }
    run_lines = {frame.line for frame in frames_above(details, "Shares.run", "Shares.heavy")}
    assert run_lines == {line_of("Shares.java", "run calls heavy")}


def test_a_process_that_is_already_running_in_a_container(java, tmp_path):
    with started(*OWN_PID_NAMESPACE, *javas.command(java, "Shares", 600)) as container:
        (pid,) = wait_until(lambda: children_of(container.pid))
        javas.let_run(pid, 0.5)
        with recording(tmp_path, "-p", pid, frequency=999) as session:
            javas.let_run(pid, SHARES_SECONDS)
            check_shares(session.stop())


@pytest.mark.parametrize("mode", MODES)
def test_samples_between_methods(java, tmp_path, mode):
    flags, tiers = MODES[mode]
    profile = record_java(java, tmp_path, *flags, "Calls", 1)
    expect_sound(profile)
    # The JVM runs other Java code here only to load a class.
    rounds = profile.under("Calls.round_[j]").where(lambda s: "ClassLoader" not in str(s.frames))
    assert rounds.total > 700, profile

    def is_possible(stack):
        path = ";".join(java_frames(stack)) + ";"
        return any(f"Calls.main;Calls.run;{calls}".startswith(path) for calls in CALLS)

    rounds.expect(is_possible, 99.8)
    frames = {frame for sample in javas.details(tmp_path).samples for frame in sample.frames}
    ours = {frame for frame in frames if frame.name.startswith("Calls")}
    assert tiers <= {frame.tier for frame in ours}
    assert mode != "inlining" or any(frame.inlined for frame in ours)


def test_a_loop_that_is_replaced_on_the_stack(java, tmp_path):
    profile = record_java(java, tmp_path, "Replace", 0.5)
    expect_sound(profile)
    # The method is called just once, so any compiled frame of it took the interpreter's place.
    samples = javas.details(tmp_path).samples
    compiled = [
        [name for name in sample.names if name.endswith("_[j]")][:2]
        for sample in samples
        if any(f.name == "Replace.once_[j]" and f.tier == C2 for f in sample.frames)
    ]
    assert compiled and all(names == ["Replace.main_[j]", "Replace.once_[j]"] for names in compiled)


def test_a_deoptimised_frame_keeps_its_inlined_methods(java, tmp_path):
    flags = QUIET, "-XX:CompileCommand=dontinline,Deopt.apart", "-Xbatch"
    profile = record_java(java, tmp_path, *flags, "Deopt", 0.4)
    expect_sound(profile)
    calls = [f"Deopt.{name}" for name in ("main", "outer", "inner", "apart", "afterwards")]
    profile.under("Burn.spin_[j]").expect(lambda stack: java_frames(stack)[:-1] == calls, 100)
    inner = frames_above(javas.details(tmp_path), "Deopt.inner", "Deopt.apart")
    assert {frame.line for frame in inner} == {line_of("Deopt.java", "inner calls")}
    assert any(frame.inlined and frame.tier == C2 for frame in inner)


def test_native_calls_in_both_directions(java, tmp_path):
    profile = record_java(java, tmp_path, "Jni", 1, CLASSES / "libjni.so")
    profile.expect_whole()
    down = "Jni.main_[j]", "Jni.run_[j]", "Jni.down_[j]", "Java_Jni_down"
    bottom = profile.under("Java_Jni_bottom")
    assert bottom.total > 50, profile
    bottom.expect(lambda s: s.has_run(*down) and s.has("Java_Jni_down", "Jni.up_[j]"))
    bottom.expect(lambda s: s.has_run("Jni.up_[j]", "Jni.bottom_[j]", "Java_Jni_bottom"))

    opaque = profile.under("[generated code]", "native_spin")
    assert opaque.total > 50, profile
    calls = "Jni.main_[j]", "Jni.run_[j]", "Jni.opaque_[j]", "[native frames missed]"
    opaque.expect(lambda stack: stack.has_run(*calls), 95)


def test_foreign_calls_in_both_directions(java, tmp_path):
    if version_of(java) < 22:
        pytest.skip("the foreign function API came with Java 22")
    run(*java.command("javac"), "-d", tmp_path, WORKLOADS / "java/foreign/Sort.java")
    profile = record_java(java, tmp_path, "-cp", tmp_path, "Sort")
    expect_sound(profile)
    called_back = profile.where(lambda s: re.search(r"nep_invoker_blob.*_\[j\]", str(s.frames)))
    assert called_back.total > 50, profile
    called_back.expect(lambda stack: stack.has("Sort.main_[j]", "qsort_r", "upcall_stub"))


def test_no_name_outlives_its_class(java, tmp_path):
    profile = record_java(java, tmp_path, "-XX:+UseSerialGC", "-Xmx16m", "Unload", 1.5)
    profile.expect_whole()
    for letter in "ABC":
        known = {
            f"Unload$Class{letter}.run",
            f"Unload$Class{letter}.methodA",
            "Unload$ClassA.run",
            f"Unload$ClassA.method{letter}",
            "[unknown]",
        }
        below = profile.under(f"Unload.via{letter}_[j]")
        below.expect(lambda stack, known=known: set(java_frames(stack)[3:5]) <= known, 100)
        assert below.share(f"Unload$Class{letter}.run_[j]") > 0
        assert below.share(f"Unload$ClassA.method{letter}_[j]") > 0


def test_generated_classes_have_lasting_names(java, tmp_path):
    if version_of(java) < 8:
        pytest.skip("Java 7 has no lambdas")
    profile = record_java(java, tmp_path, "modern.Lambdas", 300)
    expect_sound(profile)
    busy = profile.under("modern.Lambdas.größe𠮷_[j]")
    busy.expect(lambda stack: stack.has("modern.Lambdas$$Lambda.invoke_[j]"), 100)
    busy.expect(lambda stack: java_frames(stack)[1].endswith(".$Proxy.run"), 100)
    busy.expect(lambda stack: not re.search(r"\d\d|\d\.", ";".join(java_frames(stack)[:3])), 100)
    profile.expect(lambda stack: not re.search(r"0x|\d{6}", ";".join(java_frames(stack))), 100)
    frames = javas.details(tmp_path).frames("modern.Lambdas.größe𠮷_[j]")
    assert {(frame.file, frame.module) for frame in frames} == {("modern/Lambdas.java", "modern")}


@pytest.mark.parametrize("collector", COLLECTORS)
def test_collectors(java, tmp_path, collector):
    if collector == "z" and version_of(java) < 11:
        pytest.skip("ZGC came with Java 11")
    flags, function = COLLECTORS[collector]
    profile = record_java(java, tmp_path, *flags, "-Xmx128m", "Garbage", 0.4)
    expect_sound(profile)
    filling = profile.under("Garbage.chain_[j]")
    filling.expect(lambda s: java_frames(s) == ["Garbage.main", "Garbage.fill", "Garbage.chain"])
    own_threads = profile.where(lambda stack: not stack.has("JavaMain"))
    threads_running(own_threads, function).expect(is_sound)
    threads_running(own_threads, "CompileBroker::").expect(lambda s: not java_frames(s), 100)


@pytest.mark.parametrize("flags", ["-Xint", "-XX:+UseG1GC", "-XX:+UseSerialGC", "-XX:+UseZGC"])
def test_virtual_threads(loom, tmp_path, flags):
    rounds = 30 if flags == "-Xint" else 600
    profile = record_java(loom, tmp_path, "--enable-preview", flags, "-Xmx128m", "Virtual", rounds)
    profile.expect_whole()
    expect_named(profile, java_frames)
    calls = ["Virtual.run", *["Virtual.descend"] * 150, "Virtual.bottom", "Burn.spin"]
    carrier = "java.util.concurrent.ForkJoinWorkerThread.run_[j]"
    busy = profile.under("Burn.spin_[j]")
    busy.expect(lambda stack: stack.has(carrier, "java.lang.VirtualThread.runContinuation_[j]"))
    busy.expect(is_sound, 98)
    busy.where(is_sound).expect(lambda stack: java_frames(stack)[-len(calls) :] == calls, 100)


def test_too_deep_is_marked(tmp_path):
    profile = record_java(DEBIAN, tmp_path, "-Xint", "Replace", 0.3, 3000).under("Replace.once_[j]")
    profile.expect(lambda stack: stack.frames[0] == TRUNCATED, 100)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (
            b"\0_scopes_pcs_offset\0",
            b"\0_scopes_pcs_future\0",
            "does not describe nmethod::_scopes",
        ),
        (b"\0gHotSpotVMStructs\0", b"\0gHotSpotVMStructz\0", "is not HotSpot"),
    ],
    ids=["changed", "foreign"],
)
def test_an_unreadable_version_gets_native_stacks_and_one_line(tmp_path, old, new, reason):
    library = (DEBIAN.prefix / "lib/server/libjvm.so").read_bytes()
    assert old in library
    (tmp_path / "libjvm.so").write_bytes(library.replace(old, new))
    shutil.copy(DEBIAN.prefix / "lib/server/classes.jsa", tmp_path)
    script = 'mount -n --bind "$0" "$1" && shift && "$@" && "$@"'
    swapped = "unshare", "--mount", "sh", "-c", script, tmp_path, DEBIAN.prefix / "lib/server"
    profile = record(tmp_path, "--", *swapped, *javas.command(DEBIAN, "Garbage", 1.5)).of("java")
    profile.expect(lambda stack: not java_frames(stack), 100)
    threads_running(profile, "CompileBroker::|G1ParScan").expect_whole()
    (line,) = [line for line in profile.log.splitlines() if "only native frames" in line]
    assert reason in line
