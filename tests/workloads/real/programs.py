"""programs.py NAME SECONDS: keeps a program of the end-to-end tests at work, set up as it is there.

Prints a line once it is warm. The caller ends the processes that are left.
"""

import contextlib
import itertools
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import javas
import nodes
import phps
from harness import ROOT, free_port, started, wait_until

JIT_SECONDS = 4  # of a server's CPU time
BUSY_PAGE = """<body><script>
setInterval(() => {
  const rows = Array.from({length: 300}, () => `<tr><td>${Math.random()}<td>${new Date()}`);
  document.body.innerHTML = `<table>${rows.sort().join("")}</table>`;
}, 10);
</script>"""


@contextlib.contextmanager
def in_turn(commands, statuses=(0,)):
    def run_all():
        for command in itertools.cycle(commands):
            words = [str(word) for word in command]
            result = subprocess.run(words, capture_output=True, cwd=ROOT, check=False)
            if result.returncode < 0:  # the end
                return
            assert result.returncode in statuses, result.stderr.decode()

    threading.Thread(target=run_all, daemon=True).start()
    yield


def javac(folder):
    return in_turn([javas.javac(javas.DEBIAN, folder)])


def tsc(folder):
    return in_turn([nodes.tsc(nodes.SYSTEM)], statuses=(0, 1, 2))


def gcc(folder, compiler="gcc"):
    flags = "-O2", "-g", "-std=gnu23", "-D_GNU_SOURCE", "-I.", "-c", "-o", folder / "out.o"
    return in_turn([(compiler, *flags, path) for path in sorted(ROOT.glob("native/*/*.c"))])


def clang(folder):
    return gcc(folder, "/usr/bin/clang-22")


@contextlib.contextmanager
def tomcat(folder):
    with javas.tomcat_under_load(javas.DEBIAN, folder) as server:
        javas.let_run(server.pid, JIT_SECONDS)
        yield


@contextlib.contextmanager
def express(folder):
    with nodes.express(nodes.SYSTEM) as (server, load), started(*load, stdout=subprocess.DEVNULL):
        javas.let_run(server.pid, JIT_SECONDS / 2)
        yield


@contextlib.contextmanager
def dokuwiki(folder):
    backend = free_port()
    server = phps.dokuwiki(phps.Debian(12, "8.2"), folder, backend, "opcache")
    with started(*server), phps.nginx(folder, backend, "/usr/share/dokuwiki") as port:
        url = f"http://127.0.0.1:{port}/doku.php?id=wiki:syntax&purge=true"
        assert "Footnotes" in wait_until(lambda: javas.page_at(url))
        with started("wrk", "-t1", "-c2", "-d1h", "--timeout=60s", url, stdout=subprocess.DEVNULL):
            yield


@contextlib.contextmanager
def chromium(folder):
    import pages  # Selenium is slow to load

    (folder / "busy.html").write_text(BUSY_PAGE)
    with pages.chromium() as driver:
        driver.get((folder / "busy.html").as_uri())
        yield


PROGRAMS = javac, tsc, gcc, clang, tomcat, express, dokuwiki, chromium


def main(name, seconds):
    program = {program.__name__: program for program in PROGRAMS}[name]
    with tempfile.TemporaryDirectory() as folder, program(Path(folder)):
        print("ready", flush=True)
        time.sleep(float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
