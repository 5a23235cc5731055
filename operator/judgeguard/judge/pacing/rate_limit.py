"""One judge's rate limit, which every check that uses the judge waits out together."""

import asyncio
from collections.abc import Awaitable, Callable

from judgeguard.judge.check import TransientError, Verdict

# In seconds. A rate limit answers quickly, so a probe that takes longer than this has got past it.
PROBE_WAIT = 1.0
# A timer may fire this much early.
_SLACK = 0.01


class RateLimit:
    """After a pause one call goes first, so that the checks which waited do not all meet the limit again."""

    def __init__(self) -> None:
        self._until = 0.0
        self._cause = ""
        self._probe: asyncio.Future[None] | None = None

    async def call(self, send: Callable[[], Awaitable[Verdict]]) -> Verdict:
        """During a pause nothing is sent: the TransientError says how much of it is left."""
        loop, probe = asyncio.get_running_loop(), None
        if self._probe and not self._probe.done():
            await asyncio.wait([self._probe], timeout=PROBE_WAIT)
        if self._until:
            if (left := self._until - loop.time()) > _SLACK:
                raise TransientError(self._cause, retry_after=left, outage=False)
            self._until = 0
            probe = self._probe = loop.create_future()
        try:
            return await send()
        except TransientError as error:
            if error.pauses_judge and error.retry_after:
                self._until, self._cause = max(self._until, loop.time() + error.retry_after), str(error)
            raise
        finally:
            if probe:
                probe.set_result(None)
