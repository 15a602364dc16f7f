"""Starts a program in each language, then profiles them all at once."""

import argparse
import os
import subprocess
import sys

from harness import STACKWEAVE, cpu_seconds, wait_until
from workload_list import DEMO, running


def main():
    parser = argparse.ArgumentParser(prog="tests/demo/run", description=__doc__)
    parser.add_argument("-d", "--duration", type=int, default=5, metavar="SECONDS")
    parser.add_argument("-f", "--frequency", default="99", metavar="HZ")
    parser.add_argument("-o", "--output", action="append", metavar="FILE")
    options = parser.parse_args()
    if os.getpid() != 1:
        return "Start the demo with tests/demo/run, which gives it a PID namespace."

    print("Starting", ", ".join(workload.name for workload in DEMO), flush=True)
    with running(DEMO) as processes:
        # Past their start-up, which is not what the demo is about.
        warm = options.duration / 5
        wait_until(
            lambda: all(p.poll() is not None or cpu_seconds(p.pid) > warm for p in processes), 300
        )
        if ended := [w.name for w, p in zip(DEMO, processes, strict=True) if p.poll() is not None]:
            return f"These workloads ended early: {', '.join(ended)}"

        arguments = ["record", "-d", str(options.duration), "-f", options.frequency]
        for output in options.output or ["stackweave-demo.html"]:
            arguments += ["-o", output]
        print("$ stackweave", *arguments, flush=True)
        return subprocess.run([STACKWEAVE, *arguments], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
