"""The ways of saying no. Whoever raises one has changed nothing.

Each has a stable code and advice; `http` turns the class into a status.
"""


class Refusal(Exception):
    def __init__(self, code: str, advice: str) -> None:
        super().__init__(f"{code}: {advice}")
        self.code, self.advice = code, advice


class Invalid(Refusal):
    """A value is outside its pattern or range."""


class Unauthenticated(Refusal):
    """The caller is unknown."""


class Forbidden(Refusal):
    """The caller is known and may not."""


class NotFound(Refusal):
    """It does not exist, or is somebody else's."""


class Conflict(Refusal):
    """The request does not fit the present state."""


class Outdated(Refusal):
    """The state is not the one that the caller made a condition of."""


class TooMany(Refusal):
    """The caller is at a limit of its own."""


class Unavailable(Refusal):
    """Not now; a write may or may not have happened."""


class Failed(Refusal):
    """A fault of ours, which is in the log."""

    def __init__(self) -> None:
        super().__init__("internal_error", "the request failed; the server's log has the cause")


class NotLeader(Unavailable):
    """This member does not lead. The message changed nothing, so the leader may be asked."""

    def __init__(self) -> None:
        super().__init__("no_leader", "the cluster has no leader at the moment; try again")


class LeaderLost(Unavailable):
    """This member stopped leading with the message's commit under way: it may yet count."""

    def __init__(self) -> None:
        super().__init__("leader_lost", "the cluster lost its leader meanwhile; try again")
