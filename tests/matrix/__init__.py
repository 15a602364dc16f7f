"""Runs one test on many versions of a runtime.

A runtime declares its versions once, as a fixture:

    import matrix

    ruby = matrix.fixture(
        default=matrix.System("debian12", "/usr/bin/ruby"),  # listed in tests/packages.txt
        oldest=matrix.Conda("2.3", "ruby", "ruby=2.3"),
        newest=matrix.Conda("4.0", "ruby", "ruby=4.0"),
        others=[
            *(matrix.Conda(v, "ruby", f"ruby={v}") for v in ("2.4", "2.5")),
            matrix.Debian("debian13", "ruby3.3", 13, "ruby3.3"),
        ],
    )

    def test_shares(ruby, tmp_path):
        profile = record(tmp_path, "--", *ruby.command(), WORKLOADS / "ruby/shares.rb", 2)

Each version is (name, program, what to install). The name goes into the test's id, for -k.
`command("gem")` runs another program of the same install, and `prefix` is the folder that holds
its bin/ and include/. A version is installed when a test first uses it (see installs.py).

$MATRIX says which versions run:

    default   make test
    ends      make test-matrix MATRIX=ends    the default, oldest and newest, as in CI
    all       make test-matrix [K='ruby and 2.4']
"""

import os
import shutil
from pathlib import Path

import pytest

from . import installs


class System:
    """A program of this machine, by path or on PATH."""

    def __init__(self, name, program):
        self.name, self.program = name, program

    @property
    def prefix(self):
        path = shutil.which(self.program)
        assert path, f"{self.program} is not installed; list it in tests/packages.txt"
        return Path(path).resolve().parents[1]

    def command(self, program=None):
        return [self.prefix / "bin" / program if program else self.program]


class Conda:
    """Package specs from conda-forge."""

    def __init__(self, name, program, *specs):
        self.name, self.program, self.specs = name, program, specs

    @property
    def prefix(self):
        return installs.conda_prefix(*self.specs)

    def command(self, program=None):
        return [self.prefix / "bin" / (program or self.program)]


class Debian:
    """Packages of Debian 11, 12 or 13, with that release's own libraries.

    The program runs in a mount namespace where /usr and /etc are the release's and all other paths
    are this machine's. Package scripts do not run, so there are no alternatives: name `php8.4`,
    not `php`, and give `java` by its full path.
    """

    ENTER = 'mount -n --bind "$0/etc" /etc && mount -n --bind "$0/usr" /usr && exec "$@"'

    def __init__(self, name, program, release, *packages):
        self.name, self.program, self.release, self.packages = name, program, release, packages

    @property
    def prefix(self):
        return installs.debian_root(self.release, *self.packages) / "usr"

    def command(self, program=None):
        path = Path("/usr/bin") / (program or self.program)
        return ["unshare", "--mount", "sh", "-c", self.ENTER, self.prefix.parent, path]


def own_builds(variable, kind=System):
    """Builds that no package has. The variable lists their programs, each as PREFIX/bin/NAME."""
    return [kind(Path(path).parents[1].name, path) for path in os.environ.get(variable, "").split()]


def fixture(default, oldest, newest, others=()):
    """A fixture that yields each of the versions that $MATRIX selects."""
    versions = {
        "default": [default],
        "ends": [default, oldest, newest],
        "all": [default, oldest, *others, newest],
    }[os.environ.get("MATRIX") or "default"]
    params = [pytest.param(v, id=v.name, marks=pytest.mark.matrix) for v in dict.fromkeys(versions)]

    @pytest.fixture(scope="module", params=params)
    def version(request):
        assert request.param.prefix.is_dir()
        return request.param

    return version
