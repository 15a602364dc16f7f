"""What `record` selects, how many samples it takes, and how it starts and ends."""

import contextlib
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    OWN_PID_NAMESPACE,
    STACKWEAVE,
    TRUNCATED,
    WORKLOADS,
    Profile,
    children_of,
    cpu_seconds,
    descriptors_of,
    fields_of,
    inside,
    own_cgroup,
    record,
    recording,
    run,
    started,
    wait_until,
)
from native_programs import compile_tasks

HZ = 499
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    return compile_tasks(tmp_path_factory.mktemp("tasks"))


@pytest.fixture
def bystander(tasks):
    """A busy process that no test selects."""
    with started(tasks / "bystander", "spin", 600) as process:
        yield
        assert process.poll() is None


def processes(profile):
    return {stack.process for stack in profile.stacks}


def expect_spin(profile, name, seconds, *callers):
    """That program's time is all there, under its own names, in whole stacks."""
    spinning = profile.of(name).under(*callers, f"spin_{name}")
    assert spinning.total == pytest.approx(seconds * HZ, rel=0.25), f"{name} {callers}\n{profile}"
    spinning.expect_whole()


def record_namespace(folder, *commands):
    """Records a whole new PID namespace, where these commands have just started."""
    background = "\n".join(shlex.join(map(str, command)) + " &" for command in commands)
    prefix = (*OWN_PID_NAMESPACE, "sh", "-c", f'{background}\nexec "$@"', "sh")
    return record(folder, "-d", 2, prefix=prefix)


@pytest.mark.alone
def test_the_whole_host_is_our_pid_namespace_and_those_below(tasks, bystander, tmp_path):
    nested = (*OWN_PID_NAMESPACE, tasks / "two", "spin", 600)
    profile = record_namespace(tmp_path, (tasks / "one", "spin", 600), nested)
    assert "bystander" not in processes(profile)
    for name in ("one", "two"):
        assert profile.of(name).total > 100, profile
        profile.of(name).expect(lambda s, name=name: s.whole and s.has("main", f"spin_{name}"))


def test_pids_select_all_threads_and_later_children(tasks, bystander, tmp_path):
    with (
        started(tasks / "one", "family", 0.4, **PIPES) as one,
        started(tasks / "two", "family", 0.4, **PIPES) as two,
    ):
        assert one.stdout.readline() == two.stdout.readline() == "ready\n"
        with recording(tmp_path, "-p", f"{one.pid},{two.pid}") as session:
            one.stdin.write("\n")
            two.stdin.write("\n")
            assert one.stdout.readline() == two.stdout.readline() == "done\n"
            profile = session.stop()
    assert processes(profile) == {"one", "two"}
    for name in ("one", "two"):
        for task in ("old_thread", "new_thread", "grandchild"):
            expect_spin(profile, name, 0.4, task)
        expect_spin(profile, name, 0.8, "main", "family", "child")


def test_a_pid_in_a_nested_namespace_goes_by_our_number(tasks, bystander, tmp_path):
    with started(*OWN_PID_NAMESPACE, *OWN_PID_NAMESPACE, tasks / "one", "spin", 600) as outer:
        (middle,) = wait_until(lambda: children_of(outer.pid))
        (pid,) = wait_until(lambda: children_of(middle))
        wait_until(lambda: cpu_seconds(pid) > 0.05)
        profile = record(tmp_path, "-d", 1, "-p", pid)
    assert processes(profile) == {"one"}
    profile.expect(lambda stack: stack.whole and stack.has("main", "spin_one"))


def test_pids_are_those_of_the_namespace_that_we_run_in(tasks, bystander, tmp_path):
    script = f'{tasks}/two spin 600 & {tasks}/one spin 600 & exec "$@" -p $!'
    profile = record(tmp_path, "-d", 1, prefix=(*OWN_PID_NAMESPACE, "sh", "-c", script, "sh"))
    assert "two" not in processes(profile)
    profile.expect(lambda stack: stack.whole and stack.has("main", "spin_one"))


