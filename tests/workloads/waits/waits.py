"""Sleeps in nap() and waits for a lock in contend(). Prints the seconds that each took."""

import threading
import time

lock = threading.Lock()


def nap():
    for _ in range(60):
        time.sleep(0.025)


def contend():
    lock.acquire()


def timed(function):
    start = time.monotonic()
    function()
    print(time.monotonic() - start)


for _ in range(20):
    time.sleep(0.01)
timed(nap)
lock.acquire()
threading.Timer(0.5, lock.release).start()
timed(contend)
