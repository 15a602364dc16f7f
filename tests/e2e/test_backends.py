"""What each backend is sent. Agents deliver these windows, each to servers of its own."""

from dataclasses import replace
from itertools import product

import pprof
import pytest
from backends import Otlp, Pyroscope, Studio
from pprof import Frame, weights_by_stack
from uploading import SMALL, Agent, Fleet, made_up, weights_by

KINDS = Pyroscope, Otlp, Studio
each_kind = pytest.mark.parametrize("kind", KINDS)

FACTS = {
    "hostname": "web-1",
    "kernel": "6.1.0",
    "cpu_count": "8",
    "cpu_percent": "12.3",
    "memory_bytes": str(16 << 30),
    "memory_percent": "40.0",
    "cloud": "aws",
    "region": "eu-west-1",
    "instance_type": "m7i.large",
    "lifecycle": "spot",
}
LABELS = {
    "service": "cart",
    "unit": "cri.scope",
    "container": "app",
    "container_id": "c0ffee",
    "image": "shop:1",
    "pod": "cart-5d-x",
    "namespace": "prod",
    "team": 'é "a"',
}
# Each frame, and its spelling for Studio.
SPELLINGS = {
    Frame("[truncated]", "marker"): "[truncated]",
    Frame("main", module="/bin/shop", file="m.c", line=3): "main",
    Frame("[libz.so+0x1a0]", module="/lib/libz.so"): "(/lib/libz.so)",
    Frame("a.B.c_[j]", "java", signature="(La/B;)V", tier=1): "a/B.c(La/B|)V_[0]",
    Frame("a.B.d_[j]", "java", signature="()V", tier=2): "a/B.d()V_[1]",
    Frame("a.B.e_[j]", "java", signature="()V", tier=3): "a/B.e()V_[j]",
    Frame("a.B.f_[j]", "java", signature="()V", tier=3, inlined=True): "a/B.f()V_[i]",
    Frame("C.add_[p]", "python", "/a/cart.py", 14, 12): "cart.C.add (/a/cart.py:12)_[p]",
    Frame("C#add_[rb]", "ruby", "/a/c.rb", 9, 7): "C#add - /a/c.rb:9_[rb]",
    Frame("Array#each_[rb]", "ruby"): "Array#each [c function]",
    Frame("C::add_[php]", "php", "/a/c.php", 9, 7): "C::add /a/c.php:9_[php]",
    Frame("add_[js]", "javascript", "/a.js", 9, 7, tier=1): "InterpretedFunction:add /a.js:7",
    Frame("sum_[js]", "javascript", "/a.js", 4, 2, tier=3): "LazyCompile:*sum /a.js:2",
    Frame("ksys_read_[k]", "kernel"): "ksys_read_[k]",
}
HOMES = {
    "/home/ada/shop/cart.py": "~/shop/cart.py",
    "/var/home/ada/a.c": "~/a.c",
    "/root/.cargo/lib.rs": "~/.cargo/lib.rs",
    "file:///home/ada/a.mjs": "file://~/a.mjs",
    "run /home/ada/a.js:1": "run ~/a.js:1",
    "/srv/views/home/index.rb": "/srv/views/home/index.rb",
}
DEEP = [Frame(f"f{depth}") for depth in range(1024)]
HEAVY = [Frame(f"{i:0999}", file=f"{i:0998}", module=f"{i:0997}") for i in range(1000)]


def joined(windows):
    return replace(windows[0], samples=[sample for each in windows for sample in each.samples])


def hundredfold():
    """A usual window is 15 s of one busy CPU at 19 Hz: 285 samples."""
    frames = [Frame(f"function_{i:040}") for i in range(285)]
    stacks = [[caller, callee] for caller in frames[:10] for callee in frames]
    return joined([made_up(stacks, service=f"s{i // 7}", container=f"c{i}") for i in range(10)])


WINDOWS = {
    "labels": joined([made_up([list(SPELLINGS)], **LABELS, pid=pid) for pid in (1, 2)]),
    "crowded": made_up(service_name="mine", **{f"label{i}": "x" for i in range(23)}),
    "homes": made_up(
        [[Frame(path, "ruby", path, module=path, note=f"no {path}") for path in HOMES]],
        service="/home/ada/run.py",
    ),
    "deep": made_up([DEEP, DEEP[:1000]]),
    "heavy": made_up([HEAVY]),
    "wordy": made_up([Frame(f"{i:0999}")] for i in range(3000)),
    "services": joined([made_up(service=f'é "{i}"') for i in range(100)]),
    "large": hundredfold(),
}
WINDOWS["waits"] = joined([made_up(), made_up(service="sleeper")])
WINDOWS["waits"].samples += [replace(s, kind=k) for s in made_up().samples for k in range(1, 7)]
WINDOWS["waits"].samples[1].kind = 1
WINDOWS["labels"].facts = WINDOWS["crowded"].facts = FACTS


@pytest.fixture(scope="module")
def got(tmp_path_factory):
    """The servers, by window and kind."""
    with Fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        for name, kind in product(WINDOWS, KINDS):
            fleet.add(f"{name}-{kind.format}", kind(), WINDOWS[name])
        hours = 3 * 3600
        fleet.add(
            "long-pyroscope", Pyroscope(), replace(made_up(age=hours), duration=hours * 10**9)
        )
        fleet.add("twice-gprofiler", Studio(), made_up(age=60), made_up(age=50))
        fleet.start()
        servers = {(n.split("-")[0], type(s)): fleet.settled(n) for n, s in fleet.servers.items()}
        assert not any("gave up" in agent.log for agent in fleet.agents)
    return servers


