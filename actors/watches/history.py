"""A watch's past: its last entries, its failures and flips of 90 days, and the output of pings."""

from collections.abc import Callable, Iterator
from itertools import chain

from msgspec.structs import replace

from tocsin.actors.keys import Origin
from tocsin.actors.runtime.kind import Value
from tocsin.actors.watches.entries import (
    EntryCause,
    HistoryEntry,
    Packed,
    PackedEntry,
    pack,
    pack_routine,
)
from tocsin.actors.watches.flips import KEPT_MS, Flips
from tocsin.wire.watches import PingKind

MOST_ENTRIES = 100
MOST_FAILURES = 100
MOST_SENDERS = 8
KEPT_WHEN_SHORT = 10  # of failures, of flips and of open runs, while memory is short
USUAL_ENTRIES_BYTES = 7_000  # only long run ids make 100 entries take more
_LONGEST_ROUTINE_BYTES = 100
_OUTPUT_OVERHEAD_BYTES = 200  # what keeping and indexing one takes, besides its text

KIND_OF_PING: dict[EntryCause, PingKind] = {
    "started": "start",
    "finished": "success",
    "failed": "failure",
    "logged": "log",
    "ignored": "ignored",
}

Told = Iterator[tuple[HistoryEntry, bytes | None]]  # each entry, and its output if that is kept
Sender = tuple[str, str, str]  # an origin without its address: method, agent and scheme


class Output(Value, frozen=True):
    number: int  # of its ping
    time_ms: int
    text: bytes

    @property
    def size(self) -> int:
        return len(self.text) + _OUTPUT_OVERHEAD_BYTES


