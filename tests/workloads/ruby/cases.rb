# `cases.rb SECONDS CASE...` burns that much CPU time in each of those ways.

require "zlib"
require_relative "cpu"

def spin(rounds) # spin starts
  rounds -= 1 while rounds > 0 # spin counts
end

def repeat
  yield while cpu_used < $end
end

module Shop
  module Priced
    def price
      "matching replaces the method in its frame" =~ /ing/
      Shop.tax # price calls
    end
  end

  def self.tax
    Cart.größe # tax calls
  end

  class Cart
    include Priced

    def add # add starts
      [1].cycle(1) do
        [2].cycle(1) { price } # block calls
      end
    end
    alias put add

    def self.größe
      new.made
    end

    define_method(:made) do
      Ledger.new(1).sum_of_a_name_that_is_too_long_for_any_slot_of_the_smallest_size
    end
  end
end

# Named only after it has variables of its own.
Ledger = Struct.new(:total) do
  40.times { |i| instance_variable_set("@v#{i}", i) }

  def sum_of_a_name_that_is_too_long_for_any_slot_of_the_smallest_size
    NAMELESS.unowned
  end
end

Ledger.name # Ruby 2.3 does not know it until it is asked

NAMELESS = Class.new do
  def unowned
    long_method
  end
end.new

# Its call is on line 1,001, past the first blocks of the index of lines.
eval("def long_method\n#{"a = [self]\n" * 999}spin(100_000)\nend", binding, "long.rb", 1)

def names
  repeat { Shop::Cart.new.put } # names calls
end

def compare(left, right)
  spin(2000)
  left <=> right
end

def callbacks
  items = (1..50).to_a.shuffle(random: Random.new(1))
  repeat { items.sort { |left, right| compare(left, right) } }
end

def first_without_gvl(data)
  Zlib::Deflate.deflate(data)
end

def second_without_gvl(data)
  Zlib::Deflate.deflate(data)
end

def litter
  Array.new(20_000) { |i| [i] }
end

def threads
  data = Random.new(1).bytes(200_000).unpack("H*")[0]
  [
    Thread.new { repeat { first_without_gvl(data) } },
    Thread.new { repeat { second_without_gvl(data) } },
    Thread.new { repeat { litter && Thread.pass } }
  ].each(&:join)
end

def first_ractor(rounds)
  litter
  spin(rounds)
end

def second_ractor(rounds)
  spin(rounds)
end

def ractors
  Warning[:experimental] = false
  both = [
    Ractor.new($end) { |limit| first_ractor(100_000) while cpu_used < limit },
    Ractor.new($end) { |limit| second_ractor(100_000) while cpu_used < limit }
  ]
  both.each { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
end

def in_fiber(rounds)
  while true
    spin(rounds)
    Fiber.yield
  end
end

def outside_fiber(fiber, rounds)
  spin(rounds)
  fiber.resume
end

def fibers(rounds = 5000)
  fiber = Fiber.new { in_fiber(rounds) }
  repeat { 100.times { outside_fiber(fiber, rounds) } }
end

def switches
  fibers(1)
end

def collect
  GC.start
end

def garbage
  $kept = Array.new(100_000) { |i| [i] }
  repeat do
    collect
    litter
    spin(500_000)
  end
  $kept = nil
end

def in_worker
  $end = SECONDS / 10
  repeat { spin(10_000) }
  exit!(0)
end

def forks
  10.times { Process.wait(fork { in_worker }) }
end

def descend(depth)
  depth > 1 ? descend(depth - 1) : repeat { spin(100_000) }
end

def deep
  descend(900)
end

def too_deep
  descend(3000)
end

# Each side calls only its own, as fast as it can, and in every way that makes or unwinds a frame.
%w[Left Right].each do |side|
  eval <<-CODE, binding, "#{side}.rb"
    class #{side}
      def enter
        @items ||= [1, 2, 3]
        200.times { leaf(1) && yielder { leaf(2) } && @items.each { |i| leaf(i) } && breaker }
        failing
      rescue ArgumentError
        leaf(3)
      end

      def leaf(number)
        first = second = third = number
        #{side == "Left" ? "first.to_s" : "third.to_f"}
      end

      def yielder
        yield
      end

      def breaker
        @items.each { |i| break i }
      end

      def failing
        @items.each { raise ArgumentError }
      end
    end
  CODE
end

def calls
  sides = [Left.new, Right.new]
  repeat { sides.each { |side| side.enter } }
end

def wide_leaf
  a = b = c = d = e = f = g = h = nil
end

def narrow_leaf; end

def calls_wide
  wide_leaf
end

def calls_narrow
  narrow_leaf
end

def calls_c
  itself
end

# The wide leaf's environment outlasts the next calls at its depth, whose frames start as its own.
def leftovers
  repeat do
    rounds = 10_000
    while (rounds -= 1) > 0
      calls_wide; calls_narrow; calls_wide; calls_c
    end
  end
end

def make(side, number)
  name = "#{side}#{number}"
  code = "class #{name}; def work; [1].each { spin(400_000) }; end; end"
  eval(code, TOPLEVEL_BINDING, "#{name}.rb")
  Object.const_get(name).new.work
  Object.send(:remove_const, name)
end

def make_even(number)
  make("Even", number)
end

def make_odd(number)
  make("Odd", number)
end

# Classes that differ only in name take each other's addresses.
def churn
  choices = Random.new(1)
  number = 1000
  repeat do
    choices.rand(2).zero? ? make_even(number += 1) : make_odd(number += 1)
    GC.start
  end
end

def grow_old(name)
  Object.const_set(name, Class.new { def work; spin(400_000); end }).name # 2.3 is lazy
  4.times { GC.start(full_mark: false) }
  Object.const_get(name).new.work
  Object.send(:remove_const, name)
end

def as_left
  grow_old(:OldLeft)
end

def as_right
  grow_old(:OldRight)
end

# Methods that share their code, and are old before they run, take each other's addresses.
def old_churn
  $end += 2 * SECONDS
  choices = Random.new(1)
  repeat do
    choices.rand(2).zero? ? as_left : as_right
    GC.start
  end
end

def load_twin(name)
  load "#{ENV.fetch("TWINS")}/#{name}.rb"
  Object.const_get(name).new.work
end

def eval_twin(name)
  Object.class_eval("class #{name}; def work; repeat { spin(10_000) }; end; end")
  Object.const_get(name).new.work
end

def define_twin(name)
  Object.send(:define_method, name) { repeat { spin(10_000) } }
  send(name)
end

def as_twin_a(how, name)
  send(how, name)
end

def as_twin_b(how, name)
  send(how, name)
end

# Forks of one state make code that differs only in name, and so has the same addresses.
def twins
  GC.disable
  %i[load_twin eval_twin define_twin].each do |how|
    names = %w[TwinA TwinB]
    first = fork
    second = first && fork
    next Process.waitall if second

    $end = SECONDS / 6
    first ? as_twin_b(how, names[1]) : as_twin_a(how, names[0])
    exit!(0)
  end
  GC.enable
end

SECONDS = Float(ARGV.shift)
until ARGV.empty?
  $end = cpu_used + SECONDS
  send(ARGV.shift)
end
