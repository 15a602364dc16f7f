"""`library.py SECONDS` keeps one thread busy in the standard library's own Python code."""

import ast
import difflib
import inspect
import sys
import textwrap

import cpu


def main(seconds):
    source = inspect.getsource(textwrap)
    tree = ast.parse(source)
    print("working", flush=True)
    while cpu.used() < seconds:
        rewritten = ast.unparse(tree)
        difflib.SequenceMatcher(None, source[-1500:], rewritten[-1500:]).ratio()
        textwrap.fill(source)


main(cpu.used() + float(sys.argv[1]))
