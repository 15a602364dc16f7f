"""Runs an agent whose queues hold made-up windows, and reads its metrics and its history."""

import contextlib
import gzip
import os
import signal
import ssl
import time
import urllib.request
from collections import Counter

import pprof
from backends import LOADED
from harness import (
    STACKWEAVE,
    children_of,
    client,
    fields_of,
    free_port,
    metrics_at,
    run,
    started,
    wait_until,
)
from pprof import Frame

IDLE = "sleep", "3600"
# About a tenth of a CPU.
LIGHT = (
    "/bin/sh",
    "-c",
    "while :; do i=0; while [ $((i += 1)) -lt 5000 ]; do :; done; sleep .1; done",
)
SMALL = [[Frame("main"), Frame("work")]]


def made_up(stacks=SMALL, age=60, **labels):
    """A window with one sample of 10 ms for each list of frames."""
    labels = {"process": "shop", "pid": 7, "thread": "worker", "tid": 8, **labels}
    samples = [pprof.Sample(frames, 10**7, labels) for frames in stacks]
    return pprof.Profile(samples, LOADED - age * 10**9)


def window_name(profile):
    second = time.strftime("%Y%m%dT%H%M%S", time.gmtime(profile.start // 10**9))
    return f"{second}.{profile.start // 10**6 % 1000:03}Z.pb.gz"


def is_made_up(path):
    return path.name < window_name(made_up(age=0))


def weights_by(samples, *names):
    weights = Counter()
    for sample in samples:
        weights[tuple(sample.labels.get(name, "") for name in names)] += sample.weight
    return weights


def certificate(path):
    """Writes a self-signed certificate for loopback, and its key beside it."""
    subject = "-subj", f"/CN={path.name}", "-addext", "subjectAltName=IP:127.0.0.1"
    key = "-newkey", "ed25519", "-nodes", "-keyout", path.with_suffix(".key")
    run("openssl", "req", "-x509", *key, *subject, "-out", path)
    return path


def server_tls(own, clients=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own, own.with_suffix(".key"))
    if clients:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(clients)
    return context


def uploader_of(pid):
    def is_uploader(child):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return fields_of(f"/proc/{child}/status")["Name"] == "stackweave-uplo"

    return next(filter(is_uploader, children_of(pid)), None)


class Agent:
    """Keyword settings are config keys, with _ for -. None leaves one out."""

    def __init__(self, folder, **settings):
        self.folder, self.state = folder, folder / "state"
        self.state.mkdir(0o700, parents=True, exist_ok=True)
        self.settings = {
            "state_dir": self.state,
            "window": 1,
            "listen": f"127.0.0.1:{free_port()}",
            "cloud_metadata": "off",
            **settings,
        }
        self.destinations = {}
        self.process = self.target = None

    def add(self, name, server, *windows, **settings):
        """Adds a destination, with these windows in its queue."""
        self.destinations[name] = (server.settings(self.folder) if server else {}) | settings
        self.store(f"queue-v1/{name}", *windows)

    def store(self, place, *windows):
        (self.state / place).mkdir(parents=True, exist_ok=True)
        for window in windows:
            window.stored = getattr(window, "stored", None) or gzip.compress(
                pprof.encode(window), 1
            )
            (self.state / place / window_name(window)).write_bytes(window.stored)

    def write_config(self):
        def lines(settings):
            pairs = ((key.replace("_", "-"), value) for key, value in settings.items())
            return "".join(f"{key} = {value}\n" for key, value in pairs if value is not None)

        sections = (f"[upload {name}]\n{lines(own)}" for name, own in self.destinations.items())
        (self.folder / "agent.ini").write_text(lines(self.settings) + "".join(sections))
        return self.folder / "agent.ini"

    def reload(self):
        self.write_config()
        self.process.send_signal(signal.SIGHUP)

    @contextlib.contextmanager
    def running(self, *selection, target=IDLE, prefix=(), env=None):
        """Profiles a `target` of its own, unless a selection is given. `prefix` must exec."""
        with open(self.folder / "log", "w") as log, started(*target) as self.target:
            command = STACKWEAVE, "agent", "-c", self.write_config()
            selection = selection or ("-p", self.target.pid)
            with started(*prefix, *command, *selection, stderr=log, env=env or {}) as self.process:
                self.wait(lambda: "started: " in self.log)
                yield self

    def wait(self, test, seconds=60):
        def check():
            assert self.process.poll() is None
            return test()

        try:
            return wait_until(check, seconds, 0.05)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log}") from None

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def uploader(self):
        return uploader_of(self.process.pid)

    @property
    def history(self):
        return sorted((self.state / "history").glob("*.pb.gz"))

    @property
    def history_samples(self):
        paths = (path for path in self.history if not is_made_up(path))
        return [sample for path in paths for sample in pprof.read(path).samples]

    def queued(self, name):
        return sorted((self.state / "queue-v1" / name).glob("*.pb.gz"))

    def get(self, path, **options):
        request = urllib.request.Request(f"http://{self.settings['listen']}{path}", **options)
        with client.open(request, timeout=30) as reply:
            return reply.read().decode()

    def metric(self, name, **labels):
        inside = ",".join(f'{key}="{value}"' for key, value in labels.items())
        metrics = metrics_at(self.settings["listen"])
        return metrics[f"stackweave_{name}{{{inside}}}".removesuffix("{}")]

    def count(self, name, result):
        return self.metric("uploads_total", destination=name, result=result)

    def retries(self, name):
        return self.metric("upload_retries_total", destination=name)

    def wait_for_queue(self, name, seconds=60):
        """Until the windows that are in it now have gone."""
        waiting = self.queued(name)
        self.wait(lambda: not any(path.exists() for path in waiting), seconds)


class Fleet(contextlib.ExitStack):
    """As few agents as can hold its destinations. `fleet[name]` is the one that has this one."""

    DESTINATIONS_MAX = 8

    def __init__(self, folder):
        super().__init__()
        self.folder, self.agents, self.servers = folder, [], {}

    def __getitem__(self, name):
        return next(agent for agent in self.agents if name in agent.destinations)

    def add(self, name, server, *windows, **settings):
        if len(self.servers) % self.DESTINATIONS_MAX == 0:
            self.agents.append(Agent(self.folder / f"agent-{len(self.agents)}"))
        self.servers[name] = self.enter_context(server)
        self.agents[-1].add(name, server, *windows, **settings)

    def start(self, **options):
        for agent in self.agents:
            self.enter_context(agent.running(**options))

    def settled(self, name):
        """The server, once the made-up windows have left its queue."""
        agent = self[name]
        agent.wait(lambda: not any(map(is_made_up, agent.queued(name))))
        return self.servers[name]


def survive_an_outage(agent, seconds, bring_back):
    """Profiles with the servers away, dies halfway, and goes on until the queues have caught up."""
    with agent.running(target=LIGHT):
        time.sleep(seconds / 2)
        agent.wait(lambda: len(agent.history) >= 2)
        agent.process.kill()
    before = len(agent.history)
    with agent.running(target=LIGHT):
        time.sleep(seconds / 2)
        agent.wait(lambda: len(agent.history) > before)
        assert all(agent.retries(name) for name in agent.destinations)
        assert all(len(agent.queued(name)) > before for name in agent.destinations)
        bring_back()
        # The windows after the next two are empty, so the end cuts no upload short.
        os.killpg(agent.target.pid, signal.SIGSTOP)
        last = len(agent.history) + 2
        agent.wait(lambda: len(agent.history) >= last)
        for name in agent.destinations:
            agent.wait_for_queue(name, 60 + seconds)
        agent.stop()
