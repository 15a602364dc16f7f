"""`cases.py CASE SECONDS [ARGUMENT]` burns that much CPU time in stacks of a known shape.

Tests find a line by the comment at its end.
"""

import sys
import threading

import cpu
import extension


def spin(rounds=20000):  # spin starts
    while rounds:  # spin tests
        rounds -= 1  # spin counts


class Cart(object):
    def add(self):  # add starts
        def nested():
            spin()  # nested calls

        nested()  # add calls


def names(seconds):
    while cpu.used() < seconds:
        Cart().add()  # names calls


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


def repeat(work, seconds):
    while cpu.used() < seconds:
        work()


def threads(seconds):
    works = (first_without_gil, second_without_gil, with_gil)
    for work in works:
        threading.Thread(target=repeat, args=(work, seconds), name=work.__name__).start()


def descend(depth, seconds):
    if depth > 1:
        descend(depth - 1, seconds)
    else:
        repeat(spin, seconds)


def deep(seconds, depth):
    sys.setrecursionlimit(10000)
    descend(int(depth), seconds)


def main(case, seconds, *arguments):
    globals()[case](float(seconds), *arguments)


main(*sys.argv[1:])
