"""The package, `make install` and the Ansible role, on a Debian 12 that debootstrap made."""

import json
import os
import re
import shlex

import pytest
from harness import ROOT, Profile, run
from machines import CONFIG, QUICK, apt_files, booted, bootstrapped
from manual import DEB, TARBALL, VERSION, bash, blocks, build, unit_capabilities, with_only

UNREACHABLE = "[upload away]\nurl = http://127.0.0.1:9\n"


@pytest.fixture
def machine(tmp_path):
    build("The Debian package")
    with booted(tmp_path, apt_files(), bootstrapped()) as made:
        yield made


def test_the_package_profiles_and_survives_an_upgrade(machine):
    machine.run(build("The Debian package"))
    assert machine.unit("UnitFileState") == "enabled"
    machine.expect_mixed_profile()

    with machine.path(CONFIG).open("a") as config:
        config.write(UNREACHABLE)
    state = machine.path("/var/lib/stackweave")
    machine.wait(lambda: list(state.glob("queue-v1/away/*.pb.gz")))
    kept, text = set(state.rglob("*.pb.gz")), machine.path(CONFIG).read_text()
    agent = machine.unit("MainPID")
    machine.run(f"""
        dpkg-deb --raw-extract build/{DEB.name} /tmp/next
        sed -i 's/^Version: .*/&.1/' /tmp/next/DEBIAN/control
        dpkg-deb -Znone --build /tmp/next && apt-get install -y /tmp/next.deb""")
    assert machine.run("dpkg-query --show stackweave").endswith(f"{VERSION}.1")
    assert machine.unit("ActiveState") == "active" and machine.unit("MainPID") != agent
    assert kept <= set(state.rglob("*.pb.gz")) and machine.path(CONFIG).read_text() == text

    machine.run("systemctl disable --now stackweave && dpkg --install /tmp/next.deb")
    assert (machine.unit("UnitFileState"), machine.unit("ActiveState")) == ("disabled", "inactive")
    machine.run("apt-get purge -y stackweave")
    assert machine.run("find /etc /usr /var/lib -name 'stackweave*'") == ""


def test_make_install_from_a_clone(machine, tmp_path):
    building, starting = blocks("host", "From source")
    run("git", "-c", "safe.directory=*", "clone", f"file://{ROOT}", tmp_path / "clone")
    environment = os.environ | {"DESTDIR": str(machine.path("/")), "MAKEFLAGS": "-j2"}
    run(*bash(building), cwd=tmp_path / "clone", env=environment, timeout=1800)
    libraries = run("dpkg-deb", "--field", DEB, "Depends").stdout.strip()
    machine.run(f"apt-get satisfy -y '{libraries}'")
    machine.run(starting)
    machine.expect_mixed_profile()


@pytest.mark.parametrize("package", [DEB, TARBALL], ids=["deb", "tarball"])
def test_the_role_changes_nothing_the_second_time(machine, tmp_path, package):
    build("The tarball")
    # In place of ssh, whose last argument is the command.
    enter = tmp_path / "enter"
    enter.write_text(f'#!/bin/bash\nexec {shlex.join(map(str, machine.enter))} sh -c "${{!#}}"\n')
    enter.chmod(0o755)
    variables = {
        "ansible_ssh_executable": str(enter),
        "ansible_ssh_transfer_method": "piped",
        "ansible_pipelining": True,
        "ansible_user": "root",
        "ansible_python_interpreter": "/usr/bin/python3",
        "stackweave_token": "secret",
    }
    (tmp_path / "inventory").write_text(json.dumps({"all": {"hosts": {"root": variables}}}))
    for name in ("build", "packaging"):
        (tmp_path / name).symlink_to(ROOT / name)
    script = blocks("fleet", "Ansible")[0].replace(DEB.name, package.name)
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "LC_ALL": "C.UTF-8"}

    def play(config):
        (tmp_path / "stackweave.ini").write_text(config)
        result = run(
            *bash(script), cwd=tmp_path, env=environment, input="", check=False, timeout=900
        )
        assert (result.returncode == 0) == (config != "no = good\n"), result.stdout + result.stderr
        return int(re.search(r"changed=(\d+)", result.stdout)[1])

    assert play(QUICK) > 0
    agent = machine.unit("MainPID")
    assert machine.log.count("started:") == machine.log.count("started: 199 Hz") == 1
    assert machine.path("/etc/stackweave/token").stat().st_mode & 0o777 == 0o600
    assert play(QUICK) == 0
    assert play("no = good\n") == 0
    assert play(QUICK + UNREACHABLE) == 1
    machine.wait(lambda: "took new settings" in machine.log)
    assert machine.unit("MainPID") == agent


def test_the_units_capabilities_suffice_on_debians_own_kernel(tmp_path):
    record = "build/stackweave record --sampler bpf -o /tmp/x.folded -- build/workloads/shares-c 1"
    command = (*with_only(unit_capabilities()), "sh", "-c", f"{record} >&2 && cat /tmp/x.folded")
    result = run(ROOT / "tests/kernels/run", "6.1", *command, cwd=ROOT, timeout=900)
    (tmp_path / "x.folded").write_text(result.stdout)
    assert Profile.read(tmp_path / "x.folded").share("main", "run", "heavy") > 0
