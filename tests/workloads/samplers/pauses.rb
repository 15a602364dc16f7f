# As pauses.py.

def watch(seconds, depth)
  return watch(seconds, depth - 1) if depth > 0

  gaps = []
  last = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  finish = last + seconds
  while last < finish
    now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    gaps << now - last if now - last > 2e-6
    last = now
  end
  gaps
end

$stdout.sync = true
$stdin.each_line do |line|
  seconds, count = line.split.map(&:to_f)
  longest = (watch(seconds, 10) + [0] * count.to_i).sort.reverse
  puts longest[count.to_i / 2] * 1e6
end
