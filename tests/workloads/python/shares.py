"""`shares.py SECONDS` burns that much CPU time: 60% in heavy, 30% in medium, 10% in light."""

import random
import sys

import cpu


def spin(rounds):
    total = 0
    for i in range(rounds):
        total += i * i % 7
    return total


def heavy(unit):
    return spin(6 * unit)


def medium(unit):
    return spin(3 * unit)


def light(unit):
    return spin(unit)


def run(seconds):
    # Rounds of varying length cannot fall into step with the sampling clock.
    lengths = random.Random(1)
    while cpu.used() < seconds:
        unit = lengths.randrange(10000, 30000)
        heavy(unit)
        medium(unit)
        light(unit)


def main():
    run(float(sys.argv[1]))


main()
