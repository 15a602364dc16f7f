"""`threads.py SECONDS`: two threads compress, for once and three times that much CPU time."""

import random
import sys
import threading
import time
import zlib

TEXT = bytes(random.Random(1).choices(b"abcdefgh", k=30000))


def compress(seconds):
    while time.thread_time() < seconds:
        zlib.compress(TEXT)


def one_part(seconds):
    compress(seconds)


def three_parts(seconds):
    compress(3 * seconds)


def sleeper():
    time.sleep(3600)


threading.Thread(target=sleeper, daemon=True).start()
for part in (one_part, three_parts):
    threading.Thread(target=part, args=[float(sys.argv[1])]).start()
