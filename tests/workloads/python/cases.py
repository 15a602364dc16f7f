"""`cases.py CASE SECONDS [ARGUMENT]` burns that much CPU time in stacks of a known shape.

Tests find a line by the comment at its end.
"""

import sys
import threading

import cpu
import extension

works = []


def spin(rounds=20000):  # spin starts
    while rounds:  # spin tests
        rounds -= 1  # spin counts


def repeat(work, seconds):
    while cpu.used() < seconds:
        work()  # repeat calls


class Cart(object):
    def __init__(self):  # constructor starts
        def nested():
            spin()  # nested calls

        nested()  # constructor calls


def shop():
    Cart()  # shop calls


def names(seconds):
    # Without the GIL, only the first thread runs the bytecode that is in the code object.
    threading.Thread(target=repeat, args=(shop, seconds)).start()


def scripts(seconds):
    """Characters of each width, and a call 300 lines into its function."""
    for letter in (0xE9, 0x3BB, 0x20000):
        text = ("\\U%08x" % letter).encode().decode("unicode_escape")
        name, file = ("f" + text, text) if sys.version_info[0] > 2 else ("f", text.encode("utf-8"))
        source = "def %s():\n%s    spin()\nworks.append(%s)" % (name, "    len('')\n\n" * 150, name)
        exec(compile(source, file, "exec"), globals())
    repeat(lambda: [work() for work in works], seconds)


def inner():
    spin()


def middle():
    extension.call_back(inner)


def callbacks(seconds):
    while cpu.used() < seconds:
        extension.call_back(middle)


def first_without_gil():
    extension.burn_unlocked(3000000)


def second_without_gil():
    extension.burn_unlocked(3000000)


def with_gil():
    spin()


def threads(seconds):
    for work in (first_without_gil, second_without_gil, with_gil):
        threading.Thread(target=repeat, args=(work, seconds), name=work.__name__).start()


def descend(depth, seconds):
    if depth > 1:
        descend(depth - 1, seconds)
    else:
        repeat(spin, seconds)


def deep(seconds, depth):
    sys.setrecursionlimit(10000)
    descend(int(depth), seconds)


def produce():
    for _ in range(10):
        yield spin(1000)


def relay():
    for item in produce():
        yield item


def consume():
    list(relay())


def generators(seconds):
    repeat(consume, seconds)


def tasks(seconds):
    start = cpu.used()
    import coroutines

    coroutines.run(spin, seconds + cpu.used() - start)


def tick():
    pass


def chatter():
    """Spends its time entering and leaving the eval loop."""
    for _ in range(1000):
        extension.call_back(tick)
        tick()
        next(ticks)


def ticking():
    while True:
        yield tick()


ticks = ticking()


def calls(seconds):
    repeat(chatter, seconds)


def churn(seconds, calls):
    """A lambda in via_N calls made_M and so body, both in made_M.py. N is M % 7."""
    callers = [eval(compile("lambda f: f()", "via_%d" % i, "eval")) for i in range(7)]
    number = 10000
    while cpu.used() < seconds:
        number += 1
        source = "def made_%d():\n    body()\ndef body():\n    spin(rounds)" % number
        scope = {"spin": spin, "rounds": 20000 if calls == "1" else 5000}
        exec(compile(source, "made_%d.py" % number, "exec"), scope)
        for _ in range(int(calls)):
            callers[number % 7](scope["made_%d" % number])
        scope.clear()


def work_briefly():
    with open("/proc/self/comm", "w") as name:
        name.write("worker")
    repeat(spin, 0.01)


def workers(seconds, count):
    """Forks workers that each live for 10 ms."""
    import multiprocessing

    repeat(spin, seconds)
    forking = multiprocessing.get_context("fork") if sys.version_info[0] > 2 else multiprocessing
    for _ in range(int(count)):
        worker = forking.Process(target=work_briefly)
        worker.start()
        worker.join()


def main(case, seconds, *arguments):
    globals()[case](cpu.used() + float(seconds), *arguments)


main(*sys.argv[1:])
