"""What it costs to read, write, compare and upload a made-up profile, in two sizes."""

import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pprof
import receivers
import tables
from harness import STACKWEAVE, children_of, cpu_seconds, fields_of, run, started, wait_until

SIZES = 5_000, 50_000  # distinct stacks
DEPTH = 40
COMMANDS = {
    "view, pprof to folded": ("view", "a.pb.gz", "-o", "a.folded"),
    "view, pprof to pprof": ("view", "a.pb.gz", "-o", "out.pb.gz"),
    "view, pprof to page": ("view", "a.pb.gz", "-o", "a.html"),
    "view, folded to page": ("view", "a.folded", "-o", "out.html"),
    "view, page to page": ("view", "a.html", "-o", "out.html"),
    "diff, to page": ("diff", "a.pb.gz", "b.pb.gz", "-o", "out.html"),
}
UPLOADS = "pyroscope", "otlp", "gprofiler"


def made_up(size, seed):
    """Each stack branches off an earlier one. Functions and processes grow with the size too."""
    chance = random.Random(seed)
    frames = [
        pprof.Frame(f"com.shop.Part{n // 30}.step{n // 3}_[j]", "java", f"Part{n // 30}.java", n)
        for n in range(size)
    ]
    stacks = [chance.choices(frames, k=DEPTH)]
    while len(stacks) < size:
        own = chance.randint(1, DEPTH // 4)
        stacks.append(chance.choice(stacks)[:-own] + chance.choices(frames, k=own))
    samples = []
    for stack in stacks:
        pid = chance.randint(1, size // 250)
        labels = {"process": f"shop-{pid}", "service": f"shop-{pid}", "pid": pid}
        samples.append(pprof.Sample(stack, chance.randint(1, 9) * 10**7, labels))
    return pprof.Profile(samples, time.time_ns())


def command_cost(folder, command):
    """GNU time, since a child of this process would inherit its peak."""
    before = time.monotonic()
    run("/usr/bin/time", "-f", "%M", "-o", "peak", STACKWEAVE, *command, cwd=folder)
    seconds = time.monotonic() - before
    return seconds, int((folder / "peak").read_text()), (folder / command[-1]).stat().st_size


def is_uploader(pid):
    return Path(f"/proc/{pid}/exe").resolve().name == "stackweave-upload"


def upload_cost(folder, name):
    """The CPU time of the uploader, since it paces its requests. The agent takes no samples."""
    uploads = []
    with tempfile.TemporaryDirectory() as state, receivers.over_http(uploads) as port:
        queue = Path(state, "queue-v1/sink")
        queue.mkdir(parents=True)
        window = queue / time.strftime("%Y%m%dT%H%M%S.000Z.pb.gz", time.gmtime())
        shutil.copy(folder / "a.pb.gz", window)
        (folder / "token").write_text("token")
        (folder / "config").write_text(
            f"rollout = 0%\nwindow = 1\ncloud-metadata = off\nstate-dir = {state}\n"
            f"[upload sink]\nformat = {name}\nurl = http://127.0.0.1:{port}\nproxy = off\n"
            f"token-file = {folder}/token\n" + "service = shop\n" * (name == "gprofiler")
        )
        with started(STACKWEAVE, "agent", "-c", folder / "config", stderr=subprocess.PIPE) as agent:
            wait_until(lambda: not window.exists() or agent.poll() is not None, 120)
            assert agent.poll() is None, agent.stderr.read()
            (uploader,) = filter(is_uploader, children_of(agent.pid))
            peak = int(fields_of(f"/proc/{uploader}/status")["VmHWM"].split()[0])
            seconds = cpu_seconds(uploader)
            agent.terminate()
            log = agent.stderr.read().decode()
    assert uploads and "gave up" not in log, log
    return seconds, peak, sum(len(upload.body) for upload in uploads)


def rows(options):
    jobs = {name: (command_cost, command) for name, command in COMMANDS.items()}
    jobs |= {f"upload, {name}": (upload_cost, name) for name in UPLOADS}
    with tempfile.TemporaryDirectory() as temporary:
        folders = {size: Path(temporary, str(size)) for size in SIZES}
        for size, folder in folders.items():
            folder.mkdir()
            for name in ("a.pb.gz", "b.pb.gz"):
                pprof.write(folder / name, made_up(size, name))
        for name, (cost, argument) in jobs.items():
            for size, folder in folders.items():
                runs = [
                    {"ms": seconds * 1e3, "Peak MB": peak * 1024 / 1e6, "Output MB": output / 1e6}
                    for seconds, peak, output in (
                        cost(folder, argument) for _ in range(options.runs)
                    )
                ]
                yield {"Job": name, "Stacks": str(size), **tables.cells(runs)}
