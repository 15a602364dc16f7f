"""Profiles and histories whose every number is known."""

from datetime import UTC, datetime

import pprof
from pprof import Frame, Sample

PERIOD = 10**7
START = 1_800_000_000  # 2027-01-15T08:00:00Z
WINDOW = 15
HOSTILE = '</script><img src=x onerror="document.title=1">&amp;\'; größe'


def sample(count, *frames, process="shop", kind=0, **labels):
    frames = [frame if isinstance(frame, Frame) else Frame(frame) for frame in frames]
    return Sample(frames, count * PERIOD, {"process": process, "pid": 7, **labels}, kind=kind)


def wait(count, kind, name, *frames):
    return sample(count, *frames, Frame(f"[wait: {name}]", "marker"), kind=kind)


def write_profile(path, samples, period=PERIOD):
    return pprof.write(path, pprof.Profile(samples, START * 10**9, period=period))


def write_history(state, windows):
    """Takes each window's samples, or None where the agent was not running."""
    (state / "history").mkdir(parents=True)
    for index, samples in enumerate(windows):
        start = START + index * WINDOW
        name = datetime.fromtimestamp(start, UTC).strftime("%Y%m%dT%H%M%S.000Z.pb.gz")
        if samples is not None:
            profile = pprof.Profile(samples, start * 10**9, WINDOW * 10**9, PERIOD)
            pprof.write(state / "history" / name, profile)
    return state
