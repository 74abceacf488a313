"""A source API: prices over HTTP, with a notification for each change.

    python examples/shop.py 8480
    curl -X PUT -d 250 http://127.0.0.1:8480/products/7
    curl -X DELETE http://127.0.0.1:8480/products/7

GET /products and GET /products/7 answer {"revision": N, "prices": {"7": 250}}.
GET / is live.html, which follows the prices in a browser; run Tocsin with --cors-origin for it.
"""

import json
import logging
import queue
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tocsin.client import Client, TocsinError, change, resource


class Shop:
    def __init__(self, client):
        self._client = client
        self._scope = client.scope("shop", resource("products"))
        self._lock = threading.Lock()
        self._prices = {}
        self._revision = time.time_ns() // 1_000
        # The changes still to be published. A real source keeps them in its database, and adds
        # each in the same transaction as the change.
        self._outbox = queue.Queue(maxsize=100_000)

    def set_price(self, product, price):
        """A price of None removes the product."""
        with self._lock:
            self._revision += 1
            if price is None:
                self._prices.pop(product, None)
            else:
                self._prices[product] = price
            changed = resource("product", product)
            self._outbox.put(change(self._scope, "product.changed", changed, self._revision))

    def read(self, product=None):
        with self._lock:
            wanted = self._prices.keys() if product is None else self._prices.keys() & {product}
            return {"revision": self._revision, "prices": {n: self._prices[n] for n in wanted}}

    def stream_url(self):
        """A real backend first checks who is asking, and gives each only what they may see."""
        return f"{self._client.url}/v1/stream?ticket={self._client.create_ticket(self._scope)}"

    def publish_for_ever(self):
        unsent = []
        while True:
            unsent = unsent or [self._outbox.get() for _ in range(self._outbox.qsize() or 1)]
            try:
                self._client.publish_many(unsent)
                unsent = []
            except TocsinError as error:
                # Each change keeps its idempotency key, so sending it again is safe.
                logging.warning("will publish again: %s", error)
                time.sleep(1)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_products(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).strip()
        match = re.fullmatch("/products(?:/([0-9]{1,9}))?", self.path)
        if match is None or (match[1] is None and self.command != "GET"):
            return self.send_error(404)
        if self.command == "PUT" and not body.isdigit():
            return self.send_error(400, "The body is the price, in digits")
        product = match[1] and int(match[1])
        if self.command != "GET":
            self.server.shop.set_price(product, int(body) if self.command == "PUT" else None)
        return self.reply(json.dumps(self.server.shop.read(product)).encode())

    def do_GET(self):
        if self.path == "/":
            return self.reply(Path(__file__).with_name("live.html").read_bytes(), "text/html")
        return self.handle_products()

    def do_POST(self):
        if self.path != "/stream":
            return self.send_error(404)
        try:
            return self.reply(json.dumps({"url": self.server.shop.stream_url()}).encode())
        except TocsinError:
            return self.send_error(503)

    def reply(self, body, media_type="application/json"):
        self.send_response(200)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_PUT = do_DELETE = handle_products

    def log_request(self, code="-", size="-"):
        pass


def main(port="8480"):
    with Client() as client, ThreadingHTTPServer(("127.0.0.1", int(port)), Handler) as server:
        server.shop = Shop(client)
        threading.Thread(target=server.shop.publish_for_ever, daemon=True).start()
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
