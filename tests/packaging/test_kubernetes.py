"""The chart, the manifests and the examples, against a real API server that has no nodes."""

import base64
import contextlib
import json
import os
import re
import subprocess

import hosts
import pytest
import yaml
from backends import Pyroscope
from harness import ROOT, STACKWEAVE, client, free_port, run, started, wait_until
from manual import PACKAGING, bash, blocks, unit_capabilities, with_only
from matrix.installs import conda_prefix

CHART = PACKAGING / "kubernetes/chart"
NODES = {"node-a": "127.0.0.2", "node-b": "127.0.0.3", "node-c": "127.0.0.4"}


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        tools = (
            conda_prefix("kubernetes-server", "kubernetes-client", "etcd"),
            conda_prefix("kubernetes-helm"),
        )
        path = ":".join(f"{prefix}/bin" for prefix in tools) + f":{ROOT}/build:/usr/bin:/bin"
        self.options = {"cwd": folder, "env": {"PATH": path, "HOME": str(folder)}}
        (folder / "packaging").symlink_to(PACKAGING)

    def run(self, script):
        return run(*bash(script), **self.options).stdout

    def get(self, kind):
        return json.loads(self.run(f"kubectl -n stackweave get {kind} stackweave -o json"))

    def configure(self, text, script):
        (self.folder / "stackweave.ini").write_text(text)
        self.run(script)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    made = Cluster(tmp_path_factory.mktemp("cluster"))
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port = free_port()
    made.run(f"""
        openssl genrsa -out accounts.key 2048
        echo secret >token
        echo {os.urandom(16).hex()},admin,1,system:masters >users.csv
        kubectl config set-cluster test --server https://127.0.0.1:{port} \
            --certificate-authority tls/apiserver.crt
        kubectl config set-credentials admin --token "$(cut -d, -f1 users.csv)"
        kubectl config set-context test --cluster test --user admin
        kubectl config use-context test""")
    etcd = f"""etcd --unsafe-no-fsync --listen-client-urls {store} --advertise-client-urls {store}
        --listen-peer-urls {peer}"""
    server = f"""kube-apiserver --etcd-servers {store} --bind-address 127.0.0.1 --secure-port {port}
        --advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir tls
        --token-auth-file users.csv --authorization-mode RBAC --service-account-issuer test
        --service-account-key-file accounts.key --service-account-signing-key-file accounts.key
        --disable-admission-plugins ServiceAccount"""
    log = made.folder / "servers.log"
    with log.open("w") as stream, contextlib.ExitStack() as stack:
        options = {"stdout": stream, "stderr": subprocess.STDOUT, **made.options}
        servers = [stack.enter_context(started(*c.split(), **options)) for c in (etcd, server)]

        def is_ready():
            assert all(each.poll() is None for each in servers), log.read_text()[-3000:]
            return made.run("kubectl get --raw /readyz || true") == "ok"

        wait_until(is_ready, 300, 1)
        made.run(blocks("fleet", "Kubernetes")[0])
        yield made


def test_the_chart_is_clean_and_the_manifest_is_made_from_it(tmp_path):
    helm = Cluster(tmp_path)
    helm.run(f"helm lint --strict {CHART}")
    rendering = run("make", "-snC", ROOT, "manifest").stdout.split("\\")[0]
    plain = list(yaml.safe_load_all((PACKAGING / "kubernetes/daemonset.yaml").read_text()))
    assert list(yaml.safe_load_all(helm.run(rendering))) == plain
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert values["capabilities"] == [*unit_capabilities(), "SYS_RESOURCE"]


def test_the_manifests_are_accepted(cluster):
    applying, editing = blocks("fleet", "Without Helm")
    cluster.run(applying)
    cluster.configure("frequency = 7\n", editing)
    assert cluster.get("configmap")["data"] == {"stackweave.ini": "frequency = 7\n"}
    # No controller makes the DaemonSet's pods here, and a pod is checked further than a template.
    template = cluster.get("daemonset")["spec"]["template"]
    template["metadata"]["name"] = "agent"
    (cluster.folder / "pod.json").write_text(
        json.dumps({"apiVersion": "v1", "kind": "Pod"} | template)
    )
    cluster.run("""
        kubectl -n stackweave apply -f pod.json -f packaging/examples/sidecar.yaml
        kubectl delete --wait=false -f packaging/kubernetes/daemonset.yaml""")


