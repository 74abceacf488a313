"""What `tocsin apply` sends, and what it is told."""

from typing import Annotated

from msgspec import Meta

from tocsin.wire.admin import Difference, GrantTerms, Name, OrganizationLimits, TokenTerms
from tocsin.wire.alerts import SilenceTerms, TargetUrl
from tocsin.wire.notifications import Body
from tocsin.wire.watches import TargetName, WatchName, WatchPatch

MOST_ENTRIES = 5_000

_Hash = Annotated[
    str,
    Meta(pattern=r"^(sha256:)?[0-9a-fA-F]{64}\Z", description="a token's SHA-256, in hexadecimal"),
]


class HashedToken(TokenTerms, frozen=True, kw_only=True):
    """Here `expires` must be a time, so that applying it again changes nothing."""

    hash: _Hash


class AppliedLimits(OrganizationLimits, frozen=True, kw_only=True):
    organization: Name


class AppliedTarget(TargetUrl, frozen=True, kw_only=True):
    organization: Name
    name: TargetName


class AppliedWatch(WatchPatch, frozen=True, kw_only=True):
    """A watch that exists keeps the rules that are left out, and its key."""

    organization: Name
    name: WatchName


class AppliedSilence(SilenceTerms, frozen=True, kw_only=True):
    """By its `name`, a later file changes it."""

    organization: Name
    name: Name


class Configuration(Body, frozen=True):
    """What it does not name is left as it is."""

    tokens: tuple[HashedToken, ...] = ()
    grants: tuple[GrantTerms, ...] = ()
    limits: tuple[AppliedLimits, ...] = ()
    targets: tuple[AppliedTarget, ...] = ()
    watches: tuple[AppliedWatch, ...] = ()
    silences: tuple[AppliedSilence, ...] = ()


class Changes(Body, frozen=True):
    changes: list[Difference]
