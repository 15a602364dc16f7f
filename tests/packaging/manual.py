"""The commands in the docs, and the files that they make."""

import functools
import re
import textwrap

from harness import ROOT, run

VERSION = re.search(r"^VERSION := (\S+)", (ROOT / "Makefile").read_text(), re.M)[1]
DEB = ROOT / f"build/stackweave_{VERSION}_amd64.deb"
TARBALL = ROOT / f"build/stackweave-{VERSION}-linux-x86_64.tar.gz"
PACKAGING = ROOT / "packaging"


def blocks(page, heading):
    """The code blocks under this heading of a page."""
    text = (ROOT / "docs" / f"{page}.md").read_text()
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", text, re.M | re.S)[1]
    return [textwrap.dedent(block) for block in re.findall(r"(?:^    .*\n)+", section, re.M)]


def bash(script):
    return "bash", "-e", "-o", "pipefail", "-c", f'sudo() {{ "$@"; }}\n{script}'


@functools.cache
def build(heading):
    """Runs the section's first block here, and returns its second, which is for the host."""
    making, installing = blocks("host", heading)
    assert re.fullmatch(r"make \w+\n", making), "this machine must get nothing installed"
    run(*bash(making), cwd=ROOT, timeout=900)
    return installing


def unit_capabilities():
    unit = (PACKAGING / "stackweave.service.in").read_text()
    return re.findall(r"CAP_(\w+)", " ".join(re.findall(r"^CapabilityBoundingSet=.*", unit, re.M)))


def with_only(capabilities):
    return "setpriv", "--bounding-set=-all" + "".join(f",+{name.lower()}" for name in capabilities)
