"""A listing of several pages is whole, whatever happens between them."""

import pytest

from tocsin.client import Client, WatchRules, new_key
from tocsin.client.calls.caller import Caller


@pytest.mark.parametrize(
    ("happening", "order", "expected"),
    [
        ("fails", "trouble", "BeacD"),
        ("fails", "newest_trouble", "eBacD"),
        ("fails", "name", "aBcDe"),
        ("is renamed", "name", "0aBcD"),
    ],
)
def test_no_watch_slips_between_two_pages(server, client, monkeypatch, happening, order, expected):
    tag = new_key()
    rules = dict.fromkeys(
        [f"{letter} {tag}" for letter in "aBcDe"], WatchRules(expire=60, tags=(tag,))
    )
    keys = [result.key for result in client.set_watches(rules)]
    client.finish(keys[1], exit_code=1)
    call, pages = Caller.call, []

    async def interrupted(caller, *arguments, **options):
        pages.append(reply := await call(caller, *arguments, **options))
        if len(pages) == 2 and happening == "fails":
            other.finish(keys[4], exit_code=1)
        elif len(pages) == 2:
            other.rename_watch(f"e {tag}", f"0 {tag}")
        return reply

    monkeypatch.setattr("tocsin.client.watches.MOST_PAGE_ITEMS", 2)
    monkeypatch.setattr(Caller, "call", interrupted)
    with Client(server.url, server.token) as other:
        listed = client.list_watches(tag=tag, order=order)
    assert "".join(watch.name[0] for watch in listed) == expected
    for watch in listed:
        client.delete_watch(watch.name)
