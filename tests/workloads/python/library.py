"""`library.py SECONDS` keeps one thread busy in the standard library's own Python code.

It ends by printing, as JSON, the CPU seconds that each of its jobs took.
"""

import ast
import difflib
import inspect
import json
import sys
import textwrap

import cpu


def main(seconds):
    source = inspect.getsource(textwrap)
    tree = ast.parse(source)
    rewritten = ast.unparse(tree)

    def unparsing():
        ast.unparse(tree)

    def comparing():
        difflib.SequenceMatcher(None, source[-1500:], rewritten[-1500:]).ratio()

    def wrapping():
        textwrap.fill(source)

    spent = dict.fromkeys((unparsing, comparing, wrapping), 0)
    print("working", flush=True)
    while cpu.used() < seconds:
        for job in spent:
            start = cpu.used()
            job()
            spent[job] += cpu.used() - start
    print(json.dumps({job.__name__: used for job, used in spent.items()}))


main(cpu.used() + float(sys.argv[1]))
