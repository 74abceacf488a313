"""What members write to the stream, and what they tell each other beside it."""

from enum import IntEnum

import cbor2
import msgspec
from msgspec import Struct

from tocsin.persistence.cluster.lineage import Lineage, Position
from tocsin.persistence.cluster.sealing import Seal
from tocsin.persistence.documents import FORMAT
from tocsin.persistence.errors import NewerFormat

ROLLED_BACK = "log rolled back"

Time = tuple[int, int]  # the leader's time, and how far its system clock is ahead of that


class Sort(IntEnum):
    CLAIM = 0  # begins a term
    PULSE = 1  # only renews the lease
    PART = 2  # of a commit that is too large for one entry
    COMMIT = 3  # a whole commit, or its last part
    SNAPSHOT_START = 4  # the state at this position follows, between further commits
    SNAPSHOT_PART = 5
    SNAPSHOT_END = 6
    RESIGN = 7  # the lease is given up, so the next leader need not wait
    LOSS = 8  # from any member, with no fence: it held commits that the cluster has lost


class Entry(Struct, frozen=True, array_like=True, gc=False):
    sort: Sort
    at: Position  # where the log stands after this entry
    leader: str = ""
    time: Time | None = None  # None until a new leader has set its clock
    reset_owed: str = ""  # a cause for which subscriptions have yet to be reset
    lineage: Lineage | None = None  # in a claim and a snapshot's start
    offset: int = 0  # of `data`, in its commit or snapshot
    data: bytes = b""

    @property
    def before(self) -> Position:
        """Where the log stood before this entry."""
        if self.sort is Sort.CLAIM and self.lineage:
            return self.lineage.terms[-2]
        return self.at.plus(-1) if self.sort is Sort.COMMIT else self.at


class Presence(Struct, frozen=True):
    """What a member broadcasts about itself. It is not stored, and any one may be lost."""

    url: str
    process: bytes  # random, to tell its own broadcasts from others'
    version: str
    cluster: bytes | None
    at: Position | None
    led: bool  # it led the term of `at`, and so holds all that was acknowledged in it
    has_data: bool
    willing: bool  # to lead
    current: bool  # it leads, or has lately been at the stream's end
    needs_snapshot: bool

    @property
    def rank(self) -> tuple[int, int]:
        return (self.at.term, self.at.commits) if self.at else (0, self.has_data)


class Codec:
    """An entry is sealed together with its sequence, so it counts nowhere else in the stream."""

    def __init__(self, seal: Seal) -> None:
        self._seal = seal

    def encode(self, entry: Entry, sequence: int | None) -> bytes:
        return self._seal.close(bytes([FORMAT]) + _dump(entry), _place(sequence))

    def decode(self, message: bytes, sequence: int) -> Entry | None:
        """None unless a member wrote it for this sequence."""
        plain = self._seal.open(message, _place(sequence)) or self._seal.open(message, _place(None))
        if plain is None:
            return None
        if plain[0] > FORMAT:
            raise NewerFormat(
                f"the cluster's log is in format {plain[0]}, and this release reads up to format"
                f" {FORMAT}: upgrade tocsin"
            )
        return msgspec.convert(cbor2.loads(plain[1:]), Entry, builtin_types=(bytes,))

    def encode_presence(self, presence: Presence) -> bytes:
        return self._seal.close(_dump(presence), b"presence")

    def decode_presence(self, message: bytes) -> Presence | None:
        plain = self._seal.open(message, b"presence")
        try:
            return msgspec.convert(cbor2.loads(plain), Presence) if plain else None
        except msgspec.ValidationError:  # from a release with other fields
            return None


def _dump(value: Struct) -> bytes:
    return cbor2.dumps(msgspec.to_builtins(value, builtin_types=(bytes,)))


def _place(sequence: int | None) -> bytes:
    return b"anywhere" if sequence is None else b"entry %d" % sequence
