"""What the workloads share. They all run on every version, 2.7 too."""

import sys
import time

# The CPU time of all the process's threads, in seconds.
used = getattr(time, "process_time", None) or time.clock
# Python 2's range() builds a list, whose cost grows faster than its length.
numbers = range if sys.version_info[0] > 2 else xrange  # noqa: F821
