"""Builds the native workloads as a release would be built: optimised, with no frame pointers."""

from harness import WORKLOADS, record, run

SHARES = {"heavy": 60, "medium": 30, "light": 10}
BUILD_ID = "-Wl,--build-id"
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def compile_c(output, source, *flags, compiler="gcc"):
    source = WORKLOADS / "native" / source
    run(compiler, "-O2", "-fomit-frame-pointer", "-pthread", BUILD_ID, *flags, "-o", output, source)
    return output


def compile_tasks(folder):
    """One program under three names. Each has its own function at the same address."""
    flags = "-fno-optimize-sibling-calls", "-static"
    for name in ("one", "two", "bystander"):
        compile_c(folder / name, "../sampling/tasks.c", *flags, f"-DSPIN=spin_{name}")
    return folder


def sample(folder, program, *arguments, seconds=0.5):
    return record(folder, "--", program, seconds, *arguments, frequency=999)


def expect_run(profile, *names, at_least=97):
    """Stacks are whole and, but for start-up and exit, have these frames in a row."""
    assert profile.total >= 100, profile
    profile.expect_whole()
    profile.expect(lambda stack: stack.whole and stack.has_run(*names), at_least)


def expect_new_threads(profile):
    """A thread that has yet to leave the kernel has one frame. Its maker keeps its callers."""
    profile.expect_whole()
    new = profile.under("ret_from_fork_[k]")
    new.expect(lambda stack: stack.whole and stack.frames[1].endswith("_[k]"), 100)
    makers = profile.under("kernel_clone_[k]")
    makers.expect(lambda stack: stack.whole and not stack.frames[1].endswith("_[k]"), 100)
