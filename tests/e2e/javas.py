"""The builds of Java that are tested, and what must hold of any profile of one."""

import contextlib
import functools
import re
import zipfile

import matrix
import pprof
from harness import ROOT, WORKLOADS, cpu_seconds, fetch, free_port, record, run, started, wait_until
from matrix.installs import maven_jar
from runtime_frames import expect_named, is_sound, java_frames, percent_unnamed

CLASSES = ROOT / "build/workloads/java"
DEBIAN = matrix.System("debian12", "/usr/lib/jvm/java-17-openjdk-amd64/bin/java")
DEBIAN13 = matrix.Debian(
    "debian13", "/usr/lib/jvm/java-21-openjdk-amd64/bin/java", 13, "openjdk-21-jre-headless"
)
# These two run on every version.
LIBRARY = "org.apache.commons:commons-math3:3.6.1:jar:sources"
TOMCAT = (
    "org.apache.tomcat.embed:tomcat-embed-core:8.5.100",
    "org.apache.tomcat:tomcat-annotations-api:8.5.100",
)


@functools.cache
def conda(version):
    return matrix.Conda(str(version), "java", f"openjdk={version}")


def fixture():
    others = [conda(version) for version in (8, 9, 10, 11, 17, 20, 21, 22, 23, 24)]
    others += matrix.own_builds("JAVA_BUILDS")
    return matrix.fixture(default=DEBIAN, oldest=conda(7), newest=conda(25), others=others)


def fixture_with_virtual_threads():
    others = [conda(version) for version in (21, 22, 23, 24)]
    return matrix.fixture(default=DEBIAN13, oldest=conda(20), newest=conda(25), others=others)


@functools.cache
def version_of(java):
    return int(re.search(r'version "(?:1\.)?(\d+)', run(*java.command(), "-version").stderr)[1])


def command(java, *arguments):
    return *java.command(), "-cp", CLASSES, *arguments


def record_java(java, folder, *arguments):
    output = "-o", folder / "profile.pb.gz"
    return record(folder, *output, "--", *command(java, *arguments), frequency=999)


def details(folder):
    """The last recording, with the lines and tiers that folded stacks lack."""
    return pprof.read(folder / "profile.pb.gz")


def expect_sound(profile):
    sound, unnamed = profile.percent(is_sound), percent_unnamed(profile, java_frames)
    print(f"{profile.total} samples, {sound:.2f}% whole; {unnamed:.3f}% of frames unnamed")
    profile.expect(is_sound)
    expect_named(profile, java_frames)


def javac(java, folder, *flags):
    """A command that compiles Commons Math, 200,000 lines."""
    with zipfile.ZipFile(maven_jar(LIBRARY)) as jar:
        names = [name for name in jar.namelist() if name.endswith(".java")]
        jar.extractall(folder / "source", names)
    (folder / "files").write_text("".join(f"{folder}/source/{name}\n" for name in names))
    (folder / "classes").mkdir(exist_ok=True)
    options = "-nowarn", "-encoding", "UTF-8", "-d", folder / "classes", f"@{folder}/files"
    return *java.command("javac"), *(f"-J{flag}" for flag in flags), *options


def page_at(url):
    with contextlib.suppress(OSError):
        return fetch(url)
    return None


def tomcat_class_path(folder):
    return ":".join(str(entry) for entry in (folder, *map(maven_jar, TOMCAT)))


@contextlib.contextmanager
def tomcat_under_load(java, folder, *flags, prefix=()):
    """Yields the process of a Tomcat that is kept busy on loopback."""
    path = tomcat_class_path(folder)
    source = WORKLOADS / "java/tomcat/Shop.java"
    run(*DEBIAN.command("javac"), "--release", 7, "-cp", path, "-d", folder, source)
    port = free_port()
    url = f"http://127.0.0.1:{port}/orders?count=40"
    with started(*prefix, *java.command(), *flags, "-cp", path, "Shop", port, folder) as server:
        assert "<td>Item 39</td>" in wait_until(lambda: page_at(url), 120)
        with started("wrk", "-t1", "-c4", "-d1h", "--timeout=60s", url):
            yield server


def let_run(pid, seconds):
    """Waits for this much more of its CPU time."""
    enough = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) > enough, 600)