@pytest.mark.parametrize("text", ["\ufeffwindow = 5\r\n", "  window = 5\nprofile = on", "\n\n", ""])
def test_the_chart_keeps_a_configs_text(tmp_path, text):
    (tmp_path / "x.ini").write_text(text)
    rendered = Cluster(tmp_path).run(f"helm template x {CHART} --set-file config=x.ini")
    assert next(yaml.safe_load_all(rendered))["data"]["stackweave.ini"].rstrip() == text.rstrip()


def test_the_other_examples_parse():
    compose = conda_prefix("docker-compose") / "bin/docker-compose"
    run(compose, "--file", PACKAGING / "examples/compose.yaml", "config", "--quiet")
    assert json.loads((PACKAGING / "examples/ecs-task.json").read_text())["pidMode"] == "task"


def project(cluster, volume):
    """Updates the volume as a kubelet does: a new folder, and one link that moves to it."""
    secrets = cluster.get("secret")["data"]
    files = {name: base64.b64decode(text).decode() for name, text in secrets.items()}
    version = volume / f"..{os.urandom(4).hex()}"
    version.mkdir(parents=True)
    for name, text in (files | cluster.get("configmap")["data"]).items():
        (version / name).write_text(text)
        if not (volume / name).is_symlink():
            (volume / name).symlink_to(f"..data/{name}")
    (volume / "..new").symlink_to(version.name)
    (volume / "..new").rename(volume / "..data")


def start_node(host, name, container, volume):
    """Starts the agent as the DaemonSet says, and a pod beside it."""
    facts = {"spec.nodeName": name, "status.podIP": NODES[name]}
    values = {v["name"]: facts[v["valueFrom"]["fieldRef"]["fieldPath"]] for v in container["env"]}
    arguments = [re.sub(r"\$\((\w+)\)", lambda m: values[m[1]], each) for each in container["args"]]
    host.agent = host.start(
        *with_only(container["securityContext"]["capabilities"]["add"]),
        *(STACKWEAVE, *arguments, "-c", volume / "stackweave.ini"),
        stderr=host.stack.enter_context(host.log_file.open("w")),
    )
    host.await_log("started")
    identity = name[-1] * 64
    host.write(f"/var/log/containers/cart-{name[-1]}-0_prod_app-{identity}.log", "")
    host.burn(3600, cgroup=f"kubepods/pod1/{identity}")


def test_three_agents_follow_one_edit(cluster, tmp_path):
    (installing,) = blocks("fleet", "With Helm")
    volume = tmp_path / "volume"
    with Pyroscope() as server, contextlib.ExitStack() as stack:
        config = f"""cloud-metadata = off\nwindow = 1\nfrequency = 199\nlabel = edit=0
            [upload main]\nurl = {server.url}\ntoken-file = {volume}/token\n"""
        cluster.configure(config, installing)
        daemonset = cluster.get("daemonset")
        project(cluster, volume)
        (container,) = daemonset["spec"]["template"]["spec"]["containers"]
        nodes = []
        for name in NODES:
            (tmp_path / name).mkdir()
            nodes.append(stack.enter_context(hosts.host(tmp_path / name)))
            start_node(nodes[-1], name, container, volume)

        def uploaded(edit):
            names = "hostname", "namespace", "pod", "service_name"
            samples = (s for s in server.samples if "heavy" in s.names and s.labels["edit"] == edit)
            return {tuple(sample.labels.get(name) for name in names) for sample in samples}

        wanted = {(n, "prod", f"cart-{n[-1]}-0", f"cart-{n[-1]}") for n in NODES}
        wait_until(lambda: len(uploaded("0")) >= len(wanted), 90, 0.2)
        assert uploaded("0") == wanted

        rule = "[rule one]\nmatch-host = node-c\nservice = renamed\n"
        cluster.configure(config.replace("edit=0", "edit=1") + rule, installing)
        assert cluster.get("daemonset")["spec"] == daemonset["spec"], "the pods would restart"
        project(cluster, volume)
        wanted = {(*row[:3], "renamed" if row[0] == "node-c" else row[3]) for row in wanted}
        wait_until(lambda: len(uploaded("1")) >= len(wanted), 90, 0.2)
        assert uploaded("1") == wanted
        assert {request.headers["Authorization"] for request in server.requests} == {
            "Bearer secret"
        }
        port, probe = container["ports"][0]["containerPort"], container["livenessProbe"]["httpGet"]
        for node, address in zip(nodes, NODES.values(), strict=True):
            assert client.open(f"http://{address}:{port}{probe['path']}", timeout=30).status == 200
            assert node.log.count("started") == node.log.count("took new settings") == 1
