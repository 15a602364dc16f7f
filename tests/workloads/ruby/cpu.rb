# What the workloads share. They all run on every version, 2.3 too.

# The CPU time of all the process's threads, in seconds.
def cpu_used
  Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
end
