"""Native names from a debuginfod server: only if asked for, checked, bounded, never in the way."""

import os
import re
import shutil
import sys
import threading

import pytest
from backends import Server
from harness import STACKWEAVE, record, run, started, wait_until
from native_programs import compile_c, expect_run
from test_symbols import SOURCE, WITH_DWARF, build_id, split_debug_file
from uploading import Agent


class Debuginfod(Server):
    def __init__(self, files, **options):
        super().__init__(**options)
        self.files = files
        self.open = threading.Event()
        self.open.set()

    def serve(self, request):
        assert request.method == "GET" and not request.body
        wanted = re.fullmatch("/buildid/([0-9a-f]+)/debuginfo", request.path)[1]
        if wanted not in self.files:
            return 404, b"not found"
        self.open.wait(60)
        return 200, self.files[wanted]

    def asked_for(self, program):
        return sum(program.id in request.path for request in self.requests)


class Stripped:
    """A program whose debug file is nowhere that a search of the host would find it."""

    def __init__(self, folder, *flags):
        self.path = compile_c(folder / "program", SOURCE, "-g", *flags)
        self.id, self.debug_file = build_id(self.path), folder / "served" / "program.debug"
        split_debug_file(self.path, self.debug_file)
        self.files = {self.id: self.debug_file.read_bytes()}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Stripped(tmp_path_factory.mktemp("stripped"))


def profile_of(path, folder, url, *flags, **options):
    setting = ("--debuginfod", url, "--debuginfod-cache", folder / "cache") if url else ()
    return record(folder, *setting, *flags, "--", path, 0.2, frequency=999, **options)


def expect_names(profile):
    expect_run(profile, *WITH_DWARF, at_least=90)


def expect_no_names(profile):
    assert profile.share("outer") == 0
    profile.expect(lambda stack: any(f.startswith("[program+") for f in stack.frames), 90)


def cached(folder, pattern="*.debug"):
    return {path.name for path in (folder / "cache/debuginfod").glob(pattern)}


def test_a_file_is_downloaded_once_and_kept_private(program, tmp_path):
    with Debuginfod(program.files) as server:
        for _ in range(2):
            expect_names(profile_of(program.path, tmp_path, server.url))
        assert server.asked_for(program) == 1
    for path in [tmp_path / "cache", *(tmp_path / "cache").rglob("*")]:
        assert path.stat().st_mode & 0o077 == 0


def test_an_inherited_variable_is_not_obeyed(program, tmp_path):
    with Debuginfod(program.files) as server:
        env = {**os.environ, "DEBUGINFOD_URLS": server.url}
        expect_no_names(profile_of(program.path, tmp_path, None, env=env))
        assert not server.requests


def test_a_miss_is_remembered_for_a_while(program, tmp_path):
    with Debuginfod({}) as server:
        expect_no_names(profile_of(program.path, tmp_path, server.url))
        server.files = program.files
        expect_no_names(profile_of(program.path, tmp_path, server.url))
        assert server.asked_for(program) == 1
        (mark,) = cached(tmp_path, f"{program.id}*.missing")
        os.utime(tmp_path / "cache/debuginfod" / mark, (0, 0))
        expect_names(profile_of(program.path, tmp_path, server.url))


@pytest.mark.parametrize("fault", ["another build", "cut short"])
def test_a_wrong_file_is_not_kept(fault, program, tmp_path):
    body = program.files[program.id][:2000]
    if fault == "another build":
        body = Stripped(tmp_path, "-Dmiddle=impostor").debug_file.read_bytes()
    with Debuginfod({program.id: body}) as server:
        profile = profile_of(program.path, tmp_path, server.url)
    expect_no_names(profile)
    assert "damaged, or of another build" in profile.log and not cached(tmp_path)


def test_the_cache_keeps_to_its_size(program, tmp_path):
    folder = tmp_path / "cache/debuginfod"
    folder.mkdir(0o700, parents=True)
    for age, name in enumerate(["aa.debug", "bb.debug", "notes.txt"]):
        (folder / name).write_bytes(bytes(1 << 19))
        os.utime(folder / name, (100 - age, 100 - age))
    size = ("--debuginfod-cache-size", "1M")
    with Debuginfod({program.id: program.files[program.id] + bytes(1 << 18)}) as server:
        assert "over a quarter" in profile_of(program.path, tmp_path, server.url, *size).log
        assert cached(tmp_path) == {"aa.debug"}
    assert (folder / "notes.txt").exists()


