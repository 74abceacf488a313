"""Tickets and streams, against a real server."""

from itertools import islice

import anyio
import pytest

from tocsin.client import AsyncClient, Client, Refused, Reset, change, resource


def publish(client, scope, *revisions):
    client.publish_many([change(scope, "changed", scope.resource, each) for each in revisions])


def revisions(stream, count):
    return [int(event.data.revision) for event in islice(stream, count)]


def test_a_stream_goes_on_across_a_crash_until_its_ticket_ends(own_server, no_pauses):
    with Client(own_server.url, own_server.token) as client, Client(own_server.url) as stranger:
        scope = client.scope("shop", resource("store"))
        with stranger.stream(ticket=client.create_ticket(scope)) as stream:
            assert next(stream) == Reset("new")
            brief = client.create_ticket([scope], expires="1s")
            publish(client, scope, 1)
            own_server.kill()
            own_server.start()
            publish(client, scope, 2, 3)
            assert revisions(stream, 3) == [1, 2, 3]
        with (
            pytest.raises(Refused, match="ticket_expired") as refusal,
            stranger.stream(ticket=brief, last_event_id=stream.last_event_id) as stream,
        ):
            next(stream)
        assert brief not in str(refusal.value)


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_the_async_client_resumes_where_another_stream_left_off(server, client, scope, backend):
    scopes = [scope, client.scope("mail", scope.resource)]
    with client.stream(scopes) as first:
        next(first)
        publish(client, scope, 1, 2)
        assert revisions(first, 1) == [1]

    async def resume():
        async with (
            AsyncClient(server.url, server.token) as other,
            other.stream(scopes, last_event_id=first.last_event_id) as stream,
        ):
            assert (await anext(stream)).data.revision == "2"
            with anyio.move_on_after(0.01):  # being cancelled loses nothing
                await anext(stream)
            publish(client, scopes[1], 3)
            assert (await anext(stream)).data.revision == "3"
            assert await other.create_ticket(scope)

    anyio.run(resume, backend=backend)


def test_a_refusal_comes_on_entering(client, scope):
    foreign = client.scope("shop", scope.resource, "a/n other")
    with pytest.raises(Refused, match="scope_forbidden"), client.stream([scope, foreign]):
        pass
    for arguments in {}, {"scopes": scope, "ticket": "both"}:
        with pytest.raises(ValueError, match="either scopes or a ticket"):
            client.stream(**arguments)
