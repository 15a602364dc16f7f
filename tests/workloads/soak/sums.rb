# See sums.c.

$stdout.sync = true
$stdin.each_line do |line|
  number, steps = line.split
  made = Class.new
  made.class_eval(<<~SOURCE)
    def inner_#{number}(steps)
      total = 0
      steps.times { |i| total = (total + i * #{number}) % 1000003 }
      total
    end

    def outer_#{number}(steps)
      inner_#{number}(steps)
    end
  SOURCE
  puts made.new.send("outer_#{number}", Integer(steps))
end
