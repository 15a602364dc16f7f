"""Reads and writes the stored form (docs/formats.md), sharing no code with stackweave.

for sample in pprof.read(path).samples:
    sample.labels["pid"], sample.weight, sample.frames[-1].line
"""

import base64
import gzip
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

KINDS = ["marker", "kernel", "native", "java", "python", "ruby", "php", "javascript"]
EMBEDDED = re.compile(r'(?<=<script id="profile" type="application/gzip">)[^<]*')


@dataclass(frozen=True)
class Frame:
    name: str  # with its kind's suffix
    kind: str = "native"
    file: str = ""
    line: int = 0
    first_line: int = 0
    signature: str = ""
    module: str = ""
    build_id: str = ""
    address: int = 0
    note: str = ""
    tier: int = 0
    inlined: bool = False


@dataclass
class Sample:
    frames: list  # outermost first
    weight: int  # nanoseconds
    labels: dict = field(default_factory=dict)
    process_start: int = 0
    exec_generation: int = 0
    kind: int = 0  # 0 is on a CPU

    @property
    def names(self):
        return [frame.name for frame in self.frames]


@dataclass
class Profile:
    samples: list
    start: int
    duration: int = 10**9
    period: int = 10**7
    sample_types: tuple = ("cpu/nanoseconds",)
    period_type: str = "cpu/nanoseconds"
    texts: tuple = ()
    facts: dict = field(default_factory=dict)

    @property
    def weight(self):
        return sum(sample.weight for sample in self.samples)

    def frames(self, name):
        """The distinct frames of this name."""
        return {frame for sample in self.samples for frame in sample.frames if frame.name == name}


def weights_by_stack(samples):
    weights = Counter()
    for sample in samples:
        weights[tuple(sample.names)] += sample.weight
    return weights


def read_varint(data, at):
    value = shift = 0
    while data[at] & 128:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


class Message:
    """A protobuf message: `m[tag]` is a field's last value, or 0."""

    def __init__(self, data):
        self.fields = defaultdict(list)
        at = 0
        while at < len(data):
            key, at = read_varint(data, at)
            value, at = (8, at) if key & 7 == 1 else read_varint(data, at)
            assert key & 7 in (0, 1, 2), "unexpected wire type"
            if key & 7:
                value, at = data[at : at + value], at + value
            self.fields[key >> 3].append(value)
        assert at == len(data), "cut short"

    def __getitem__(self, tag):
        return self.fields[tag][-1] if self.fields[tag] else 0

    def messages(self, tag):
        return [Message(data) for data in self.fields[tag]]

    def table(self, tag):
        rows = {row[1]: row for row in self.messages(tag)}
        assert 0 not in rows and len(rows) == len(self.fields[tag]), "ids are not distinct"
        return rows

    def packed(self, tag):
        data, at = self[tag] or b"", 0
        while at < len(data):
            value, at = read_varint(data, at)
            yield value


def decode(data):
    """Raises on any dangling reference or invalid text."""
    message = Message(data)
    texts = [text.decode() for text in message.fields[6]]
    assert texts[0] == ""
    mappings, functions = message.table(3), message.table(5)

    def frames_of(location):
        lines = location.messages(4)
        assert lines and location[2] in mappings
        for line in lines:
            function = functions[line[1]]
            yield Frame(
                name=texts[function[2]],
                kind=KINDS[function[100]],
                file=texts[function[4]],
                line=line[2],
                first_line=function[5],
                signature=texts[function[3]],
                module=texts[function[101]],
                build_id=texts[function[102]],
                address=(location[3] + line[102]) % 2**64,
                note=texts[line[101]],
                tier=line[100],
                inlined=line is not lines[-1] or bool(line[103]),
            )

    def type_of(row):
        return f"{texts[row[1]]}/{texts[row[2]]}"

    locations = {key: list(frames_of(row)) for key, row in message.table(4).items()}
    types = tuple(type_of(row) for row in message.messages(1))
    samples = []
    for row in message.messages(2):
        values = list(row.packed(2))
        assert len(values) == len(types)
        frames = [frame for key in row.packed(1) for frame in locations[key]]
        labels = {texts[label[1]]: texts[label[2]] or label[3] for label in row.messages(3)}
        samples.append(Sample(frames[::-1], values[-1], labels, row[101], row[102], row[100]))
    period_type = type_of(Message(message[11]))
    facts = dict(texts[index].split("=", 1) for index in message.packed(13))
    times = message[9], message[10], message[12]
    return Profile(samples, *times, types, period_type, tuple(texts), facts)


def read(path):
    """Takes a .pb.gz file or a page."""
    data = Path(path).read_bytes()
    if str(path).endswith(".html"):
        data = base64.b64decode(EMBEDDED.search(data.decode())[0], validate=True)
    return decode(gzip.decompress(data))


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def pack(*fields):
    """Takes (tag, number or bytes) pairs."""
    return b"".join(
        varint(tag << 3 | 2) + varint(len(value)) + value
        if isinstance(value, bytes)
        else varint(tag << 3) + varint(value)
        for tag, value in fields
    )


def encode(profile):
    """Makes up input that no workload gives exactly. Keeps what the page and an upload show."""
    texts, ids, rows = {"": 0}, {}, []

    def text(value):
        return texts.setdefault(value, len(texts))

    def location(frame):
        if frame not in ids:
            key = len(ids) + 1
            ids[frame] = varint(key)
            names = (2, text(frame.name)), (4, text(frame.file)), (101, text(frame.module))
            names += (3, text(frame.signature)), (5, frame.first_line)
            rows.append((5, pack((1, key), *names, (100, KINDS.index(frame.kind)))))
            line = pack((1, key), (2, frame.line), (100, frame.tier), (101, text(frame.note)))
            rows.append((4, pack((1, key), (4, line + pack((103, int(frame.inlined)))))))
        return ids[frame]

    for sample in profile.samples:
        stack = b"".join(location(frame) for frame in reversed(sample.frames))
        labels = [
            (3, pack((1, text(key)), (2, text(value)) if isinstance(value, str) else (3, value)))
            for key, value in sample.labels.items()
        ]
        rows.append((2, pack((1, stack), (2, varint(sample.weight)), (100, sample.kind), *labels)))
    rows.append((13, b"".join(varint(text(f"{n}={v}")) for n, v in profile.facts.items())))
    cpu = pack((1, text("cpu")), (2, text("nanoseconds")))
    times = (9, profile.start), (10, profile.duration), (12, profile.period)
    return pack(*rows, *((6, t.encode()) for t in texts), (1, cpu), (11, cpu), *times, (100, 1))


def write(path, profile):
    Path(path).write_bytes(gzip.compress(encode(profile), 1))
    return path
