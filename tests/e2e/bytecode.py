"""Checks a Java profile against the program's bytecode, as javap prints it.

A frame that lies directly below another must be of a method that the other calls, on that line.
"""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from harness import run

CLASS = re.compile(r"^(?:\w+ )*(?:class|interface) ([\w.$]+)")
METHOD = re.compile(r"^  (?=\S).*?([\w.$]+)\(|^  static \{\}")
CALL = re.compile(r'^ +(\d+): invoke\w+ .*// \w+ (?:#\d+:|\S+\.)?"?([\w$<>]+)"?:')
LINE = re.compile(r"^ +line (\d+): (\d+)")
# The JVM links these calls to whatever it likes.
INDIRECT = re.compile(r"\$\$Lambda|\$Proxy|^java\.lang\.invoke\.|^\[|\.<clinit>")


def read_calls(listing):
    """For each method's name, the (line, callee's own name) of its calls."""
    found, owner, name, sites, lines = defaultdict(set), None, None, [], []
    for text in listing.splitlines():
        method = METHOD.match(text)
        if method or text == "}":
            for index, callee in sites:
                start = max((start for start, _ in lines if start <= index), default=None)
                found[name] |= {(line, callee) for at, line in lines or [(None, 0)] if at == start}
            sites, lines = [], []
        if method:
            name = f"{owner}.{'<init>' if method[1] == owner else method[1] or '<clinit>'}"
            found[name] |= set()
        elif match := CLASS.match(text):
            owner = match[1]
        elif match := CALL.match(text):
            sites.append((int(match[1]), match[2]))
        elif match := LINE.match(text):
            lines.append((int(match[2]), int(match[1])))
    return found


def calls_in(sample):
    for caller, callee in pairwise(sample.frames):
        names = [frame.name.removesuffix("_[j]") for frame in (caller, callee)]
        if caller.kind == callee.kind == "java" and not any(map(INDIRECT.search, names)):
            yield names[0], caller.line, names[1]


def impossible_calls(javap, profile):
    """The percentage of Java's samples with a call that is not in the bytecode, and those calls."""
    samples = [(calls, s.weight) for s in profile.samples if (calls := set(calls_in(s)))]
    classes = {caller.rpartition(".")[0] for calls, _ in samples for caller, _, _ in calls}
    known = read_calls(run(*javap, "-c", "-l", "-p", *classes, check=False, timeout=600).stdout)
    wrong, weight_wrong = Counter(), 0
    for calls, weight in samples:
        found = [
            (caller, line, callee)
            for caller, line, callee in calls
            if (line, callee.rpartition(".")[2]) not in known[caller]
        ]
        wrong.update(found)
        weight_wrong += weight * bool(found)
    return 100 * weight_wrong / sum(weight for _, weight in samples), wrong
