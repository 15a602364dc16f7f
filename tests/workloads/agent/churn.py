"""churn.py SECONDS: for that much CPU time, makes outer_N and inner_N, and calls them."""

import sys
import time

SOURCE = """
def inner_{0}():
    for _ in range(25000):
        pass
def outer_{0}():
    inner_{0}()
"""


def main():
    kept = []
    while time.process_time() < float(sys.argv[1]) or len(kept) < 9000:
        scope = {}
        exec(SOURCE.format(len(kept)), scope)
        scope[f"outer_{len(kept)}"]()
        kept.append(scope)


main()