def test_recording_ends_when_its_pids_have(tasks, tmp_path):
    with (
        started(tasks / "one", "spin", 600) as target,
        recording(tmp_path, "-p", target.pid) as session,
    ):
        burned = cpu_seconds(target.pid)
        wait_until(lambda: cpu_seconds(target.pid) > burned + 0.5)
        target.kill()
        assert session.process.wait(30) == 0
    expect_spin(Profile.read(session.output), "one", 0.5, "main")


@pytest.mark.parametrize("controller", ["", "freezer"], ids=["v2", "v1"])
def test_a_cgroup_selects_its_members_and_descendants(controller, tasks, tmp_path):
    with own_cgroup(controller) as parent:
        chosen, sibling = parent / "chosen", parent / "sibling"
        chosen.mkdir()
        sibling.mkdir()
        with (
            started(*inside(sibling), tasks / "bystander", "spin", 600),
            started(*inside(chosen), tasks / "one", "family", 0.3, **PIPES) as member,
        ):
            assert member.stdout.readline() == "ready\n"
            with recording(tmp_path, "--cgroup", chosen) as session:
                member.stdin.write("\n")
                (chosen / "made/later").mkdir(parents=True)
                run(*inside(chosen / "made/later"), tasks / "two", "spin", 0.5)
                assert member.stdout.readline() == "done\n"
                profile = session.stop()
    assert processes(profile) <= {"one", "two", "sh"}
    expect_spin(profile, "one", 1.2)
    expect_spin(profile, "two", 0.5, "main")


def test_a_command_is_followed_into_its_children(tasks, bystander, tmp_path):
    script = f"{tasks}/one spin 0.5 & {shlex.join(OWN_PID_NAMESPACE)} {tasks}/two spin 0.5; wait"
    profile = record(tmp_path, "--", "sh", "-c", script)
    assert "bystander" not in processes(profile)
    expect_spin(profile, "one", 0.5, "main")
    expect_spin(profile, "two", 0.5, "main")


def test_each_program_of_an_exec_chain_keeps_its_own_names(tasks, tmp_path):
    chain = [tasks / "one", "spin", 0.1, tasks / "two", "spin", 0.2] * 4
    profile = record(tmp_path, "--", *chain)
    expect_spin(profile, "one", 0.4, "main")
    expect_spin(profile, "two", 0.8, "main")
    assert profile.of("one").under("spin_two").total == 0
    assert profile.of("two").under("spin_one").total == 0


@pytest.mark.parametrize(("ending", "status"), [("exit 0", 0), ("exit 7", 7), ("kill $$", 143)])
def test_a_command_keeps_its_streams_and_exit_status(ending, status, tasks, tmp_path):
    output = tmp_path / "out.folded"
    script = f"cat; echo $GREETING >&2; {tasks}/one spin 0.3; {ending}"
    command = (STACKWEAVE, "record", "-f", HZ, "-o", output, "--", "sh", "-c", script)
    result = run(*command, check=False, input="piped\n", env=os.environ | {"GREETING": "hello"})
    assert result.returncode == status
    assert result.stdout.startswith("piped\n")
    assert "hello\n" in result.stderr
    expect_spin(Profile.read(output), "one", 0.3)


def test_a_command_inherits_nothing_of_ours(tmp_path):
    script = "ls /proc/$$/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; ulimit -c"
    alone = run("sh", "-c", script).stdout
    profiled = run(STACKWEAVE, "record", "-o", tmp_path / "out.folded", "--", "sh", "-c", script)
    assert profiled.stdout.startswith(alone)


