"""Services, containers and pods, and the rules that match on them."""

import json
import os
import subprocess

import harness
import hosts
import pprof
import pytest
from harness import STACKWEAVE, WORKLOADS, run, wait_until
from hosts import labels_of, seconds_by

FAST = "frequency = 997\n"
DOCKER, CONTAINERD, CRIO, KUBELET = (digit * 64 for digit in "1234")


def start_containers(host, choice=None):
    """Each runtime's state files, as it writes them, and a program in each one's cgroup."""
    chosen = {"stackweave.profile": choice} if choice else {}
    docker = {"Name": "/shop", "Config": {"Image": "shop:1", "Labels": chosen}}
    host.write(f"/var/lib/docker/containers/{DOCKER}/config.v2.json", json.dumps(docker))
    annotations = {
        "io.kubernetes.cri.container-name": "app",
        "io.kubernetes.cri.sandbox-name": "cart-7d9f8b6c5d-x2x9k",
        "io.kubernetes.cri.sandbox-namespace": "prod",
        "io.kubernetes.cri.image-name": "cart:2",
        **chosen,
    }
    host.write(
        f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{CONTAINERD}/config.json",
        json.dumps({"annotations": annotations}),
    )
    annotations = {
        "io.kubernetes.container.name": "db",
        "io.kubernetes.pod.name": "store-0",
        "io.kubernetes.pod.namespace": "batch-eu",
        "io.kubernetes.cri-o.ImageName": "db:3",
        "io.kubernetes.cri-o.Annotations": json.dumps(chosen),
    }
    host.write(
        f"/run/containers/storage/overlay-containers/{CRIO}/userdata/config.json",
        json.dumps({"annotations": annotations}),
    )
    host.write(f"/var/log/containers/proxy-4kq7z_kube-system_main-{KUBELET}.log", "")
    return [
        host.burn(0.1, name="docker", cgroup=f"system.slice/docker-{DOCKER}.scope"),
        host.burn(0.1, name="containerd", cgroup=f"kubepods/cri-containerd-{CONTAINERD}.scope"),
        host.burn(0.1, name="crio", cgroup=f"kubepods/crio-{CRIO}.scope/container"),
        host.burn(0.1, name="kubelet", cgroup=f"kubepods/burstable/pod1/{KUBELET}"),
    ]


def test_each_runtimes_containers_are_named(host):
    host.start_agent(FAST)
    host.run_all(*start_containers(host))
    samples = host.stop_agent()
    keys = ("service", "container", "container_id", "image", "pod", "namespace")
    for process, values in {
        "docker": ("shop", "shop", DOCKER, "shop:1", None, None),
        "containerd": ("cart", "app", CONTAINERD, "cart:2", "cart-7d9f8b6c5d-x2x9k", "prod"),
        "crio": ("store", "db", CRIO, "db:3", "store-0", "batch-eu"),
        "kubelet": ("proxy", "main", KUBELET, None, "proxy-4kq7z", "kube-system"),
    }.items():
        wanted = {key: value for key, value in zip(keys, values, strict=True) if value}
        assert labels_of(samples, process) == wanted


def test_the_service_is_the_first_name_that_there_is(host):
    rule = "[rule r]\nmatch-unit = ruled\nservice = by-rule\nlabel = team=pay\n"
    host.start_agent(f"{FAST}label = site=ams\n{rule}")
    own = {"OTEL_SERVICE_NAME": "by-variable", "PASSWORD": "hunter2"}
    host.run_all(
        host.burn(0.1, name="a", cgroup="ruled.service", env=own),
        host.burn(0.1, name="b", cgroup="other.service", env=own),
        host.burn(0.1, name="c", cgroup=r"my\x2dunit.service"),
        host.burn(0.1, name="a-name-of-over-fifteen-letters", cgroup="session-1.scope"),
        host.start(
            "/usr/bin/python3",
            "-B",
            WORKLOADS / "python/shares.py",
            0.1,
            "hunter2",
            cgroup="p.scope",
        ),
    )
    samples = host.stop_agent()
    assert labels_of(samples, "a") == {
        "service": "by-rule",
        "unit": "ruled.service",
        "team": "pay",
        "site": "ams",
    }
    services = [
        labels_of(samples, name)["service"] for name in ("b", "c", "a-name-of-over-", "python3")
    ]
    assert services == ["by-variable", "my-unit", "a-name-of-over-fifteen-letters", "shares"]
    assert not [text for window in host.windows() for text in window.texts if "hunter2" in text]


def test_no_argument_or_account_becomes_a_label(host):
    code = "for i in range(3000000): pass"
    host.start_agent(FAST)
    host.run_all(
        host.start("/usr/bin/python3", f"-c{code}", "hunter2", cgroup="a.scope"),
        host.start("/usr/bin/python3", "-BSc", code, "hunter2", cgroup="a.scope"),
        host.start("/usr/bin/ruby", "-e3000000.times {}", "hunter2", cgroup="a.scope"),
        host.start("node", "--eval=for (let i = 0; i < 1e8; i++);", "hunter2", cgroup="a.scope"),
        host.burn(0.1, name="mine", cgroup="sync@hunter2.service"),
    )
    assert labels_of(host.stop_agent(), "mine") == {"service": "sync", "unit": "sync@.service"}
    assert not [text for window in host.windows() for text in window.texts if "hunter2" in text]


