from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tocsin.actors.notifications.names import Owner
from tocsin.actors.notifications.publications import new_publication
from tocsin.actors.pump import envelope
from tocsin.wire.notifications import Publish, Scope

RESOURCE = "order_" + "1" * 30


def entry(organization="acme", source="shop"):
    publish = Publish(Scope(source, organization, RESOURCE), "order.paid", RESOURCE, "1")
    return new_publication(Owner("tocsin", "orders", "acme"), "key", publish, "tocsin", 2**42)


@given(st.lists(st.text(min_size=1, max_size=200), max_size=30), st.integers(0, 2**62))
def test_entries_come_back_whole_and_fit_their_bound(organizations, era):
    entries = [entry(organization) for organization in organizations]
    payload = envelope.pack(era, entries)
    assert envelope.unpack(payload) == (era, entries)
    assert len(payload) <= envelope.ENVELOPE_BYTES + sum(map(envelope.size_bound, entries))


def test_a_message_of_format_1_stays_readable():
    payload = bytes.fromhex("85 66746f6373696e 01 480102030405060708 03 80")
    assert envelope.unpack(payload) == (3, [])


@pytest.mark.parametrize(
    "unsound",
    [
        replace(entry(), organization=b""),
        replace(entry(), key=b"short"),
        replace(entry(), id=b'"' * 30),
        replace(entry(), at=-1),
        replace(entry(), at=2**48),
        entry(source="tocsin"),
    ],
)
def test_an_entry_that_no_server_would_send_is_unreadable(unsound):
    with pytest.raises(envelope.Unreadable):
        envelope.unpack(envelope.pack(0, [entry(), unsound]))


@given(st.integers(0, 600), st.binary(max_size=8), st.integers(0, 8))
def test_damage_raises_nothing_but_unreadable(offset, noise, dropped):
    payload = envelope.pack(0, [entry()])
    with suppress(envelope.Unreadable):
        unpacked = envelope.unpack(payload[:offset] + noise + payload[offset + dropped :])
        assert unpacked is None or len(unpacked[1]) <= 1
