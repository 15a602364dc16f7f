"""Debian roots, booted by their own systemd in a container that has only loopback."""

import contextlib
import hashlib
import os
import signal
import subprocess
from pathlib import Path

import pprof
import workload_list
from harness import ROOT, children_of, inside, own_cgroup, run, started, wait_until
from manual import DEB, bash, blocks
from matrix.installs import CODENAMES, apt_options, cached, debian_mirror, debian_root, output_of

BOOT = (
    *("systemd-nspawn", "--quiet", "--boot", "--register=no", "--keep-unit", "--private-network"),
    *("--link-journal=no", "--console=pipe", "--resolv-conf=off", "--timezone=off"),
    *("--capability=all", "--system-call-filter=bpf perf_event_open"),
    *(f"--bind-ro={ROOT}/{name}:/src/{name}" for name in ("build", "packaging")),
)
MOUNT = (
    "mount -t tmpfs none /run && "
    'mount -t overlay none -o "lowerdir=$0,upperdir=upper,workdir=work" root && exec "$@"'
)
CONFIG = "/etc/stackweave/stackweave.ini"
QUICK = "frequency = 199\nwindow = 1\ncloud-metadata = off\n"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def bootstrapped():
    """A minimal Debian 12, with what Ansible needs."""

    def fill(root):
        packages = "--include=systemd,systemd-sysv,dbus,python3,python3-apt"
        output_of(
            "debootstrap", "--variant=minbase", packages, CODENAMES[12], root, debian_mirror()
        )

    return cached("debootstrap12", fill)


def apt_files():
    """A layer with the lists and archives that apt needs to install the package offline."""

    def fill(layer):
        folder = layer / "var/cache/apt"
        status = f"-oDir::State::status={bootstrapped()}/var/lib/dpkg/status"
        output_of("apt-get", *apt_options(12, folder), status, "install", "-dy", DEB)
        (layer / "etc/apt").mkdir(parents=True)
        (folder / "sources.list").rename(layer / "etc/apt/sources.list")
        settings = 'Dir::State::Lists "/var/cache/apt/lists";\nAPT::Install-Recommends "false";\n'
        (layer / "etc/apt/apt.conf").write_text(settings)

    needs = output_of("dpkg-deb", "--field", DEB, "Depends")
    return cached(f"apt-{hashlib.sha256(needs.encode()).hexdigest()[:12]}", fill)


def unpacked(release):
    return debian_root(release, "systemd", "bash", "base-files", "mount", "sed", "tar", "gzip")


class Machine:
    def __init__(self, init):
        self.init = init
        self.enter = ("nsenter", "-t", init, "--all", "env", "-i", "-C", "/src", f"PATH={PATH}")

    def path(self, path):
        return Path(f"/proc/{self.init}/root{path}")

    def run(self, script, **options):
        return run(*self.enter, *bash(script), timeout=600, **options).stdout.strip()

    def unit(self, name):
        return self.run(f"systemctl show stackweave --value --property {name}")

    @property
    def log(self):
        return self.run("journalctl --unit stackweave --output cat", check=False)

    def wait(self, test, seconds=120):
        try:
            return wait_until(test, seconds, 0.5)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log}") from None

    def expect_mixed_profile(self):
        """Under the unit, with a program in each language, and a user's own as a service."""
        assert self.unit("ActiveState") == "active", self.log
        agent = self.unit("MainPID")
        assert "CLOUD_METADATA=off" in self.path(f"/proc/{agent}/environ").read_text()
        with self.path(CONFIG).open("a") as config:
            config.write(QUICK)
        self.run("""
            install -D -o 1000 -m 700 build/workloads/shares-go /home/user/own
            chown 1000 /home/user && chmod 700 /home/user
            echo user:x:1000:1000::/: >>/etc/passwd
            cd /run/systemd/system
            printf '[Service]\\nUser=user\\nExecStart=/home/user/own 3600' >own.service
            systemctl start own""")
        missing = {("own", "main.heavy"), *((None, each.frame) for each in workload_list.DEMO)}
        read, kernel = set(), set()

        def has_all():
            for path in set(self.path("/var/lib/stackweave").glob("history/*.pb.gz")) - read:
                read.add(path)
                for sample in pprof.read(path).samples:
                    service = "own" if sample.labels["service"] == "own" else None
                    missing.difference_update((service, name) for name in sample.names)
                    kernel.update(name for name in sample.names if name.endswith("_[k]"))
            return not missing and "do_syscall_64_[k]" in kernel

        with workload_list.running(workload_list.DEMO, ("nsenter", "-t", self.init, "--pid")):
            try:
                self.wait(has_all)
            except AssertionError as error:
                raise AssertionError(f"{missing}, {len(kernel)} kernel names: {error}") from None
        self.run("systemctl stop own && systemctl reload stackweave")
        self.run(blocks("host", "Using it")[0])
        assert self.path("/src/last-hour.html").stat().st_size > 0
        assert self.unit("MainPID") == agent and "cannot" not in self.log, self.log
        assert "no better one works" not in self.log, self.log


@contextlib.contextmanager
def booted(folder, *layers):
    """Boots these folders, the top one first. Changes go to `folder`."""
    for name in ("upper/etc/systemd/system.conf.d", "work", "root"):
        (folder / name).mkdir(parents=True)
    (folder / "upper/etc/machine-id").write_text(os.urandom(16).hex() + "\n")
    (folder / "upper/etc/systemd/system.conf.d/test.conf").write_text(
        "[Manager]\nDefaultEnvironment=STACKWEAVE_CLOUD_METADATA=off\n"
    )
    mount = ("unshare", "--mount", "sh", "-c", MOUNT, ":".join(map(str, layers)))
    environment = {"PATH": PATH, "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1"}
    console = folder / "console"
    with own_cgroup() as cgroup, console.open("w") as log:
        command = (*inside(cgroup), *mount, *BOOT, "--directory", folder / "root")
        options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        with started(*command, cwd=folder, env=environment, **options) as nspawn:

            def init():
                assert nspawn.poll() is None, console.read_text()
                for child in children_of(nspawn.pid):
                    if Path(f"/proc/{child}/root/run/systemd/private").exists():
                        return child

            machine = Machine(wait_until(init, 120))
            try:
                machine.run("systemctl is-system-running --wait", check=False)
                yield machine
            finally:
                os.kill(machine.init, signal.SIGKILL)
                nspawn.wait(60)
