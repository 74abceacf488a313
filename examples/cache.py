"""Keep a SQLite table equal to the prices of shop.py. Any number of copies may run.

python examples/cache.py http://127.0.0.1:8480 prices.db
sqlite3 prices.db 'SELECT product, price FROM prices WHERE price IS NOT NULL'
"""

import socket
import sqlite3
import sys
from pathlib import Path

import httpx

from tocsin.client import Client, resource, resource_number

# A removed product keeps a row without a price, so that an older read cannot bring it back.
SCHEMA = "CREATE TABLE IF NOT EXISTS prices (product INTEGER PRIMARY KEY, price, revision)"
STORE_IF_NEWER = """
    INSERT INTO prices VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET price = excluded.price, revision = excluded.revision
    WHERE excluded.revision > revision
"""
REMOVE_OLDER = "UPDATE prices SET price = NULL, revision = :listed WHERE revision < :listed"


class Cache:
    def __init__(self, shop_url, path):
        self._shop = httpx.Client(base_url=shop_url, timeout=60)
        self._database = sqlite3.connect(path, timeout=60)
        self._database.execute(SCHEMA)

    def rebuild(self):
        revision, prices = self._read("/products")
        rows = [(int(product), price, revision) for product, price in prices.items()]
        with self._database:
            self._database.executemany(STORE_IF_NEWER, rows)
            self._database.execute(REMOVE_OLDER, {"listed": revision})
        print(f"rebuilt with {len(rows)} products", flush=True)

    def refresh(self, event):
        """An event only says what to read again, so repeats and their order do not matter."""
        product = resource_number(event.data.resource)
        revision, prices = self._read(f"/products/{product}")
        with self._database:
            self._database.execute(STORE_IF_NEWER, (product, prices.get(str(product)), revision))
        print(f"refreshed product {product}", flush=True)

    def _read(self, path):
        reply = self._shop.get(path).raise_for_status().json()
        return reply["revision"], reply["prices"]


def main(shop_url="http://127.0.0.1:8480", path="prices.db"):
    cache = Cache(shop_url, path)
    with Client() as client:
        client.listen(
            client.scope("shop", resource("products")),
            # Listeners with one name share out the events, so each file needs a name of its own.
            name=f"price-cache {socket.gethostname()} {Path(path).resolve()}",
            on_event=cache.refresh,
            reconcile=cache.rebuild,
            ttl="10m",  # a copy that is gone for good leaves no subscription behind
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
