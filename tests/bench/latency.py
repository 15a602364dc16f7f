"""How long `record` takes to start and to finish."""

import tempfile
import time
from pathlib import Path

import scenarios
import tables
from harness import recording


def rows(options):
    starts, finishes = [], []
    with scenarios.running(scenarios.BY_NAME["all"]) as targets:
        for _ in range(options.runs):
            with tempfile.TemporaryDirectory() as folder:
                launched = time.monotonic()
                page = ("-o", Path(folder) / "page.html")
                with recording(folder, "--cgroup", targets, *page, frequency=99) as session:
                    starts.append((time.monotonic() - launched) * 1e3)
                    time.sleep(3)
                    stopped = time.monotonic()
                    session.stop()
                    finishes.append((time.monotonic() - stopped) * 1e3)
    yield {"`record`, all runtimes": "from start to sampling", "ms": tables.cell(starts, True)}
    yield {"`record`, all runtimes": "from Ctrl-C to the end", "ms": tables.cell(finishes, True)}
