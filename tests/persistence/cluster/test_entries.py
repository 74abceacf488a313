"""What the broker can see of an entry, and what it can do with one."""

from tocsin.persistence.cluster.entries import Codec, Entry, Sort
from tocsin.persistence.cluster.lineage import Lineage
from tocsin.persistence.cluster.sealing import Seal, stretch

LINEAGE = Lineage.seeded(with_data=True).claimed(1, reset=False)
ENTRY = Entry(Sort.COMMIT, LINEAGE.last, "http://a.invalid", (7, -1), data=b"a key")


def test_an_entry_opens_only_unchanged_in_its_place_and_with_its_secret():
    writer, reader = Codec(Seal(bytes(32))), Codec(Seal(bytes(32)))
    message = writer.encode(ENTRY, 5)
    assert reader.decode(message, 5) == ENTRY
    assert b"a key" not in message and b"invalid" not in message
    assert message != writer.encode(ENTRY, 5)
    assert reader.decode(message, 6) is reader.decode_presence(message) is None
    assert Codec(Seal(b"x" * 32)).decode(message, 5) is None
    for at in range(len(message)):
        flipped = message[:at] + bytes([message[at] ^ 1]) + message[at + 1 :]
        assert reader.decode(flipped, 5) is reader.decode(message[:at], 5) is None


def test_the_keys_follow_from_the_secret_and_the_name_as_they_always_have():
    """Members of different releases must agree on them."""
    assert Seal(stretch("sécret", "main")).fingerprint == "b6206323618a5d68502f8f9113dfd005"
    assert stretch("sécret", "other") != stretch("sécret", "main")


def test_the_longest_lineage_and_url_leave_room_in_a_small_message():
    lineage = LINEAGE.reaching(LINEAGE.last.plus(2**40))
    for term in range(100_000, 100_100):
        lineage = lineage.claimed(term, reset=True)
    claim = Entry(
        Sort.CLAIM, lineage.last, "u" * 270, (2**41, -(2**40)), "log rolled back", lineage
    )
    assert len(Codec(Seal(bytes(32))).encode(claim, 1)) < 1_300


def test_lineages_that_have_parted_hold_only_what_they_share():
    longer = LINEAGE.reaching(LINEAGE.last.plus(3))
    rival = LINEAGE.reaching(LINEAGE.last.plus(1)).claimed(2, reset=True)
    assert longer.holds(LINEAGE.last) and rival.holds(LINEAGE.last.plus(1))
    assert not (longer.holds(rival.last) or rival.holds(longer.last))
    assert rival.was_reset_since(longer) and not longer.was_reset_since(rival)