@pytest.mark.parametrize("already_running", [True, False], ids=["running", "started"])
@pytest.mark.parametrize("isolation", ["mount", "chroot"])
def test_a_path_means_the_targets_file_not_ours(isolation, already_running, tasks, tmp_path):
    """The target runs `two` from a path where we see `one`."""
    path = tmp_path / "two"
    shutil.copy(tasks / "one", path)
    if isolation == "mount":
        script = f'mount -n --bind {tasks}/two {path} && exec {path} "$@"'
        command = ("unshare", "--mount", "sh", "-c", script, "sh")
    else:
        root = tmp_path / "root"
        Path(f"{root}{tmp_path}").mkdir(parents=True)
        shutil.copy(tasks / "two", f"{root}{path}")
        command = ("/usr/sbin/chroot", root, path)

    if already_running:
        with started(*command, "spin", 600) as target:
            wait_until(lambda: cpu_seconds(target.pid) > 0.05)
            profile = record(tmp_path, "-d", 1, "-p", target.pid)
    else:
        profile = record(tmp_path, "--", *command, "spin", 1)
    profile.of("two").expect(lambda stack: stack.whole and stack.has("main", "spin_two"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_a_signal_ends_early_and_keeps_the_profile(how, tasks, tmp_path):
    with (
        started(tasks / "one", "spin", 600) as target,
        recording(tmp_path, "-p", target.pid) as session,
    ):
        burned = cpu_seconds(target.pid)
        wait_until(lambda: cpu_seconds(target.pid) > burned + 0.5)
        helpers = children_of(session.process.pid)
        profile = session.stop(how)
        assert target.poll() is None
    assert profile.under("main", "spin_one").total > 0.4 * HZ
    assert helpers
    wait_until(lambda: not any(Path(f"/proc/{pid}/exe").exists() for pid in helpers))


@contextlib.contextmanager
def on_terminal(*arguments):
    """Runs `record` on a terminal of its own. Yields the process and the terminal's other end."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    claim = ("sh", "-c", ': <>"$0"; exec "$@"', os.ttyname(theirs))
    with started(*claim, STACKWEAVE, "record", "-f", HZ, *arguments, **streams) as process:
        os.close(theirs)
        with open(ours, "r+b", buffering=0) as terminal:
            yield process, terminal


def read_to_end(terminal):
    data = b""
    with contextlib.suppress(OSError):  # a terminal ends with EIO
        while chunk := terminal.read(4096):
            data += chunk
    return data.decode()


def test_a_terminal_shows_progress_then_the_top_functions(tasks, tmp_path):
    output = tmp_path / "out.html"
    with (
        started(tasks / "one", "spin", 600) as target,
        on_terminal("-d", 2, "-p", target.pid, "-o", output) as (process, terminal),
    ):
        screen = read_to_end(terminal)
        assert process.wait() == 0
    progress, summary = screen.split("Self", 1)
    assert len(set(re.findall(r"\r[^\r\n]*?(\d+) samples", progress))) >= 2, screen
    assert re.search(r"(9\d|100)\.\d+%.*spin_one", summary.splitlines()[1]), screen
    assert str(output) in summary
    assert "truncated" not in screen and "lost" not in screen


def test_a_terminal_is_told_of_truncated_stacks(tasks, tmp_path):
    command = (tasks / "one", "deep", 0.3, 1500)
    with on_terminal("-o", tmp_path / "out.html", "--", *command) as (_, terminal):
        assert re.search(r"truncated.*1,?024", read_to_end(terminal))


def test_ctrl_c_on_a_terminal_ends_the_command_and_keeps_the_profile(tasks, tmp_path):
    output = tmp_path / "out.folded"
    script = f"{tasks}/one spin 0.5; echo burned; exec sleep 600"
    with on_terminal("-o", output, "--", "sh", "-c", script) as (process, terminal):
        while b"burned" not in terminal.readline():
            pass
        terminal.write(b"\x03")
        read_to_end(terminal)
        assert process.wait() == 128 + signal.SIGINT
    expect_spin(Profile.read(output), "one", 0.5)


def test_without_a_terminal_there_is_no_progress_line(tasks, tmp_path):
    result = run(STACKWEAVE, "record", "-o", tmp_path / "o.html", "--", tasks / "one", "spin", 1.2)
    assert "\033" not in result.stdout + result.stderr
    assert len(result.stderr.splitlines()) <= 3, result.stderr


def test_the_default_output_never_replaces_an_earlier_one(tasks, tmp_path):
    (tmp_path / "stackweave.html").write_text("earlier")
    run(STACKWEAVE, "record", "--", tasks / "one", "spin", 0.2, cwd=tmp_path)
    assert (tmp_path / "stackweave.html").read_text() == "earlier"
    (new,) = set(tmp_path.iterdir()) - {tmp_path / "stackweave.html"}
    assert new.match("stackweave*.html")


def test_under_sudo_the_output_belongs_to_the_user(tmp_path):
    tmp_path.chmod(0o777)
    record(tmp_path, "--", "true", env=os.environ | {"SUDO_UID": "1234", "SUDO_GID": "5678"})
    status = (tmp_path / "profile.folded").stat()
    assert (status.st_uid, status.st_gid) == (1234, 5678)


def record_deep(tasks, folder, depth):
    profile = record(folder, "--", tasks / "one", "deep", 0.5, depth)
    return profile.where(lambda stack: stack.frames[-1] == "spin_one")


def test_stacks_go_1024_frames_deep(tasks, tmp_path):
    others = len(record_deep(tasks, tmp_path, 1).stacks[0].frames) - 1
    depth = 1024 - others
    record_deep(tasks, tmp_path, depth).expect(
        lambda s: s.whole and len(s.frames) == 1024 and s.frames.count("descend") == depth
    )


def test_a_deeper_stack_keeps_its_innermost_frames_and_says_so(tasks, tmp_path):
    expected = [TRUNCATED, *["descend"] * 1023, "spin_one"]
    record_deep(tasks, tmp_path, 1500).expect(lambda stack: stack.frames == expected)


@pytest.mark.parametrize(("frequency", "seconds"), [(461, 4), (937, 2)])
def test_the_count_is_cpu_time_times_frequency(frequency, seconds, tasks, tmp_path):
    command = (tasks / "one", "family", seconds / 4)
    profile = record(tmp_path, "--", *command, frequency=frequency, input="\n")
    assert profile.total == pytest.approx(seconds * frequency, rel=0.03)


def test_a_sleeping_process_has_no_samples(tmp_path):
    with started("sleep", 600) as target:
        wait_until(lambda: "nanosleep" in Path(f"/proc/{target.pid}/wchan").read_text())
        assert record(tmp_path, "-d", 1, "-p", target.pid).total == 0


def test_helpers_have_no_privileges_and_no_bpf(tmp_path):
    with (
        started("/usr/bin/python3", WORKLOADS / "python/shares.py", 600) as target,
        recording(tmp_path, "-p", target.pid) as session,
    ):
        wait_until(lambda: len(children_of(session.process.pid)) >= 2)
        burned = cpu_seconds(target.pid)
        wait_until(lambda: cpu_seconds(target.pid) > burned + 0.5)
        for pid in children_of(session.process.pid):
            status = fields_of(f"/proc/{pid}/status")
            assert "0" not in status["Uid"].split() + status["Gid"].split()
            assert int(status["CapEff"], 16) == int(status["CapPrm"], 16) == 0
            assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
            assert re.search(r"data size +1073741824 ", Path(f"/proc/{pid}/limits").read_text())
            assert not re.search(r"anon_inode:.?(bpf|perf)", Path(f"/proc/{pid}/maps").read_text())
            for fd, leads_to in descriptors_of(pid).items():
                assert not re.match(r"anon_inode:.?(bpf|perf|btf)", leads_to)
                if fd > 2 and leads_to.startswith("/") and not leads_to.startswith("/memfd:"):
                    flags = int(fields_of(f"/proc/{pid}/fdinfo/{fd}")["flags"], 8)
                    assert flags & os.O_ACCMODE == os.O_RDONLY, leads_to
        assert session.stop().share("heavy_[p]") > 0


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "hung"])
def test_a_failed_helper_is_replaced(how, tasks, tmp_path):
    script = f"read go; {tasks}/one spin 0.5; echo done; read go; exec {tasks}/two spin 600"
    with (
        started("sh", "-c", script, **PIPES) as target,
        recording(tmp_path, "-p", target.pid) as session,
    ):
        target.stdin.write("\n")
        target.stdout.readline()
        failed = wait_until(lambda: children_of(session.process.pid))
        for pid in failed:
            os.kill(pid, how)
        target.stdin.write("\n")
        wait_until(lambda: set(children_of(session.process.pid)) - set(failed))
        burned = cpu_seconds(target.pid)
        wait_until(lambda: cpu_seconds(target.pid) > burned + 0.6)
        profile = session.stop()
    named = profile.where(lambda stack: stack.whole and stack.has("main", "spin_two"))
    assert named.total > 0.4 * HZ, profile
    assert "helper" in profile.log
