"""What any profiler's output comes down to, and how good it is."""

from dataclasses import dataclass

import pprof
from harness import TRUNCATED


@dataclass
class Stack:
    pid: int
    count: float
    whole: bool
    names: list  # "" for a frame that has none


def is_whole(names):
    return TRUNCATED not in names and not any(name.endswith("missed]") for name in names)


def of_window(window, kinds=pprof.KINDS):
    for sample in window.samples:
        names = ["" if f.name.startswith("[") else f.name for f in sample.frames if f.kind in kinds]
        whole = is_whole(sample.names)
        yield Stack(sample.labels["pid"], sample.weight / window.period, whole, names)


def numbers(message, tag):
    """A repeated field, packed or not."""
    for value in message.fields[tag]:
        at = 0
        if isinstance(value, int):
            yield value
        while isinstance(value, bytes) and at < len(value):
            number, at = pprof.read_varint(value, at)
            yield number


def of_otlp(body):
    """The tags are those of orchestrator/upload/uploader/otlp.proto."""
    request = pprof.Message(body)
    tables = pprof.Message(request[2])
    texts = [text.decode(errors="replace") for text in tables.fields[5]]
    functions = [texts[function[1]] for function in tables.messages(3)]

    def value_of(pair):
        value = pprof.Message(pair[2] or b"")
        return value[3] or (value[1] or b"").decode(errors="replace") or texts[value[8]]

    attributes = [(texts[pair[1]], value_of(pair)) for pair in tables.messages(6)]

    def frame_of(location):
        lines = location.messages(3)
        facts = dict(attributes[index] for index in numbers(location, 4))
        return functions[lines[0][1]] if lines else "", facts.get("profile.frame.type")

    locations = [frame_of(location) for location in tables.messages(2)]
    stacks = [[locations[index] for index in numbers(row, 1)] for row in tables.messages(7)]
    for resource in request.messages(1):
        pairs = resource.messages(1)[0].messages(1)
        facts = {(pair[1] or b"").decode() or texts[pair[3]]: value_of(pair) for pair in pairs}
        for sample in resource.messages(2)[0].messages(2)[0].messages(2):
            frames = stacks[sample[1]]
            count = sum(map(len, sample.fields[5])) // 8  # of timestamps
            names = [name for name, kind in frames if kind != "abort-marker"]
            yield Stack(facts["process.pid"], count, len(names) == len(frames), names)


def total(stacks):
    return sum(stack.count for stack in stacks)


def quality(stacks):
    samples = total(stacks)
    frames = sum(stack.count * len(stack.names) for stack in stacks)
    named = sum(stack.count * sum(map(bool, stack.names)) for stack in stacks)
    assert samples > 0, "no samples"
    return {
        "Frames": frames / samples,
        "Whole %": 100 * total(stack for stack in stacks if stack.whole) / samples,
        "Named %": 100 * named / frames if frames else 0,
    }
