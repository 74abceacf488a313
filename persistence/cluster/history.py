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


class History(Struct, frozen=True, array_like=True, gc=False):
    cluster: bytes  # random, from its seeding
    terms: tuple[Position, ...]  # where each of the latest terms ends

    @staticmethod
    def seeded(*, with_data: bool) -> "History":
        return History(os.urandom(8), (Position(0, os.urandom(8), int(with_data)),))

    @property
    def last(self) -> Position:
        return self.terms[-1]

    def reaching(self, position: Position) -> "History":
        """With more commits of its last term."""
        return History(self.cluster, (*self.terms[:-1], position))

    def claimed(self, term: int, *, reset: bool) -> "History":
        claim = Position(term, os.urandom(8), self.last.commits + 1, reset)
        return History(self.cluster, (*self.terms, claim)[-_MOST_TERMS:])

    def holds(self, position: Position) -> bool:
        """Whether the position lies in this past. One from before the oldest term is trusted to."""
        return position.term < self.terms[0].term or any(
            each.id == position.id and each.commits >= position.commits for each in self.terms
        )

    def was_reset_since(self, other: "History") -> bool:
        """Whether subscriptions had to reset after the two parted."""
        shared = {each.id for each in other.terms}
        return any(each.began_with_reset and each.id not in shared for each in self.terms)
