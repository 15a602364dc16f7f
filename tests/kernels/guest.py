"""Runs a command as root on one of Debian's kernels, under qemu.

    tests/kernels/run 5.10 build/stackweave record -o /tmp/x.folded -- build/workloads/shares-c 2
    tests/kernels/run 6.1 tests/python -m pytest tests/e2e/test_python.py -k shares

The guest has two CPUs, loopback only, and this machine's files, read-only, with an empty /tmp and
/run. So build first. The command keeps its folder, PATH, stdout, stderr and exit status.
GUEST_SECONDS (900) bounds the run. The CPU is emulated, and about ten times slower; ACCEL=kvm
uses KVM, which is not the default because it can hang inside another virtual machine.
"""

import contextlib
import lzma
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from matrix.installs import cached, output_of, unpack_debian

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[1]
RELEASES = {"5.10": 11, "6.1": 12, "6.12": 13}
MODULES = ("virtio_pci", "9pnet_virtio", "9p")
KEPT_VARIABLES = ("PATH", "HOME", "LANG", "CI", "MATRIX", "TEST_CACHE")


def copy_modules(root, folder):
    """Copies the modules that reach the host's files, named to sort in their load order."""
    (version,) = (path.name for path in (root / "lib/modules").iterdir())
    output_of("/sbin/depmod", "--basedir", root, version)
    plan = output_of("/sbin/modprobe", "-d", root, "-S", version, "--show-depends", "-a", *MODULES)
    paths = [line.split()[1] for line in plan.splitlines() if line.startswith("insmod ")]
    folder.mkdir(parents=True)
    for index, path in enumerate(dict.fromkeys(paths)):
        with (lzma.open if path.endswith(".xz") else open)(path, "rb") as module:
            (folder / f"{index:02}.ko").write_bytes(module.read())


def install_kernel(version):
    def fill(folder):
        with tempfile.TemporaryDirectory() as temporary:
            root = Path(temporary)
            unpack_debian(RELEASES[version], ["linux-image-amd64"], root, only="linux-*")
            copy_modules(root, folder / "modules")
            shutil.copy(next(root.glob("boot/vmlinuz-*")), folder / "kernel")

    return cached(f"linux-{version}", fill)


def write_initramfs(kernel, command, folder):
    tree = folder / "tree"
    shutil.copytree(kernel / "modules", tree / "modules")
    for name in ("bin", "dev", "host", "repository"):
        (tree / name).mkdir()
    shutil.copy("/bin/busybox", tree / "bin")
    (tree / "bin/sh").symlink_to("busybox")
    shutil.copy(HERE / "init", tree)
    (tree / "repository-path").write_text(str(REPOSITORY))
    variables = [f"{name}={os.environ[name]}" for name in KEPT_VARIABLES if name in os.environ]
    job = [
        "env",
        "--chdir",
        os.getcwd(),
        "IN_GUEST=1",
        "XDG_CACHE_HOME=/tmp/cache",
        *variables,
        *command,
    ]
    (tree / "job").write_text(f"exec {shlex.join(job)}\n")
    output_of("sh", "-c", "find . | cpio --create --format newc >../initramfs", cwd=tree)
    return folder / "initramfs"


def share(tag, path):
    options = "security_model=none,readonly=on,multidevs=remap"
    return ["-virtfs", f"local,path={path},mount_tag={tag},{options}"]


@contextlib.contextmanager
def path_to(stream):
    """A path that leads to one of our streams. Opening /dev/stdout would lose a file's offset."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=stream) as relay:
        yield f"/proc/{os.getpid()}/fd/{relay.stdin.fileno()}"


def run(version, command):
    kernel = install_kernel(version)
    with (
        tempfile.TemporaryDirectory() as temporary,
        path_to(sys.stdout) as stdout,
        path_to(sys.stderr) as stderr,
    ):
        folder = Path(temporary)
        console, status = folder / "console", folder / "status"
        qemu = ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot"]
        qemu += ["-accel", os.environ.get("ACCEL", "tcg"), "-cpu", "max", "-smp", "2", "-m", "3G"]
        qemu += ["-kernel", kernel / "kernel", "-initrd", write_initramfs(kernel, command, folder)]
        qemu += ["-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"]
        qemu += share("host", "/") + share("repository", REPOSITORY)
        for index, path in enumerate((console, stdout, stderr, status)):
            qemu += ["-chardev", f"file,id=port{index},path={path}"]
            qemu += ["-serial", f"chardev:port{index}"]
        limit = ["timeout", "--foreground", os.environ.get("GUEST_SECONDS", "900")]
        subprocess.run([*limit, *qemu], stdin=subprocess.DEVNULL, check=False)
        if status.exists() and status.read_text():
            return int(status.read_text())
        print(console.read_text(errors="replace") if console.exists() else "", file=sys.stderr)
        return f"The {version} guest stopped before the command ended."


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in RELEASES:
        sys.exit(f"usage: tests/kernels/run {'|'.join(RELEASES)} COMMAND...")
    sys.exit(run(sys.argv[1], sys.argv[2:]))
