"""The audit trail and the revocations stay within their limits, the same after a restart."""

import trio

from tests.support.in_process import running_actors
from tocsin.actors.access import audit, revocations
from tocsin.actors.access.credentials import Revoke
from tocsin.actors.access.grants import Give, Grant

BY = audit.Author("local", "root")


async def test_a_flood_of_watch_changes_pushes_out_only_its_like(
    tmp_path, monkeypatch, autojump_clock
):
    monkeypatch.setattr(audit, "KEPT_WATCH_CHANGES", 500)
    async with running_actors(tmp_path) as actors:
        await actors.runtime.ask(*actors.audit.entry(BY, "token.created", "acme", "first"))
        for _ in range(2):
            await actors.runtime.snapshot()
            await actors.runtime.tell_many(
                [actors.audit.entry(BY, "watch.changed", "a", "w")] * 800
            )
        kept = list(actors.audit.newest_first())
    assert [it.number for it in kept] == [*range(1601, 1001, -1), 1]
    async with running_actors(tmp_path) as actors:
        assert list(actors.audit.newest_first()) == kept


async def test_the_oldest_revocation_is_forgotten_first(tmp_path, monkeypatch, autojump_clock):
    monkeypatch.setattr(revocations, "MOST_REMEMBERED", 2)
    async with running_actors(tmp_path) as actors:
        for id in (b"c", b"a", b"b"):
            await actors.runtime.ask(actors.grants, id, Give(BY, Grant("a", "b", "s", None, ())))
            await actors.runtime.ask(actors.grants, id, Revoke(BY))
            await trio.sleep(1)
    async with running_actors(tmp_path) as actors:
        assert {id for table in actors.revocations.tables for id in table} == {b"a", b"b"}
