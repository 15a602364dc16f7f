"""containers.py COUNT SECONDS: Python in that many containers, which keep about one CPU busy.

As under a container runtime, each has mount and PID namespaces and an overlay of one image.
"""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import run, started
from matrix.installs import debian_root

ENTER = """
mount -n -t overlay -o "lowerdir=$1,upperdir=$2/upper,workdir=$2/work" overlay "$2/root" &&
exec chroot "$2/root" /usr/bin/python3.11 -BIS -c "$3" "$4" "$5"
"""
PROGRAM = """
import sys, time

def heavy(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        sum(i * i for i in range(2000))

count, end = int(sys.argv[1]), time.monotonic() + float(sys.argv[2])
print(flush=True)
sys.stdin.readline()
while time.monotonic() < end:
    heavy(0.005)
    time.sleep(0.005 * count)
"""


def main(count, seconds):
    image = debian_root(12, "python3.11-minimal")
    with tempfile.TemporaryDirectory() as layers, contextlib.ExitStack() as stack:
        run("mount", "-n", "-t", "tmpfs", "layers", layers)
        containers = []
        for number in range(int(count)):
            folder = Path(layers, str(number))
            for name in ("upper", "work", "root"):
                (folder / name).mkdir(parents=True)
            command = "unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", ENTER
            arguments = "sh", image, folder, PROGRAM, count, seconds
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            containers.append(stack.enter_context(started(*command, *arguments, **pipes)))
        assert all(container.stdout.readline() for container in containers)
        run("umount", "-n", layers)
        for container in containers:
            container.stdin.close()
        print("ready", flush=True)
        for container in containers:
            container.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
