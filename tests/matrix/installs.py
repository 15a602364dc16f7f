"""Installs conda-forge, Debian and Maven packages on demand into a cache folder, not the system.

The folder is $TEST_CACHE, or build/cache. Several test runs may share it at once.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("TEST_CACHE") or Path(__file__).parents[2] / "build/cache").resolve()
CODENAMES = {11: "bullseye", 12: "bookworm", 13: "trixie"}
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def output_of(*command, **options):
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(words)}\n{result.stdout}{result.stderr}")
    return result.stdout


def cached(name, fill):
    """Returns the cache's folder of this name, calling fill(folder) if it is not complete."""
    name = re.sub(r"[^\w.+-]", "_", name)
    folder, done = CACHE / name, CACHE / f"{name}.done"
    if not done.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(CACHE / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                print(f"Installing {name}", file=sys.stderr)
                shutil.rmtree(folder, ignore_errors=True)
                fill(folder)
                done.touch()
    return folder


def conda_prefix(*specs):
    """A conda-forge environment that holds these package specs."""

    def fill(folder):
        if not shutil.which("micromamba"):
            raise RuntimeError("micromamba is not on PATH; install it to test other versions")
        output_of(
            *("micromamba", "create", "--yes", "--quiet", "--root-prefix", CACHE / "micromamba"),
            *("--prefix", folder, "--override-channels", "--channel", "conda-forge", *specs),
        )

    return cached("-".join(["conda", *specs]), fill)


def debian_mirror():
    """The archive that this machine gets Debian from."""
    targets = output_of(
        *("apt-get", "indextargets", "--format", "$(REPO_URI)"),
        *("Origin: Debian", "Label: Debian", "Identifier: Packages"),
    )
    if not targets:
        raise RuntimeError("apt knows no Debian archive; run apt-get update")
    return targets.split()[0]


def apt_options(release, folder):
    """Sets up, in `folder`, an apt that sees only that release and has nothing installed."""
    for name in ("lists/partial", "archives/partial", "empty"):
        (folder / name).mkdir(parents=True)
    source = (
        f"deb [signed-by={KEYRING} target=Packages] {debian_mirror()} {CODENAMES[release]} main"
    )
    (folder / "sources.list").write_text(source + "\n")
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": folder / "empty",
        "Dir::Etc::PreferencesParts": folder / "empty",
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": "/dev/null",
        "Dir::Cache": folder,
        "APT::Install-Recommends": "false",
        "APT::Sandbox::User": "root",
    }
    options = [f"-o{key}={value}" for key, value in settings.items()]
    output_of("apt-get", *options, "update", "--error-on=any")
    return options


def unpack_debian(release, packages, root, only="*"):
    """Unpacks packages and those of their dependencies that match `only`. Runs no script."""
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    with tempfile.TemporaryDirectory() as temporary:
        options = apt_options(release, Path(temporary))
        plan = output_of("apt-get", *options, "install", "--simulate", *packages)
        names = [name for name in re.findall(r"^Inst (\S+)", plan, re.M) if Path(name).match(only)]
        output_of("apt-get", *options, "download", *names, cwd=temporary)
        for package in (path for name in names for path in Path(temporary).glob(f"{name}_*.deb")):
            # Like dpkg, but unlike dpkg-deb -x, this swaps no link for a folder nor the reverse.
            keeping = "--keep-directory-symlink --skip-old-files"
            unpack = f'dpkg-deb --fsys-tarfile "$0" | tar -x {keeping} -C "$1"'
            output_of("bash", "-o", "pipefail", "-c", unpack, package, root)


def debian_root(release, *packages):
    """A root folder of that Debian release with these packages, a shell and coreutils."""

    def fill(root):
        unpack_debian(release, ["dash", "coreutils", *packages], root)
        for name in ("passwd", "group", "hosts"):
            shutil.copy(f"/etc/{name}", root / "etc")

    return cached("-".join([f"debian{release}", *packages]), fill)


def maven_jar(artifact):
    """A jar of Maven Central, given as GROUP:NAME:VERSION[:jar:CLASSIFIER]."""

    def fill(folder):
        output_of(
            *("mvn", "--batch-mode", "--quiet", f"-Dmaven.repo.local={CACHE / 'maven'}"),
            *("dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}"),
            cwd=CACHE,
        )

    return next(cached(f"maven-{artifact}", fill).glob("*.jar"))
