# Sleeps in nap and waits for a lock in contend. Prints the seconds that each took.
LOCK = Mutex.new

def nap
  60.times { sleep 0.025 }
end

def contend
  LOCK.lock
end

def timed
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  yield
  puts Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
end

20.times { sleep 0.01 }
timed { nap }
Thread.new { LOCK.synchronize { sleep 0.5 } }
Thread.pass until LOCK.locked?
timed { contend }