def test_pyroscope_gets_labels_and_frames(got):
    (sample,) = got["labels", Pyroscope].samples
    own = {"service_name" if name == "service" else name: LABELS[name] for name in LABELS}
    host = {n: FACTS[n] for n in ("hostname", "cloud", "region", "instance_type", "lifecycle")}
    fixed = {"__name__": "process_cpu", "process": "shop", "host_id": sample.labels["host_id"]}
    assert sample.labels == own | host | fixed
    assert (sample.frames, sample.weight) == (list(SPELLINGS), 2 * 10**7)


def test_otlp_gets_its_own_names(got):
    (profile,) = got["labels", Otlp].profiles
    (sample,) = profile.samples
    assert sample.labels == {
        "service.name": "cart",
        "process.executable.name": "shop",
        "systemd.unit": "cri.scope",
        "container.name": "app",
        "container.id": "c0ffee",
        "container.image.name": "shop:1",
        "k8s.pod.name": "cart-5d-x",
        "k8s.namespace.name": "prod",
        "team": 'é "a"',
        "host.name": "web-1",
        "host.id": sample.labels["host.id"],
        "host.type": "m7i.large",
        "cloud.provider": "aws",
        "cloud.region": "eu-west-1",
        "lifecycle": "spot",
    }
    types = {"marker": "", "java": "jvm", "python": "cpython", "javascript": "v8js"}
    assert sample.frames == [
        replace(f, name=f.name.split("_[")[0], kind=types.get(f.kind, f.kind), tier=0)
        for f in SPELLINGS
    ]
    assert (profile.start, sample.weight) == (WINDOWS["labels"].start, 2 * 10**7)
    assert profile.facts["cpu_percent"] == "12.3" and profile.facts["kernel"] == "6.1.0"


def test_studio_gets_its_own_spellings(got):
    server = got["labels", Studio]
    (body,), (header,) = server.bodies, server.headers
    owner = "0;k8s_app_cart-5d-x_prod_0_0;shop;appid: cart"
    assert body["profile"].split("\n")[1:] == [f"{owner};{';'.join(SPELLINGS.values())} 2"]
    assert header["metrics"] == {"cpu_avg": 12.3, "mem_avg": 40} and body["cpu_avg"] == 12.3
    metadata = header["metadata"]
    assert (metadata["processors"], metadata["memory_capacity_mb"]) == (8, 16384)
    assert (metadata["hostname"], metadata["cloud_provider"]) == ("web-1", "aws")
    assert metadata["cloud_info"]["instance_type"] == "m7i.large"
    assert (metadata["private_ip"], metadata["mac_address"][:3]) == ("0.0.0.0", "02:")
    assert server.requests[0].path == Studio.path
    assert [body["gpid"] for body in got["twice", Studio].bodies] == ["", str(Studio.GPID)]


def test_labels_stay_within_the_limit_and_cannot_replace_ours(got):
    (sample,) = got["crowded", Pyroscope].samples
    assert len(sample.labels) == 30 and sample.labels["service_name"] == "shop"


@each_kind
def test_a_wait_is_never_sent_as_cpu_time(got, kind):
    assert [sample.weight for sample in got["waits", kind].samples] == [10**7]


@each_kind
def test_home_folders_do_not_leave_the_host(got, kind):
    server = got["homes", kind]
    (sample,) = server.samples
    assert all(shown in name for shown, name in zip(HOMES.values(), sample.names, strict=True))
    assert "~/run.py" in sample.labels.values()
    assert "/ada" not in repr((server.profiles, getattr(server, "bodies", None)))


@pytest.mark.parametrize("kind", [Pyroscope, Otlp])
def test_a_stack_over_a_limit_loses_its_root_end(got, kind):
    cut, whole = sorted(sample.names for sample in got["deep", kind].samples)
    assert cut == ["[truncated]", *(frame.name for frame in DEEP[25:])]
    assert whole == [frame.name for frame in DEEP[:1000]]
    (sample,) = got["heavy", kind].samples
    assert sample.names == ["[truncated]", *(frame.name for frame in HEAVY[-249:])]


@each_kind
@pytest.mark.parametrize("name", ["wordy", "large"])
def test_a_large_window_arrives_whole(got, name, kind):
    server, window = got[name, kind], WINDOWS[name]
    assert weights_by_stack(server.samples) == weights_by_stack(window.samples)
    container = "container.name" if kind is Otlp else "container"
    assert weights_by(server.samples, container) == weights_by(window.samples, "container")
    assert len({request.body for request in server.requests}) == len(server.requests)


@each_kind
def test_services_share_a_request(got, kind):
    server = got["services", kind]
    service = {Pyroscope: "service_name", Otlp: "service.name", Studio: "service"}[kind]
    assert weights_by(server.samples, service) == weights_by(WINDOWS["services"].samples, "service")
    assert len(server.requests) == 1


def test_a_long_recording_is_not_too_old(got):
    assert got["long", Pyroscope].weight == 10**7


def test_threads_and_pids_are_sent_when_asked_for(tmp_path):
    agent = Agent(tmp_path, upload_threads="on", upload_pids="on")
    window = joined([made_up(SMALL, pid=pid, thread=name) for pid in (1, 2) for name in "ab"])
    with Pyroscope() as pyroscope, Otlp() as otlp:
        agent.add("a", pyroscope, window)
        agent.add("b", otlp, window)
        with agent.running():
            agent.wait_for_queue("a")
            agent.wait_for_queue("b")
    wanted = weights_by(window.samples, "pid", "thread")
    assert weights_by(otlp.samples, "process.pid", "thread.name") == wanted
    assert set(weights_by(pyroscope.samples, "pid", "thread")) == {(str(p), t) for p, t in wanted}
    assert pprof.weights_by_stack(pyroscope.samples) == pprof.weights_by_stack(window.samples)
