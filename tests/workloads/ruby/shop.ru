# A Sinatra app. Within Order#fill, 60% of the time is in heavy, 30% in medium and 10% in light.

require "digest"
require "json"
require "sinatra/base"

class Order
  attr_reader :items

  def fill(count)
    @items = []
    count.times { @items.concat(heavy(4), medium(4), light(4)) }
    self
  end

  def heavy(count)
    price(6 * count)
  end

  def medium(count)
    price(3 * count)
  end

  def light(count)
    price(count)
  end

  def price(count)
    (1..count).map { |number| (1..200).inject { |sum, part| (sum * 31 + part + number) % 9973 } }
  end
end

class Shop < Sinatra::Base
  use Rack::Deflater
  set :environment, :production

  template(:order) do
    <<~PAGE
      <h1>Order <%= Digest::SHA256.hexdigest(order.items.to_json) %></h1>
      <% order.items.sort_by { |price| -price }.each do |price| %>
        <p><%= Rack::Utils.escape_html(format("<%.2f>", price / 100.0)) %></p>
      <% end %>
    PAGE
  end

  get("/") { erb :order, locals: { order: Order.new.fill(rand(1..4)) } }
end

run Shop
