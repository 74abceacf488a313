"""One monitored run: a start, beats in the background, and a finish."""

import time
import traceback
import uuid
from dataclasses import replace
from datetime import UTC, datetime

from tocsin.client import keys
from tocsin.client.calls.caller import Caller, log, pauses
from tocsin.client.calls.endpoint import Query
from tocsin.client.errors import Refused, Unreachable
from tocsin.client.masking import output_to_send
from tocsin.client.settings import Duration
from tocsin.wire.durations import to_seconds

DEFAULT_BEAT_SECONDS = 10.0

_WAIT_FOR_START_SECONDS = 1.0
# The time of a last attempt at the finish, when the others have used up `retry_for`.
_LAST_ATTEMPT_SECONDS = 2.0


class Job:
    """A run in progress. Trouble with the server is logged, and never raised."""

    def __init__(self, caller: Caller, key: keys.Key, every: Duration) -> None:
        self._every = to_seconds(every)
        if not self._every > 0:
            raise ValueError("`every` must be a positive number of seconds")
        self._caller, self._driver = caller, caller.driver
        self._key = keys.checked_key(key)
        self._run = str(uuid.uuid4())
        self._exit_code, self._output = 0, ""
        self._start_tried = self._start_landed = self._warned_of_no_watch = False

    def fail(self, exit_code: int = 1, output: str = "") -> None:
        """Have the run end as a failure, without an exception."""
        self._exit_code = int(exit_code) if 0 < exit_code < 256 else 1
        self._output = output or self._output

    def set_output(self, output: str) -> None:
        """Send this with the finish, also if the run succeeds."""
        self._output = output

    async def begin(self) -> None:
        self._began, self._began_steady = datetime.now(UTC), time.monotonic()
        self._answered, self._ended = self._driver.flag(), self._driver.flag()
        self._join = await self._driver.spawn(self._keep_beating)
        try:
            await self._answered.wait(_WAIT_FOR_START_SECONDS)
        except BaseException as error:
            await self.end(error)
            raise

    async def end(self, error: BaseException | None) -> None:
        deadline = time.monotonic() + self._caller.retry_for
        if error is not None:
            self._fail_with(error)
        self._ended.set()
        try:
            # A beat that landed after the finish would bring the key back.
            await self._join()
        finally:
            await self._report_end(max(0, deadline - time.monotonic()))

    def _fail_with(self, error: BaseException) -> None:
        if not isinstance(error, SystemExit):
            self.fail(1, "".join(traceback.format_exception(error)))
        elif not isinstance(error.code, int | None):
            self.fail(1, str(error.code))
        elif error.code and not self._exit_code:
            self.fail(error.code)

    async def _keep_beating(self) -> None:
        backoff = None
        while True:
            try:
                signal = self._beat if self._start_landed else self._start
                await self._driver.within(self._caller.timeout, signal)
                backoff = None
            except Exception as error:
                if backoff is None:
                    log.warning("the job goes on, but cannot be reported: %s", error)
                    backoff = pauses()
            self._answered.set()
            if await self._ended.wait(min(self._every, next(backoff)) if backoff else self._every):
                return

    async def _report_end(self, seconds: float) -> None:
        halfway = time.monotonic() + seconds / 2

        async def attempt() -> None:
            if not self._start_landed:
                await self._start_late()
            await self._finish(may_drop_output=time.monotonic() >= halfway)

        try:
            await self._driver.within(
                max(seconds + _LAST_ATTEMPT_SECONDS, self._caller.timeout),
                lambda: replace(self._caller, retry_for=seconds).retrying(attempt),
            )
        except Exception as error:
            log.warning("the end of the job was not reported: %s", error)

    async def _start(self) -> None:
        # The server's clock sets the time of a start. Only a repeated one carries our own.
        at = self._began if self._start_tried else None
        self._start_tried = True
        await self._signal("POST", {"reset": keys.reset_value(at)})
        self._start_landed = True

    async def _start_late(self) -> None:
        """Any answer will do: a server at its limit of keys refuses a start, but takes a finish."""
        try:
            await self._start()
        except (Refused, Unreachable) as error:
            if error.status is None:
                raise

    async def _beat(self) -> None:
        await self._signal("POST", {"running": int(time.monotonic() - self._began_steady)})

    async def _finish(self, may_drop_output: bool) -> None:
        """A proxy may turn the output away, for its size or its content. The finish must land."""
        query = {"exit": self._exit_code or None}
        output = output_to_send(self._output, self._key) if self._output else b""
        try:
            await self._signal("DELETE", query, output)
        except Unreachable as error:
            blocked = error.status == 413 or (may_drop_output and error.status is not None)
            if not (output and blocked):
                raise
            await self._signal("DELETE", query)
            log.warning("the end was reported without its output: %s", error)

    async def _signal(self, method: str, query: Query, output: bytes = b"") -> None:
        once = replace(self._caller, retry_for=0)
        headers = await keys.signal(once, method, self._key, {**query, "run": self._run}, output)
        if headers.get("Tocsin-Watched") == "no" and not self._warned_of_no_watch:
            self._warned_of_no_watch = True
            log.warning("this key has no watch, so no alert can follow; see `tocsin watch set`")
