# `library.rb SECONDS` keeps one thread busy in Ruby's standard library.
# Its stacks are of like depth: when short of CPU, rbspy takes fewer samples of deep ones.

require "rdoc"
require_relative "cpu"

TEXT = (1..40).map { |n| "== Part #{n}\n\nSome *bold* and +code+.\n\n* one\n* _two_\n" }.join("\n")

def work
  RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(TEXT)
end

work
puts "working"
$stdout.flush
finish = cpu_used + Float(ARGV[0])
work while cpu_used < finish
