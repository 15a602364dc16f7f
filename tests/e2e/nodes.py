"""The builds of Node that are tested, and the real programs that they run."""

import contextlib
import functools
import re
import shutil
import struct
from pathlib import Path

import matrix
from harness import WORKLOADS, answers, fetch, free_port, run, started, wait_until
from runtime_frames import expect_named, js_frames

FOLDER = WORKLOADS / "node"
SYSTEM = matrix.System("system", "node")
OLDEST, NEWEST = (matrix.Conda(v, "node", f"nodejs={v}") for v in ("10", "26"))
BETWEEN = [
    *(matrix.Conda(str(v), "node", f"nodejs={v}") for v in (*range(11, 19), 20, 22, 24, 25)),
    *(matrix.Debian(f"debian{release}", "node", release, "nodejs") for release in (11, 12, 13)),
]
PACKAGES = "node-express", "node-ejs", "node-typescript", "webpack"


def fixture():
    others = BETWEEN + matrix.own_builds("NODE_BUILDS")
    return matrix.fixture(default=SYSTEM, oldest=OLDEST, newest=NEWEST, others=others)


@functools.cache
def evaluate(node, expression):
    return run(*node.command(), "-p", expression).stdout.strip()


def major_of(node):
    return int(evaluate(node, "parseInt(process.versions.node)"))


def expect_sound(profile):
    profile.expect_whole()
    expect_named(profile, js_frames)


@functools.cache
def modules():
    """Debian's JavaScript packages, which run on any Node."""
    root = matrix.installs.cached(
        "debian12-node-modules", lambda root: matrix.installs.unpack_debian(12, PACKAGES, root)
    )
    return root / "usr/share/nodejs"


def tsc(node, *flags):
    """Checks the types in webpack's source, as webpack's own build does. It reports some errors."""
    options = "--noEmit", "--allowJs", "--checkJs", "--target", "es2017", "--module", "commonjs"
    options += "--resolveJsonModule", "--baseUrl", modules(), "--typeRoots", modules() / "@types"
    compiler = modules() / "typescript/lib/tsc.js"
    return (
        *node.command(),
        *flags,
        compiler,
        *options,
        "--types",
        "node",
        modules() / "webpack/lib/index.js",
    )


@contextlib.contextmanager
def express(node, *flags, prefix=()):
    """Yields the server's process, and a command that puts it under load."""
    port = free_port()
    url = f"http://127.0.0.1:{port}/orders/7?currency=eur"
    command = *prefix, "env", f"NODE_PATH={modules()}", *node.command(), *flags
    with started(*command, FOLDER / "shop.js", port) as server:
        wait_until(lambda: answers(port))
        assert "Order 7" in fetch(url)
        yield server, ("wrk", "-t1", "-c8", "-d1h", "--timeout=60s", url)


def lines_of(path):
    return Path(path).read_text().split("\n")


def file_offset_of(binary, symbol):
    address = int(re.search(rf"^(\w+) . {symbol}$", run("nm", "-D", binary).stdout, re.M)[1], 16)
    for segment in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", binary).stdout):
        offset, start, size = (int(word, 16) for word in segment)
        if start <= address < start + size:
            return address - start + offset
    raise AssertionError(symbol)


def changed(folder, symbol, value):
    """A command that runs a copy of Node in which this variable has another value."""
    program = Path(evaluate(SYSTEM, "process.execPath"))
    library = re.search(r"=> (\S+/libnode\S+)", run("ldd", program).stdout)
    original = Path(library[1]) if library else program
    copy = Path(shutil.copy(original, folder))
    with copy.open("r+b") as binary:
        binary.seek(file_offset_of(original, symbol))
        binary.write(struct.pack("i", value))
    return "env", f"LD_LIBRARY_PATH={folder}", program if library else copy


def unreadable(folder):
    """A command that runs a Node which claims to compress pointers, as Electron's does."""
    return changed(folder, "v8dbg_TaggedSize", 4)
