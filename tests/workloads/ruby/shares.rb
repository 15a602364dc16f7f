# `shares.rb SECONDS` burns that much CPU time: 60% in heavy, 30% in medium, 10% in light.

require_relative "cpu"

def spin(rounds)
  total = 0
  rounds.times { |i| total += i * i % 7 }
  total
end

def heavy(unit)
  spin(6 * unit)
end

def medium(unit)
  spin(3 * unit)
end

def light(unit)
  spin(unit)
end

def run(seconds)
  # Rounds of varying length cannot fall into step with the sampling clock.
  lengths = Random.new(1)
  finish = cpu_used + seconds
  while cpu_used < finish
    unit = lengths.rand(10_000..30_000)
    heavy(unit)
    medium(unit)
    light(unit)
  end
end

def main
  run(Float(ARGV[0]))
end

main
