"""Rules that give permissions to a JWT that brings none, as a Kubernetes service account's."""

import shlex
from collections.abc import Collection

import msgspec

from tocsin.wire.admin import Name, Permission, in_order
from tocsin.wire.notifications import Source

FORM = "subject=NAME or group=NAME, then org=ORG, allow=LIST and, if you like, sources=LIST"


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """For a subject or for a group. A subject that ends in `*` stands for all that begin so."""

    organization: Name = msgspec.field(name="org")
    allow: tuple[Permission, ...]
    sources: frozenset[Source] = frozenset()  # none means all
    subject: str | None = None
    group: str | None = None

    @property
    def permissions(self) -> frozenset[str]:
        return frozenset(in_order(self.allow))

    def matches(self, subject: str, groups: Collection[str]) -> bool:
        if self.subject is None:
            return self.group in groups
        return subject == self.subject or (
            self.subject.endswith("*") and subject.startswith(self.subject[:-1])
        )


def read_rule(text: str) -> Rule:
    """From words as a shell splits them, or a ValueError."""
    pairs = [word.partition("=")[::2] for word in shlex.split(text)]
    given = {
        name: value.replace(",", " ").split() if name in ("allow", "sources") else value
        for name, value in pairs
    }
    if (
        len(given) < len(pairs)
        or not all(given.values())
        or len({"subject", "group"} & {*given}) != 1
    ):
        raise ValueError(f"write {FORM}")
    try:
        rule = msgspec.convert(given, Rule)
    except msgspec.ValidationError as error:
        raise ValueError(f"{error}; write {FORM}") from None
    if "admin" in rule.allow and (rule.subject or "").endswith("*"):
        raise ValueError("admin is for a whole subject or a group, and not for a pattern")
    return rule
