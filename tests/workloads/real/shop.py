"""A small WSGI application that spends its time in the standard library and its C modules."""

import gzip
import hashlib
import json
import re

ORDERS = [{"id": i, "item": f"item {i * 7919 % 1000}", "price": i * 1.25} for i in range(200)]


def render_order(order):
    return re.sub(r"\d+", lambda digits: digits.group().zfill(4), json.dumps(order))


def application(environ, start_response):
    orders = sorted(ORDERS, key=lambda order: order["item"])
    body = gzip.compress("\n".join(render_order(order) for order in orders).encode())
    start_response("200 OK", [("ETag", hashlib.sha256(body).hexdigest())])
    return [body]
