"""One token, kept fresh. The clouds' libraries block, so each is imported and called in a thread."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from judgeguard.judge.credentials import usable
from judgeguard.judge.identity.base import IdentityError, Token, unreachable

# All in seconds. The longest that a call waits for a token.
WAIT = 15
# A token this near its end may not outlive the way to the server, whose clock may differ too.
MARGIN = 30
# Between two fetches: the least, and the most after failures when no call is waiting.
SHORTEST_PAUSE = 0.5
LONGEST_PAUSE = 30


class Renewal:
    """Renews in the background from half of a token's life on, so calls wait only when there is none to use."""

    def __init__(self, fetch: Callable[[], Token]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._token: Token | None = None
        self._error: IdentityError | None = None
        self._fetching: Future[None] | None = None
        # By the wall clock, which goes on while a laptop sleeps.
        self._usable_until = self._due = self._failed_at = self._doubted_at = -math.inf
        self._pause = SHORTEST_PAUSE

    def tend(self) -> IdentityError | None:
        """Starts a fetch if one is due. Returns why calls have no token, if that is known."""
        if time.time() >= self._due:
            self._start()
        return None if self._usable() else self._error

    async def token(self) -> Token:
        self.tend()
        if token := self._usable():
            return token
        # Calls that come just after a failure share it, which spares a token server that is in trouble.
        since = time.time() - SHORTEST_PAUSE
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT):
                while not (token := self._usable()) and not (self._error and self._failed_at > since):
                    await asyncio.wrap_future(self._start())
        if token:
            return token
        error = self._error or unreachable(f"no answer within {WAIT}s")
        # A copy, since raising one error again and again would grow its traceback.
        raise IdentityError(str(error), passing=error.passing)

    async def other_than(self, spurned: Token) -> Token | None:
        """The token stays if there is no other: the server may refuse the identity, and others accept it."""
        if self._token is spurned and time.time() >= self._doubted_at + LONGEST_PAUSE:
            self._doubted_at = time.time()
            self._start()
        if self._token is spurned and (fetching := self._fetching):
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.wrap_future(fetching), WAIT)
        token = self._usable()
        return token if token and token.secret != spurned.secret else None

    def _usable(self) -> Token | None:
        with self._lock:
            return self._token if time.time() < self._usable_until else None

    def _start(self) -> Future[None]:
        with self._lock:
            if self._fetching is None:
                self._fetching = Future()
                # So that a caller who gives up cannot cancel it for the others.
                self._fetching.set_running_or_notify_cancel()
                # An executor's thread would keep the process from ending while a token server hangs.
                threading.Thread(target=self._renew, args=(self._fetching,), name="identity", daemon=True).start()
            return self._fetching

    def _renew(self, fetching: Future[None]) -> None:
        outcome = self._attempt()
        with self._lock:
            now, self._fetching = time.time(), None
            if isinstance(outcome, Token):
                life = outcome.expires_at - now
                self._token, self._error, self._pause = outcome, None, SHORTEST_PAUSE
                self._usable_until = outcome.expires_at - min(MARGIN, life / 4)
                self._due = now + max(life / 2, SHORTEST_PAUSE)
            else:
                self._error, self._failed_at, self._due = outcome, now, now + self._pause
                self._pause = min(2 * self._pause, LONGEST_PAUSE)
        fetching.set_result(None)

    def _attempt(self) -> Token | IdentityError:
        try:
            token = self._fetch()
        except IdentityError as error:
            return error
        except OSError as error:
            return IdentityError(
                f"{error.filename or 'a file'} cannot be read ({error.strerror}): check that it is there"
            )
        except Exception as error:
            # The libraries index into whatever they are answered, and their messages may quote it.
            return unreachable(f"{type(error).__name__} on reading its answer")
        if token.secret and not usable(token.secret):
            return unreachable("its token is not one line of ASCII")
        if token.expires_at <= time.time():
            return IdentityError("its token has already expired: check this machine's clock", passing=True)
        return token
