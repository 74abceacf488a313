"""What the other members have last said of themselves."""

from collections.abc import Callable

from tocsin.persistence.cluster.entries import Presence

_PRESENT_SECONDS = 2
_REMEMBERED_SECONDS = 600
_MOST_PEERS = 64


class Peers:
    def __init__(self, steady: Callable[[], float]) -> None:
        self._steady = steady
        self._heard: dict[str, tuple[float, Presence]] = {}  # by URL, the longest silent first

    def note(self, presence: Presence) -> None:
        self._heard.pop(presence.url, None)
        self._heard[presence.url] = self._steady(), presence
        if len(self._heard) > _MOST_PEERS:
            del self._heard[next(iter(self._heard))]

    def present(self) -> list[Presence]:
        return [each for silence, each in self.remembered() if silence < _PRESENT_SECONDS]

    def remembered(self) -> list[tuple[float, Presence]]:
        """Each with the seconds for which it has been silent."""
        now = self._steady()
        silences = [(now - heard_at, each) for heard_at, each in self._heard.values()]
        return [pair for pair in silences if pair[0] < _REMEMBERED_SECONDS]
