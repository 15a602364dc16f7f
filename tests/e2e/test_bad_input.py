"""Bad input is refused before sampling starts, in one line with the cause and the fix."""

import shutil
import tempfile
from pathlib import Path

import pytest
from harness import OWN_PID_NAMESPACE, STACKWEAVE, fields_of, run, started, wait_until

USAGE, FAILURE = 2, 1


def expect_refusal(folder, status, culprit, *arguments, program=(STACKWEAVE,)):
    before = set(folder.iterdir())
    # Were the input accepted, this namespace is all that would be profiled.
    result = run(*OWN_PID_NAMESPACE, *program, *arguments, check=False, cwd=folder, timeout=30)
    assert result.returncode == status, result.stderr
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert line.startswith("stackweave: ")
    cause, _, fix = line.rpartition("; ")
    assert cause and fix, f"no fix is offered: {line}"
    assert culprit in line
    assert set(folder.iterdir()) == before, "it ran the command or left a file behind"


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        ("recrod", "recrod"),
        ("record --nonsense", "--nonsense"),
        ("record -Z", "-Z"),
        ("record -p 1 -- touch ran", "--pid"),
        ("record -d", "-d"),
        ("record -d soon", "soon"),
        ("record -d 0", "0"),
        ("record -d -5", "-5"),
        ("record -d nan", "nan"),
        ("record --sampler dtrace", "dtrace"),
        ("record -f 0", "0"),
        ("record -f 99x", "99x"),
        ("record -f 4294967395", "4294967395"),
        ("record -p one", "one"),
        ("record -p 0", "0"),
        ("record -p -1", "-1"),
        ("record -p 1,x", "1,x"),
        ("record -p 4294967297", "4294967297"),
        ("record -o profile.png", "profile.png"),
        ("record --upload ftp://127.0.0.1/", "http://"),
        ("record --", "--"),
    ],
)
def test_wrong_usage(arguments, culprit, tmp_path):
    expect_refusal(tmp_path, USAGE, culprit, *arguments.split())


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        ("-p 31999", "31999"),
        ("-p 1,31999", "31999"),
        ("--cgroup /sys/fs/cgroup/absent", "/sys/fs/cgroup/absent"),
        ("--cgroup /usr", "/usr"),
        ("-o absent/out.html -- touch ran", "absent/out.html"),
        ("-o good.html -o /proc/out.folded -- touch ran", "/proc/out.folded"),
        ("-o folder.html -- touch ran", "folder.html"),
    ],
)
def test_a_target_or_output_that_cannot_be_used(arguments, culprit, tmp_path):
    (tmp_path / "folder.html").mkdir()
    expect_refusal(tmp_path, FAILURE, culprit, "record", "-d", 600, *arguments.split())


@pytest.mark.parametrize(("command", "status"), [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run_has_a_shells_status(command, status, tmp_path):
    expect_refusal(tmp_path, status, command, "record", "--", command)


def test_a_refusal_leaves_an_earlier_profile_alone(tmp_path):
    (tmp_path / "out.folded").write_text("earlier 1\n")
    expect_refusal(tmp_path, FAILURE, "31999", "record", "-o", "out.folded", "-p", 31999)
    assert (tmp_path / "out.folded").read_text() == "earlier 1\n"


def test_a_process_that_has_exited_but_is_not_reaped(tmp_path):
    with started("sleep", 600) as target:
        target.kill()
        wait_until(lambda: "zombie" in fields_of(f"/proc/{target.pid}/status")["State"])
        result = run(STACKWEAVE, "record", "-p", target.pid, check=False, cwd=tmp_path)
    assert result.returncode == FAILURE
    (line,) = result.stderr.splitlines()
    assert str(target.pid) in line


def test_control_characters_in_an_argument_stay_on_the_line(tmp_path):
    expect_refusal(tmp_path, USAGE, "--bad", "record", "--bad\n\033[2Jflag")


@pytest.mark.parametrize(
    "drop",
    [("--reuid=65534", "--regid=65534", "--clear-groups"), ("--bounding-set=-all",)],
    ids=["user", "root-without-capabilities"],
)
def test_missing_privileges(drop):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        folder.chmod(0o777)
        program = ("setpriv", *drop, shutil.copy(STACKWEAVE, folder))
        arguments = ("record", "--sampler", "bpf", "--", "touch", "ran")
        expect_refusal(folder, FAILURE, "sudo", *arguments, program=program)


@pytest.mark.parametrize("arguments", ["--help", "record --help"])
def test_help_that_was_asked_for_goes_to_stdout(arguments):
    result = run(STACKWEAVE, *arguments.split())
    assert "record" in result.stdout
    assert result.stderr == ""
