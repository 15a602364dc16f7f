"""What the workloads share. They all run on every version, 2.7 too."""

import time

# The CPU time of all the process's threads, in seconds.
used = getattr(time, "process_time", None) or time.clock
