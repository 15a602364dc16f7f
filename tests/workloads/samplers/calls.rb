# `calls.rb SECONDS`: calls two short chains by turns, for that much CPU time.

require_relative "../ruby/cpu"

def left_3(x) = x + 1
def left_2(x) = left_3(x) + 1
def left_1(x) = left_2(x) + 1
def right_3(x) = x + 1
def right_2(x) = right_3(x) + 1
def right_1(x) = right_2(x) + 1

def run(seconds)
  while cpu_used < seconds
    20_000.times { |i| left_1(i) + right_1(i) }
  end
end

run(cpu_used + Float(ARGV[0]))
