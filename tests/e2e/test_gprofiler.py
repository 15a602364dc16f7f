"""`stackweave gprofiler`."""

import os
import re
from pathlib import Path

import pprof
import pytest
from backends import Studio, read_col
from harness import ROOT, STACKWEAVE, run, started, wait_until
from uploading import certificate, server_tls

BUSY = ROOT / "build/workloads/shares-c", 600


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "empty.ini").touch()
    return {
        "STACKWEAVE_STATE_DIR": tmp_path / "state",
        "STACKWEAVE_CLOUD_METADATA": "off",
        "GPROFILER_CONFIG": tmp_path / "empty.ini",
    }


@pytest.fixture
def target():
    with started(*BUSY) as process:
        yield process


def test_one_cycle_is_written_and_uploaded(tmp_path, environment, target):
    link, folder = tmp_path / "gprofiler", tmp_path / "new/out"
    link.symlink_to(STACKWEAVE)
    with Studio(tls=server_tls(certificate(tmp_path / "own.pem"))) as server:
        lines = [
            "\ufeff# for every host",
            "[general]",
            f"server-host: {server.url} ; ours",
            f'  Service_Name = "{Studio.SERVICE}"',
            "",
            "no-verify",
            "profiling-frequency 5",
            "token = wrong",
            f"pids = [{target.pid}, {target.pid}]",
            "continuous = False",
        ]
        (tmp_path / "config.ini").write_text("\r\n".join(lines))
        environment |= {"GPROFILER_TOKEN": Studio.TOKEN, "GPROFILER_PROFILING_FREQUENCY": "7"}
        flags = "-ud1", "-f", 200, "-o", folder, "--config", tmp_path / "config.ini"
        result = run(link, *flags, "--java-safemode=x", env=environment)
    assert "--java-safemode has no effect" in result.stderr

    name = os.readlink(folder / "last_profile.col")
    assert re.fullmatch(r"profile_\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.col", name)
    assert os.readlink(folder / "last_flamegraph.html") == name.replace(".col", ".html")
    assert len(list(folder.iterdir())) == 4
    header, counts = read_col((folder / name).read_text())
    assert header["sampling_frequency"] == 200 and header["application_metadata_enabled"]
    assert any(line[:2] == ("", "shares-c") and "heavy" in line for line in counts)
    assert counts.total() * 5 * 10**6 == pprof.read(folder / "last_flamegraph.html").weight
    (body,) = server.bodies
    assert read_col(body["profile"])[1] == counts
    assert Studio.TOKEN not in result.stderr + body["profile"] + server.requests[0].path


def test_cycles_rotate_until_the_controller_ends(tmp_path, environment, target):
    folder, last = tmp_path / "out", tmp_path / "out/last_profile.col"
    files = {name: tmp_path / name for name in ("log-file", "pid-file", "heartbeat-file")}
    with started("sleep", 600) as controller:
        flags = "-cd", 1, "-f", 99, "-o", folder, "--pids", target.pid, "--token=hunter2"
        flags += "--rotating-output", "--no-flamegraph", "--profile-api-version=v1"
        flags += "--controller-pid", controller.pid, *(f"--{k}={v}" for k, v in files.items())
        with started(STACKWEAVE, "gprofiler", *flags, env=environment) as process:
            wait_until(last.exists)
            first, beat = os.readlink(last), files["heartbeat-file"].stat().st_mtime
            assert "hunter2" not in Path(f"/proc/{process.pid}/cmdline").read_text()
            header, counts = read_col(last.read_text())
            controller.kill()
            controller.wait()
            assert process.wait(60) == 0
    assert {line[0] for line in counts} == {"shares-c"} and not header["container_names_enabled"]
    assert sorted(os.listdir(folder)) == ["last_profile.col", os.readlink(last)]
    assert os.readlink(last) > first and files["heartbeat-file"].stat().st_mtime > beat
    assert files["pid-file"].read_text() == str(process.pid)
    assert "started: 99 Hz" in files["log-file"].read_text()


def test_a_failed_upload_fails_and_goes_with_the_next_run(environment, target):
    with Studio([503]) as server:
        flags = "-ud1", "-f", 99, "--pids", target.pid, "--server-host", server.url
        flags += "--token", Studio.TOKEN, "--service-name", Studio.SERVICE
        flags += "--disable-metrics-collection", "--disable-application-metadata"
        result = run(STACKWEAVE, "gprofiler", *flags, env=environment, check=False)
        assert result.returncode == 1 and "HTTP 503" in result.stderr
        run(STACKWEAVE, "gprofiler", *flags, env=environment)
    assert [body["cpu_avg"] for body in server.bodies] == [None, None]
    assert not any(header["application_metadata_enabled"] for header in server.headers)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--output-dir, --upload-results or both"),
        ("-u --token hunter2 --service-name a", "no default server"),
        ("-u --server-host http://127.0.0.1:1", "needs --token and --service-name"),
        ("-u --token t --service-name a --server-host http://a:hunter2@127.0.0.1:1", "secret"),
        ("-o out --rootless", "--rootless is not supported"),
        ("-o out --mode allocation", "--mode is supported only as cpu"),
        ("-o out --dotnet-mode dotnet-trace", "--dotnet-mode is not supported"),
        ("-o out --tokn=hunter2", "--tokn is no flag"),
        ("-o out --token hunter2 -xy", "-x is no flag"),
        ("-o out hunter2", "belongs to no flag"),
        ("-o out -f fast", '--profiling-frequency cannot be "fast"'),
        ("-o", "-o needs a value"),
        ("upload-file --file-path a.col", "no upload-file"),
        ("--config missing.ini", "cannot read missing.ini"),
        ("--config bad.ini", "bad.ini:2: the key is no flag"),
    ],
)
def test_wrong_usage_is_refused_by_name(tmp_path, environment, flags, message):
    (tmp_path / "bad.ini").write_text("continuous\nhunter2\n")
    words = "--pids", os.getpid(), *flags.split()
    result = run(STACKWEAVE, "gprofiler", *words, env=environment, cwd=tmp_path, check=False)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2 and message in line and "hunter2" not in line
    assert not (tmp_path / "out").exists()
