"""The image under podman, on a make-believe host that has a container storage of its own."""

import os
import re
import signal

import hosts
import pprof
import pytest
from harness import ROOT, WORKLOADS, run, wait_until
from machines import QUICK
from manual import VERSION, bash, blocks, unit_capabilities
from matrix.installs import debian_root

ARCHIVE = ROOT / f"build/stackweave-{VERSION}-image.tar"
PRIVATE = "for f in /run /dev/shm /var/lib/containers; do mount --mkdir -t tmpfs none $f; done\n"
PODMAN = """
[containers]
netns = "none"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
pull_policy = "never"
"""
APP = """
tar -c -C {root} . -C {workloads} shares.py cpu.py | podman import --change USER=1000 \
    --change ENV=OTEL_SERVICE_NAME=shop \
    --change 'CMD ["/usr/bin/python3.9", "/shares.py", "3600"]' - registry.example.com/shop:1
"""


class Engine:
    def __init__(self, host):
        self.host = host
        self.environment = os.environ | {"CONTAINERS_CONF": str(host.folder / "containers.conf")}
        (host.folder / "containers.conf").write_text(PODMAN)
        (host.folder / "stackweave").mkdir()
        (host.folder / "stackweave/stackweave.ini").write_text(QUICK + "verbose = on\n")

    def run(self, script):
        enter = ("nsenter", "-t", self.host.init, "-p", "-m", "env", "-C", self.host.folder)
        return run(*enter, *bash(script), env=self.environment, timeout=600).stdout

    @property
    def log(self):
        return self.run("podman logs stackweave 2>&1")

    def samples(self):
        """All of them, once the app has spent half a second in `heavy`."""
        volume = f"/proc/{self.host.init}/root/var/lib/containers/storage/volumes/stackweave/_data"
        windows = {}

        def enough():
            for name in (
                os.listdir(f"{volume}/history") if os.path.isdir(f"{volume}/history") else ()
            ):
                if name.endswith(".pb.gz") and name not in windows:
                    windows[name] = pprof.read(f"{volume}/history/{name}").samples
            found = [sample for samples in windows.values() for sample in samples]
            return sum(s.weight for s in found if "heavy_[p]" in s.names) > 0.5e9 and found

        try:
            return wait_until(enough, 90, 0.5)
        except AssertionError:
            raise AssertionError(self.log) from None


@pytest.fixture(scope="module")
def with_images(tmp_path_factory):
    with hosts.host(tmp_path_factory.mktemp("podman")) as host:
        engine = Engine(host)
        # Podman keeps its locks there.
        engine.run("mount -t tmpfs none /dev/shm")
        # The build needs dpkg's database, which the make-believe host hides.
        building = PRIVATE + blocks("container", "In a container")[0]
        run("unshare", "--mount", *bash(building), cwd=ROOT, env=engine.environment, timeout=900)
        engine.run(f"podman load --input {ARCHIVE}")
        root = debian_root(11, "python3.9")
        engine.run(APP.format(root=root, workloads=WORKLOADS / "python"))
        yield engine


@pytest.fixture
def engine(with_images):
    outsider = with_images.host.burn(3600, name="outsider")
    yield with_images
    os.killpg(outsider.pid, signal.SIGKILL)
    with_images.run("podman pod rm -aft0; podman rm -aft0; podman volume rm -af")


def test_the_image_is_small(with_images):
    assert ARCHIVE.stat().st_size < 25e6


def test_a_host_agent_sees_the_host_and_names_its_containers(engine):
    (command,) = blocks("container", "As the host's agent")
    named = re.findall(r"\w+", ",".join(re.findall(r"--cap-add=(\S+)", command)))
    assert sorted(named) == sorted(unit_capabilities())
    engine.run("podman run --detach --name app registry.example.com/shop:1")
    engine.run(command)
    samples = engine.samples()
    assert "using the bpf sampler" in engine.log
    assert any(s.labels["process"] == "outsider" and "heavy" in s.names for s in samples)
    app = {(s.labels["container"], s.labels["image"]) for s in samples if "heavy_[p]" in s.names}
    assert app == {("app", "registry.example.com/shop:1")}
    engine.run(blocks("container", "Reading the history")[0])
    assert (engine.host.folder / "all.html").stat().st_size > 0


@pytest.mark.parametrize("sampler", ["ptrace", "bpf"])
def test_a_sidecar_names_the_apps_frames_and_sees_only_its_pod(engine, sampler):
    pod, ptrace, bpf = blocks("container", "As a sidecar")
    engine.run(pod.replace("pod create", "pod create --network none"))
    engine.run(ptrace if sampler == "ptrace" else bpf)
    samples = engine.samples()
    assert f"using the {sampler} sampler" in engine.log
    assert not any(sample.labels["process"] == "outsider" for sample in samples)
    app = [sample for sample in samples if "heavy_[p]" in sample.names]
    assert {(s.labels["service"], s.labels["pod"]) for s in app} == {("shop", "shop")}
    whole = sum(sample.weight for sample in app if "Py_BytesMain" in sample.names)
    assert whole > 0.95 * sum(sample.weight for sample in app)
    engine.run("podman stop stackweave")
    assert engine.run("podman inspect --format '{{.State.ExitCode}}' stackweave") == "0\n"
