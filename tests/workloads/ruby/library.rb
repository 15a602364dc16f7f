# `library.rb SECONDS` keeps one thread busy in Ruby's standard library.

require "pp"
require "rdoc"
require_relative "cpu"

TEXT = (1..40).map { |n| "== Part #{n}\n\nSome *bold* and +code+.\n\n* one\n* _two_\n" }.join("\n")
TREE = (1..30).to_h { |n| ["key#{n}", [n, n.to_s * 20, { nested: (1..n).to_a }]] }

def work
  RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(TEXT)
  PP.pp(TREE, +"")
end

work
puts "working"
$stdout.flush
finish = cpu_used + Float(ARGV[0])
work while cpu_used < finish