def test_a_cache_that_others_can_write_to_is_refused(tmp_path):
    (tmp_path / "debuginfod").mkdir()
    (tmp_path / "debuginfod").chmod(0o777)
    with Debuginfod({}) as server:
        flags = "--debuginfod", server.url, "--debuginfod-cache", tmp_path
        result = run(STACKWEAVE, "record", *flags, "--", "true", check=False, cwd=tmp_path)
    assert result.returncode == 1 and "other users can write" in result.stderr


@pytest.mark.parametrize(("fault", "wait", "said"), [("hang", 1, "slow"), ("reset", 900, "cannot")])
def test_a_bad_server_does_not_keep_the_profile(fault, wait, said, program, tmp_path):
    with Debuginfod({}, script=[fault] * 1000) as server:
        url = server.url.replace("//", "//user:secret@")
        profile = profile_of(program.path, tmp_path, url, "--debuginfod-wait", wait, timeout=60)
    expect_no_names(profile)
    assert profile.log.count(said) == 1 and "secret" not in profile.log
    assert not cached(tmp_path, "*")


def test_the_file_that_dwz_split_off_comes_too(tmp_path):
    path = compile_c(tmp_path / "program", SOURCE, "-g")
    shared = tmp_path / "shared.debug"
    run("dwz", "-m", shared, path, shutil.copy(path, tmp_path / "twin"))
    split_debug_file(path, tmp_path / "own")
    files = {build_id(file): file.read_bytes() for file in (shared, tmp_path / "own")}
    shared.unlink()
    with Debuginfod(files) as server:
        expect_names(profile_of(path, tmp_path, server.url))


def test_the_agents_windows_go_on_and_get_names_when_they_come(program, tmp_path):
    with Debuginfod(program.files, script=[503] * 2) as server:
        server.open.clear()
        agent = Agent(tmp_path, debuginfod=server.url, frequency=99)
        with agent.running(target=(program.path, 600)):
            agent.wait(lambda: len(agent.history) >= 2 and server.asked_for(program))
            assert not any("outer" in sample.names for sample in agent.history_samples)
            server.open.set()
            agent.wait(lambda: any("outer" in sample.names for sample in agent.history_samples))
            agent.stop()
    # The addresses that were hot all along have names too.
    named = [sample for sample in agent.history_samples if "outer" in sample.names]
    assert not any(name.startswith("[program+") for sample in named for name in sample.names)
    assert (agent.state / "debuginfod" / f"{program.id}.debug").exists()


def test_top_gets_names(program, tmp_path):
    with Debuginfod(program.files) as server, started(program.path, 600) as target:
        flags = "--debuginfod-cache", tmp_path, "--debuginfod-wait", 60
        env = {"STACKWEAVE_DEBUGINFOD": server.url}
        assert "spin" in run(STACKWEAVE, "top", "-n", 1, "-p", target.pid, *flags, env=env).stdout


def test_debians_own_server(program, tmp_path):
    """It listens on every address, so it gets a network that has only loopback."""
    url, log = "http://127.0.0.1:8002", tmp_path / "server.log"
    alone = "unshare", "--net", "sh", "-c", 'ip link set lo up && echo && exec "$@"', "sh"
    command = "debuginfod", "-c1", "-d:memory:", "-F", program.debug_file.parent
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    with log.open("w") as out, started(*alone, *command, stdout=out, stderr=out, env=env) as server:
        wait_until(lambda: "fts traversed" in log.read_text())
        beside = "nsenter", "-t", server.pid, "-n"
        find = *beside, "debuginfod-find", "debuginfo", program.id
        asking = {**env, "DEBUGINFOD_URLS": url}

        def is_indexed():
            shutil.rmtree(tmp_path / ".cache", ignore_errors=True)
            return run(*find, env=asking, check=False).returncode == 0

        wait_until(is_indexed, interval=0.1)
        expect_names(profile_of(program.path, tmp_path, url, prefix=beside, env=env))
        with started(sys.executable, "-c", "input()", stdin=-1) as other:
            doctor = STACKWEAVE, "doctor", "-c", os.devnull, "-p", other.pid, "--debuginfod", url
            assert "debuginfod: answers" in run(*beside, *doctor, env=env).stdout
