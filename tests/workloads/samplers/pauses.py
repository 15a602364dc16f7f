"""For each line `SECONDS COUNT` on stdin, spins that long, ten calls deep, and prints the median of
the COUNT longest gaps in its own running, in microseconds."""

import sys
from time import monotonic


def watch(seconds, depth):
    if depth:
        return watch(seconds, depth - 1)
    gaps, last = [], monotonic()
    end = last + seconds
    while last < end:
        now = monotonic()
        if now - last > 2e-6:
            gaps.append(now - last)
        last = now
    return gaps


for line in sys.stdin:
    seconds, count = map(float, line.split())
    longest = sorted(watch(seconds, 10) + [0] * int(count), reverse=True)
    print(longest[int(count) // 2] * 1e6, flush=True)
