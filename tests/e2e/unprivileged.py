"""Runs stackweave as an ordinary user, who may not be able to read the checkout."""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

from harness import ROOT, STACKWEAVE, WORKLOADS, Profile, run

AS_A_USER = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


def chosen(log):
    return re.findall(r"using the (\w+) sampler", log)


@contextlib.contextmanager
def installed():
    """A folder that anyone may use, with the programs in it."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        folder.chmod(0o777)
        programs = (STACKWEAVE, f"{STACKWEAVE}-helper", ROOT / "build/workloads/deny")
        for path in (*programs, WORKLOADS / "python/shares.py", WORKLOADS / "python/cpu.py"):
            shutil.copy(path, folder)
        yield folder


def record_python(folder, *prefix, seconds=0.4, frequency=199):
    command = (
        "./stackweave",
        "record",
        "-f",
        frequency,
        "-o",
        "x.folded",
        "--",
        "/usr/bin/python3",
    )
    result = run(*prefix, *command, "-B", "shares.py", seconds, cwd=folder)
    profile = Profile.read(folder / "x.folded", result.stderr)
    assert profile.under("run_[p]", "spin_[p]").total > seconds * frequency / 2, profile
    (folder / "x.folded").unlink()
    return result.stderr
