"""See sums.c."""

import sys

SOURCE = """
def inner_{0}(steps):
    total = 0
    for i in range(steps):
        total = (total + i * {0}) % 1000003
    return total
def outer_{0}(steps):
    return inner_{0}(steps)
"""

for line in sys.stdin:
    number, steps = line.split()
    scope = {}
    exec(SOURCE.format(number), scope)
    print(scope[f"outer_{number}"](int(steps)), flush=True)
