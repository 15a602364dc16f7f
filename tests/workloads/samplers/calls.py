"""`calls.py SECONDS`: calls two short chains by turns, for that much CPU time."""

import sys
import time


def left_3(x):
    return x * 3 + 1


def left_2(x):
    return left_3(x) + 1


def left_1(x):
    return left_2(x) + 1


def right_3(x):
    return x * 3 + 1


def right_2(x):
    return right_3(x) + 1


def right_1(x):
    return right_2(x) + 1


def run(seconds):
    while time.process_time() < seconds:
        for i in range(20000):
            left_1(i)
            right_1(i)


run(time.process_time() + float(sys.argv[1]))
