"""One monitored run: a start, beats in the background, and a finish."""

import time
import traceback
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from tocsin.client import keys
from tocsin.client.errors import Refused
from tocsin.client.session import Session, log, pauses

DEFAULT_BEAT_SECONDS = 10.0

_WAIT_FOR_START_SECONDS = 1.0


class Job:
    """A run in progress. Trouble with the server is logged, and never raised."""

    def __init__(self, session: Session, key: keys.Key, every: float) -> None:
        if not every > 0:
            raise ValueError("`every` must be a positive number of seconds")
        self._session = session
        self._key = keys.checked_key(key)
        self._every = every
        self._failure: tuple[int, str] | None = None
        self._start_tried = False
        self._start_landed = False

    def fail(self, exit_code: int = 1, output: str = "") -> None:
        """Have the run end as a failure, without an exception."""
        self._failure = (exit_code if 0 < exit_code < 256 else 1, output)

    async def begin(self) -> None:
        runtime = self._session.runtime
        self._began, self._began_steady = datetime.now(UTC), time.monotonic()
        self._answered, self._ended = runtime.flag(), runtime.flag()
        self._join = await runtime.spawn(self._keep_beating)
        try:
            await self._answered.wait(_WAIT_FOR_START_SECONDS)
        except BaseException as error:
            await self.end(error)
            raise

    async def end(self, error: BaseException | None) -> None:
        deadline = time.monotonic() + self._session.retry_for
        if error is not None:
            self._fail_with(error)
        self._ended.set()
        try:
            # A beat that landed after the finish would bring the key back, and open the run again.
            await self._join()
        finally:
            with self._session.runtime.shield():
                await self._report_end(max(0, deadline - time.monotonic()))

    def _fail_with(self, error: BaseException) -> None:
        if not isinstance(error, SystemExit):
            self.fail(1, "".join(traceback.format_exception(error)))
        elif isinstance(error.code, int | None):
            if error.code and self._failure is None:
                self.fail(error.code)
        else:
            self.fail(1, str(error.code))

    async def _keep_beating(self) -> None:
        once = replace(self._session, retry_for=0)
        backoff = None
        while True:
            try:
                with once.runtime.shield():
                    await (self._beat(once) if self._start_landed else self._start(once))
                backoff = None
            except Exception as error:
                if backoff is None:
                    log.warning("the job goes on, but cannot be reported: %s", error)
                    backoff = pauses()
            self._answered.set()
            if await self._ended.wait(min(self._every, next(backoff)) if backoff else self._every):
                return

    async def _beat(self, once: Session) -> None:
        await keys.beat_in_run(once, self._key, time.monotonic() - self._began_steady)

    async def _start(self, once: Session) -> None:
        # The server's clock is the judge, so ours is used only for a start that comes late.
        at = self._began if self._start_tried else None
        self._start_tried = True
        await keys.start(once, self._key, at)
        self._start_landed = True

    async def _report_end(self, seconds: float) -> None:
        once = replace(self._session, retry_for=0, timeout=min(self._session.timeout, 1 + seconds))

        async def attempt() -> None:
            if not self._start_landed:
                # A server at its key limit refuses the start, yet takes the finish.
                with suppress(Refused):
                    await self._start(once)
            await keys.finish(once, self._key, *(self._failure or (0, "")))

        try:
            await replace(once, retry_for=seconds).retrying(attempt)
        except Exception as error:
            log.warning("the end of the job was not reported: %s", error)
