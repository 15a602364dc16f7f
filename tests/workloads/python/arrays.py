"""`arrays.py SECONDS` has three threads in numpy, mostly without the GIL."""

import sys
from concurrent.futures import ThreadPoolExecutor

import cpu
import numpy


def multiply(data):
    return data @ data


def transform(data):
    return numpy.fft.fft2(data)


def order(data):
    return numpy.sort(data, axis=None)


def repeat(work, seconds):
    data = numpy.random.default_rng(1).random((300, 300))
    while cpu.used() < seconds:
        work(data)


def main(seconds):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(repeat, (multiply, transform, order), [cpu.used() + seconds] * 3))


main(float(sys.argv[1]))
