"""A cluster, as one of its members sees it."""

from tocsin.wire.notifications import Body


class ClusterMember(Body, frozen=True):
    """`lag` is the commits that it has yet to store, when it was last heard from."""

    url: str
    version: str
    leads: bool
    can_lead: bool
    lag: int
    silent_seconds: float


class Cluster(Body, frozen=True):
    """`leader` is null during a takeover, and without a quorum."""

    seen_by: str
    leader: str | None
    reaches_leader: bool
    term: int
    members: list[ClusterMember]