class History(Value, frozen=True):
    """Everything but the flips and senders is newest first."""

    recent: Packed = Packed()
    failed: Packed = Packed()
    outputs: tuple[Output, ...] = ()  # of the recent pings that are not failures
    failure_outputs: tuple[Output, ...] = ()
    output_bytes: int = 0  # of both
    flips: Flips = Flips()
    ping_count: int = 0
    success_ms: int | None = None
    duration_ms: int | None = None  # of the last run that ended
    origin: Origin | None = None  # the latest
    senders: tuple[Sender, ...] = ()
    # Senders are numbered as they appear, so that entries need hold only a number.
    first_sender: int = 0  # the number of `senders[0]`
    sender: int = 0  # the number of the latest origin's sender

    def adding(self, entry: HistoryEntry, output: bytes | None) -> "History":
        cause, origin, time_ms = entry.cause, entry.origin, entry.time_ms
        number = self.ping_count + 1 if cause in KIND_OF_PING else 0
        history = self if origin is None else self.with_origin(origin)
        address, sender = (origin.address, history.sender) if origin else (None, 0)
        record = pack(entry, address, sender, number)
        if cause == "failed":
            history = replace(history, failed=self.failed.adding(record, MOST_FAILURES))
        if output:
            kept = Output(number, time_ms, output)
            size = self.output_bytes + kept.size
            if cause == "failed":
                outputs = (kept, *self.failure_outputs)
                history = replace(history, failure_outputs=outputs, output_bytes=size)
            else:
                history = replace(history, outputs=(kept, *self.outputs), output_bytes=size)
        history = replace(
            history,
            recent=self.recent.adding(record, MOST_ENTRIES),
            flips=self.flips.following(entry.state, time_ms),
            ping_count=number or self.ping_count,
            success_ms=time_ms if cause == "finished" else self.success_ms,
            duration_ms=entry.duration_ms if cause in ("finished", "failed") else self.duration_ms,
        )
        return history._aged(time_ms) if history.outputs or history.failed.sizes else history

    def adding_routine(
        self, time_ms: int, is_news: bool, revision: int, exit_code: int | None
    ) -> "History":
        """A quicker `adding` for a bare success from the latest origin. It adds no flip."""
        number = self.ping_count + 1
        address = self.origin.address if self.origin else None  # a repair may have lost it
        record = pack_routine(time_ms, is_news, revision, exit_code, address, self.sender, number)
        recent = self.recent.adding(record, MOST_ENTRIES)
        history = replace(
            self, recent=recent, ping_count=number, success_ms=time_ms, duration_ms=None
        )
        return history._aged(time_ms) if self.outputs or self.failed.sizes else history

    def with_origin(self, origin: Origin) -> "History":
        if origin == self.origin:
            return self
        sender = origin.method, origin.agent, origin.scheme
        senders, first = self.senders, self.first_sender
        if sender not in senders:
            over = len(senders) >= MOST_SENDERS
            senders, first = (*senders[over:], sender), first + over
        number = first + senders.index(sender)
        return replace(self, origin=origin, senders=senders, first_sender=first, sender=number)

    def _aged(self, now_ms: int) -> "History":
        """The latest failure stays however old it is, for the watch may still be failed."""
        history, failed = self, self.failed
        while len(failed.sizes) > 1 and failed.oldest().time_ms < now_ms - KEPT_MS:
            failed = failed.without_oldest()
            history = replace(history, failed=failed)
        while (kept := history.failure_outputs) and kept[-1].number < failed.oldest().number:
            history = history._with_less_failure_output()
        while (kept := history.outputs) and kept[-1].number <= self.ping_count - MOST_ENTRIES:
            history = history.with_less_output()
        return history

    def has_room_for(self, origin: Origin | None) -> bool:
        """Whether a routine entry would leave its size, as the directory counts it, the same."""
        senders = self.senders
        if origin and senders and (origin.method, origin.agent, origin.scheme) not in senders:
            return False
        has_room = len(self.recent.records) + _LONGEST_ROUTINE_BYTES <= USUAL_ENTRIES_BYTES
        return has_room and not self.outputs and len(self.failed.sizes) < 2

    @property
    def is_long(self) -> bool:
        """Whether it is worth shortening."""
        many = max(len(self.failed.sizes), self.flips.count() // 2) > 2 * KEPT_WHEN_SHORT
        return many or len(self.senders) > 2 or len(self.recent.records) > USUAL_ENTRIES_BYTES

    def shortened(self) -> "History":
        recent, failed, dropped = self.recent, self.failed, len(self.senders[:-1])
        while len(recent.records) > USUAL_ENTRIES_BYTES // 2:
            recent = recent.without_oldest()
        while len(failed.sizes) > KEPT_WHEN_SHORT:
            failed = failed.without_oldest()
        return replace(
            self,
            recent=recent,
            failed=failed,
            flips=self.flips.shortened(KEPT_WHEN_SHORT),
            senders=self.senders[dropped:],
            first_sender=self.first_sender + dropped,
        )._aged(0)

    @property
    def output_worth(self) -> tuple[int, int] | None:
        """Of the output that goes first when room is short: its rank, and then its time.

        Lowest are pings that did not fail, then earlier failures, then a watch's latest failure.
        """
        if self.outputs:
            return 0, self.outputs[-1].time_ms
        failures = self.failure_outputs
        return (1 if len(failures) > 1 else 2, failures[-1].time_ms) if failures else None

    def with_less_output(self) -> "History":
        if not self.outputs:
            return self._with_less_failure_output() if self.failure_outputs else self
        size = self.output_bytes - self.outputs[-1].size
        return replace(self, outputs=self.outputs[:-1], output_bytes=size)

    def _with_less_failure_output(self) -> "History":
        size = self.output_bytes - self.failure_outputs[-1].size
        return replace(self, failure_outputs=self.failure_outputs[:-1], output_bytes=size)

    def without_output(self) -> "History":
        return replace(self, outputs=(), failure_outputs=(), output_bytes=0)

    def moved(self, move: Callable[[int], int]) -> "History":
        def outputs(each: tuple[Output, ...]) -> tuple[Output, ...]:
            return tuple(replace(it, time_ms=move(it.time_ms)) for it in each)

        moved = replace(
            self,
            recent=self.recent.moved(move),
            failed=self.failed.moved(move),
            outputs=outputs(self.outputs),
            failure_outputs=outputs(self.failure_outputs),
            flips=self.flips.moved(move),
            success_ms=self.success_ms and move(self.success_ms),
        )
        last_run, _ = next(moved.runs(), (None, None))
        return moved if last_run is None else replace(moved, duration_ms=last_run.duration_ms)

    def entries(self) -> Told:
        """The latest entries, with none left out in between."""
        return self._told(self.recent.unpacked())

    def pings(self) -> Told:
        return self._told(it for it in self.recent.unpacked() if it.number)

    def failures(self) -> Told:
        return self._told(self.failed.unpacked())

    def runs(self) -> Told:
        """Those that ended among the last entries, and then the failures before them."""
        last_number = self.ping_count + 1
        for entry, output in self.pings():
            last_number = entry.number
            if entry.cause in ("finished", "failed"):
                yield entry, output
        yield from self._told(it for it in self.failed.unpacked() if it.number < last_number)

    def _told(self, records: Iterator[PackedEntry]) -> Told:
        texts = {it.number: it.text for it in chain(self.outputs, self.failure_outputs)}
        for record in records:
            origin = None
            if record.address is not None:
                index = record.sender - self.first_sender
                sender = self.senders[index] if index >= 0 else ("", "", "")
                origin = Origin(record.address, *sender)
            yield record.entry(origin), texts.get(record.number)
