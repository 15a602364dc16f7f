"""The builds of CPython that are tested, and C code that is compiled against each."""

import functools

import matrix
from harness import ROOT, WORKLOADS, run

FOLDER = WORKLOADS / "python"
BUILT = ROOT / "build/workloads/python"

DEBIAN = matrix.System("debian12", "/usr/bin/python3")


class Embedded(matrix.System):
    """A program of ours around the shared libpython of another build."""

    def __init__(self, name, base):
        super().__init__(name, None)
        self.base = base

    @property
    def prefix(self):
        return self.base.prefix

    @functools.cached_property
    def path(self):
        path = folder_of(self) / "embedder"
        library = ask(self.base, "get_config_var('LIBDIR') + '/libpython' + get_python_version()")
        libraries = f"-Wl,-rpath,{self.prefix}/lib"
        run("gcc", "-O2", "-o", path, FOLDER / "embedder.c", f"{library}.so", libraries)
        return path

    def command(self, program=None):
        return ["env", f"PYTHONHOME={self.prefix}", self.path]


def folder_of(python):
    folder = BUILT / python.name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@functools.cache
def ask(python, expression):
    """Prints an expression, in which sysconfig's functions are known."""
    return run(*python.command(), "-c", f"from sysconfig import *; print({expression})").stdout[:-1]


def version_of(python):
    return tuple(int(part) for part in ask(python, "get_python_version()").split("."))


def include_options(python):
    name = ask(python, "get_path('include')").rsplit("/", 1)[1]
    return "-isystem", python.prefix / "include" / name, "-idirafter", python.prefix / "include"


@functools.cache
def command(python):
    """Runs a script that may import the workloads' C module."""
    folder = folder_of(python)
    options = "-O2", "-shared", "-fPIC", "-nostdlib", *include_options(python)
    run("gcc", *options, "-o", folder / "extension.so", FOLDER / "extension.c")
    return "env", f"PYTHONPATH={folder}", *python.command(), "-B"


def conda(version, *more, suffix=""):
    return matrix.Conda(version + suffix, "python", f"python={version}", *more)


def debian(release, version):
    name = f"python{version}"
    return matrix.Debian(f"debian{release}-{version}", name, release, name, f"lib{name}-dev")


SHARED = Embedded("debian12-libpython", DEBIAN)
OLDEST, NEWEST = conda("2.7"), conda("3.15")
OTHERS = [
    *(conda(f"3.{minor}") for minor in range(5, 15)),
    *(conda(version, "python-freethreading", suffix="t") for version in ("3.13", "3.14")),
    *(Embedded(f"{version}-libpython", conda(version)) for version in ("3.10", "3.14")),
    *(debian(11, "2.7"), debian(11, "3.9"), debian(13, "3.13")),
]


def fixture():
    others = OTHERS + matrix.own_builds("PYTHON_BUILDS")
    return matrix.fixture(default=DEBIAN, oldest=OLDEST, newest=NEWEST, others=others)
