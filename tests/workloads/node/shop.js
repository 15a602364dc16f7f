// `shop.js PORT` is an Express server on loopback that renders orders. SIGTERM makes it exit.
"use strict";

const ejs = require("ejs");
const express = require("express");

const page = ejs.compile(`<h1>Order <%= id %></h1>
<% for (const item of items) { %>
  <li><%= item.name %>: <%= item.price.toFixed(2) %> <%= currency %></li>
<% } %>`);

function loadItems(id) {
  const items = Array.from({ length: 40 }, (_, n) => ({
    name: `Item <${n}>`,
    price: ((id + n) * 7919) % 997,
  }));
  return JSON.parse(JSON.stringify(items)).sort((a, b) => a.price - b.price);
}

async function showOrder(request, response) {
  const items = await loadItems(Number(request.params.id));
  response.send(page({ id: request.params.id, items, currency: request.query.currency }));
}

function identify(request, response, next) {
  response.cookie("visitor", request.get("host"));
  next();
}

const orders = express.Router().get("/:id", showOrder);
express()
  .use(express.json(), identify)
  .use("/orders", orders)
  .listen(Number(process.argv[2]), "127.0.0.1");
process.on("SIGTERM", () => process.exit());
