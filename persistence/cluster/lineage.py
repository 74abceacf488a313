"""Places in a cluster's log, and how to tell whether two members have the same past.

A term has one leader, who makes one commit for each number. So a term's random id and a number
name a commit and all that came before it, also after the broker has reused its sequences.
"""

import os

from msgspec import Struct

_MOST_TERMS = 32


class Position(Struct, frozen=True, array_like=True, gc=False):
    term: int
    id: bytes
    commits: int  # since the cluster began; a term's claim counts as one
    began_with_reset: bool = False  # of every subscription

    def plus(self, commits: int) -> "Position":
        return Position(self.term, self.id, self.commits + commits, self.began_with_reset)


class Lineage(Struct, frozen=True, array_like=True, gc=False):
    """The terms that led up to a position."""

    cluster: bytes  # a random id, drawn when the cluster was seeded
    terms: tuple[Position, ...]  # where each of the latest terms ends

    @staticmethod
    def seeded(*, with_data: bool) -> "Lineage":
        return Lineage(os.urandom(8), (Position(0, os.urandom(8), int(with_data)),))

    @property
    def last(self) -> Position:
        return self.terms[-1]

    def reaching(self, position: Position) -> "Lineage":
        """The same, with its last term extended to this position."""
        return Lineage(self.cluster, (*self.terms[:-1], position))

    def claimed(self, term: int, *, reset: bool) -> "Lineage":
        claim = Position(term, os.urandom(8), self.last.commits + 1, reset)
        return Lineage(self.cluster, (*self.terms, claim)[-_MOST_TERMS:])

    def holds(self, position: Position) -> bool:
        """Whether the position lies in this past. One from before the oldest term is trusted to."""
        return position.term < self.terms[0].term or any(
            each.id == position.id and each.commits >= position.commits for each in self.terms
        )

    def was_reset_since(self, other: "Lineage") -> bool:
        """Whether subscriptions had to reset after the two parted."""
        shared = {each.id for each in other.terms}
        return any(each.began_with_reset and each.id not in shared for each in self.terms)
