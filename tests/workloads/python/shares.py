"""`shares.py SECONDS` burns that much CPU time: 60% in heavy, 30% in medium, 10% in light."""

import random
import sys

import cpu


def spin(rounds):
    total = 0
    for i in cpu.numbers(rounds):
        total += i % 7
    return total


def heavy(unit):
    return spin(6 * unit)


def medium(unit):
    return spin(3 * unit)


def light(unit):
    return spin(unit)


def run(seconds):
    # Rounds of varying length and order cannot fall into step with the sampler or the scheduler.
    chance = random.Random(1)
    parts = [heavy, medium, light]
    while cpu.used() < seconds:
        unit = chance.randrange(20000, 60000)
        chance.shuffle(parts)
        for part in parts:
            part(unit)


def main():
    run(cpu.used() + float(sys.argv[1]))


main()
