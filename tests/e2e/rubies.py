"""The builds of Ruby that are tested, and what holds for every profile of one."""

import functools

import matrix
from harness import WORKLOADS, record, run
from runtime_frames import expect_named, is_sound, ruby_frames

FOLDER = WORKLOADS / "ruby"
SUFFIX = "_[rb]"
DEBIAN11 = matrix.Debian("debian11", "ruby2.7", 11, "ruby2.7")
DEBIAN12 = matrix.System("debian12", "/usr/bin/ruby")
DEBIAN13 = matrix.Debian("debian13", "ruby3.3", 13, "ruby3.3")


def conda(version):
    return matrix.Conda(version, "ruby", f"ruby={version}")


def fixture():
    others = [*map(conda, ("2.4", "2.5", "2.6", "2.7", "3.1", "3.2", "3.3", "3.4"))]
    others += [DEBIAN11, DEBIAN13, *matrix.own_builds("RUBY_BUILDS")]
    return matrix.fixture(default=DEBIAN12, oldest=conda("2.3"), newest=conda("4.0"), others=others)


def ask(ruby, expression, *flags):
    return run(*ruby.command(), "--disable-gems", *flags, "-e", f"print {expression}").stdout


@functools.cache
def version_of(ruby):
    return tuple(int(word) for word in ask(ruby, "RUBY_VERSION").split(".")[:2])


@functools.cache
def modes_of(ruby):
    """The flags for the interpreter, and for each JIT that this build has."""
    jits = ask(ruby, "RubyVM.constants.join(' ')").lower().split()
    return [(), *((f"--{jit}",) for jit in ("yjit", "zjit") if jit in jits)]


def record_script(ruby, folder, *arguments, **options):
    output = "-o", folder / "profile.pb.gz"
    return record(folder, *output, "--", *ruby.command(), *arguments, frequency=999, **options)


def under(profile, *names):
    return profile.under(*(name + SUFFIX for name in names))


def expect_sound(profile):
    """A sample from before the layout was known has no Ruby frames, and says so."""
    profile.expect_whole()
    profile.where(ruby_frames).expect(is_sound)
    expect_named(profile, ruby_frames)