def test_a_process_that_is_off_is_on_once_it_loads_the_runtime_of_a_rule(host):
    source = host.folder / "late.c"
    source.write_text(
        "#include <dlfcn.h>\n#include <time.h>\n"
        "int main(int argc, char **argv) { while (clock() < 300000);"
        'int (*run)(int, char **) = dlsym(dlopen("libpython3.11.so.1.0", RTLD_NOW | RTLD_GLOBAL),'
        '"Py_BytesMain"); return run(argc, argv); }'
    )
    run("cc", "-o", host.folder / "late", source)
    host.start_agent(FAST + "profile = off\n[rule r]\nmatch-runtime = python\nprofile = on\n")
    arguments = ("-B", WORKLOADS / "python/shares.py", 1.5)
    host.run_all(host.start(host.folder / "late", *arguments, env={"PYTHONHOME": "/usr"}))
    assert any("heavy_[p]" in sample.names for sample in host.stop_agent())


def test_a_program_that_is_first_sampled_in_its_exec_still_has_its_say(host):
    host.start_agent("frequency = 9999\ncpu-budget = 100\n")
    # New processes keep the agent awake, and so many arguments take the kernel a while.
    host.start(harness.ROOT / "build/workloads/scale", "spawn", 1000, 60)
    command = f"OTEL_SERVICE_NAME=own {hosts.SHARES} 0.05 $many"
    loop = f"many=$(seq 100000); for i in $(seq 20); do {command}; done"
    host.run_all(host.start("sh", "-c", loop))
    running = [sample for sample in host.stop_agent() if "run" in sample.names]
    seconds = seconds_by([s for s in running if s.labels["process"] == "shares-c"], "service")
    assert seconds["own"] > 0.97 * seconds.total(), seconds


def test_a_program_goes_by_the_link_that_it_was_run_by(host):
    (host.folder / "linked").symlink_to(hosts.SHARES)
    host.start_agent(FAST)
    host.run_all(host.burn(0.1, name="linked", cgroup="some.scope"))
    assert labels_of(host.stop_agent(), "linked")["service"] == "linked"


def test_programs_too_short_to_read_have_their_parents_container(host):
    host.write(f"/var/lib/docker/containers/{DOCKER}/config.v2.json", '{"Name": "/shop"}')
    host.start_agent("frequency = 4999\n")
    loop = "for i in $(seq 300); do /bin/true; done"
    host.run_all(host.start("sh", "-c", loop, cgroup=f"docker/{DOCKER}"))
    seconds = seconds_by(
        [s for s in host.stop_agent() if s.labels["process"] == "true"], "container"
    )
    assert seconds["shop"] > 0.95 * seconds.total()


@pytest.mark.parametrize(
    ("config", "choice", "profiled"),
    [
        ("[rule r]\nmatch-namespace = batch-*, kube-*\nprofile = off", "on", "docker containerd"),
        ("profile = off\n[rule r]\nmatch-pod = cart-*\nprofile = on", None, "containerd"),
        ("profile = opt-in", "true", "docker containerd crio"),
        ("", "off", "kubelet"),
        (
            "host-name = web-1\nlabel = site=ams\n"
            "[rule a]\nmatch-host = WEB-*\nmatch-host-label = site=a*\nmatch-container = shop\n"
            "profile = off\n[rule b]\nmatch-host = db-*\nprofile = off",
            None,
            "containerd crio kubelet",
        ),
    ],
)
def test_rules_and_labels_switch_containers_on_and_off(host, config, choice, profiled):
    host.start_agent(FAST + config)
    host.run_all(*start_containers(host, choice))
    found = set(seconds_by(host.stop_agent(), "process"))
    assert found & {"docker", "containerd", "crio", "kubelet"} == set(profiled.split())


def test_a_runtime_and_a_variable_switch_processes_off(host):
    host.start_agent(FAST + "[rule r]\nmatch-runtime = python\nprofile = off\n")
    host.run_all(
        host.start(
            "/usr/bin/python3",
            "-B",
            WORKLOADS / "python/shares.py",
            0.1,
            env={"STACKWEAVE_PROFILE": "on"},
        ),
        host.burn(0.1, name="shy", env={"STACKWEAVE_PROFILE": "off"}),
        host.burn(0.1, name="plain"),
    )
    samples = host.stop_agent()
    assert labels_of(samples, "plain")
    assert not [s for s in samples if s.labels["process"] == "shy" and "main" in s.names]
    assert not [s for s in samples if any(name.endswith("_[p]") for name in s.names)]


def test_a_real_podman_container_has_its_names_and_symbols(tmp_path):
    image, name = f"localhost/stackweave-test:{os.getpid()}", f"stackweave-test-{os.getpid()}"
    run("cc", "-O2", "-static", "-o", tmp_path / "inside", WORKLOADS / "native/shares.c")
    run("tar", "-C", tmp_path, "-cf", tmp_path / "image.tar", "--remove-files", "inside")
    podman = ("podman", "--runtime", "runc", "--cgroup-manager", "cgroupfs")
    limits = ("--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024")
    try:
        run(*podman, "import", tmp_path / "image.tar", image)
        run(
            *podman, "run", "-d", "--name", name, "--network", "none", *limits, image, "/inside", 60
        )
        pid = run(*podman, "inspect", "-f", "{{.State.Pid}}", name).stdout.strip()
        arguments = ("-p", pid, "-f", 499, "--window", 1, "--cloud-metadata", "off")
        agent = (
            STACKWEAVE,
            "agent",
            "-c",
            os.devnull,
            "--state-dir",
            tmp_path / "state",
            *arguments,
        )
        with harness.started(*agent, stderr=subprocess.DEVNULL):
            paths = wait_until(lambda: list(tmp_path.glob("state/history/*.pb.gz")))
    finally:
        run(*podman, "rm", "-f", "-t", 0, name, check=False)
        run(*podman, "rmi", "-f", image, check=False)
    samples = pprof.read(paths[0]).samples
    labels = labels_of(samples, "inside")
    assert (labels["service"], labels["container"], labels["image"]) == (name, name, image)
    assert all({"_start", "main", "run"} <= set(sample.names) for sample in samples)
