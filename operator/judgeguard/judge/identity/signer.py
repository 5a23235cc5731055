"""Sends requests as a workload identity."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from functools import cache

import aiohttp
from multidict import CIMultiDict

from judgeguard.api.spec.identity import IdentityProvider, WorkloadIdentity
from judgeguard.judge.identity.base import Call, IdentityError, Token
from judgeguard.judge.identity.renewal import Renewal

# Each has `fetch(scope) -> Token`, which may block. None is imported until a token of its cloud is needed.
CLOUDS: dict[IdentityProvider, str] = {
    "AWS": "judgeguard.judge.identity.aws",
    "Azure": "judgeguard.judge.identity.azure",
    "Google": "judgeguard.judge.identity.google",
}
# A larger body is hashed in a thread.
_SMALL_BYTES = 1 << 18


@cache
def renewal_of(provider: IdentityProvider, scope: str | None) -> Renewal:
    """The identity is the process's, so its judges and upstreams share a token, and a new configuration keeps it."""
    return Renewal(lambda: importlib.import_module(CLOUDS[provider]).fetch(scope))


class Signer:
    def __init__(self, identity: WorkloadIdentity, user: str) -> None:
        """`user` is what calls with it, such as "JudgeModel small"."""
        self._identity = identity
        self._user = user
        self._renewal = renewal_of(identity.provider, identity.scope)

    @classmethod
    def of(cls, identity: WorkloadIdentity | None, user: str) -> "Signer | None":
        return cls(identity, user) if identity else None

    def tend(self) -> str | None:
        """Keeps the token fresh while there are no calls. Returns why there is none, if that is known."""
        error = self._renewal.tend()
        return self.explain(error) if error else None

    async def ready(self) -> None:
        """Raises IdentityError if a call would."""
        await self._renewal.token()

    def explain(self, error: IdentityError) -> str:
        return f"{self._user} cannot use its {self._identity.provider} identity, as {error}"

    @asynccontextmanager
    async def send(
        self, session: aiohttp.ClientSession, call: Call, data: aiohttp.Payload | bytes | None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """`data` carries the call's body. A token that is spurned before its time is replaced, once.

        Raises IdentityError if there is no token.
        """
        token = await self._renewal.token()
        async with await self._send(session, call, data, token) as response:
            spurned = token.is_spurned(response.status, response.headers)
            if not (other := await self._renewal.other_than(token) if spurned else None):
                yield response
                return
        async with await self._send(session, call, data, other) as response:
            yield response

    async def _send(
        self, session: aiohttp.ClientSession, call: Call, data: aiohttp.Payload | bytes | None, token: Token
    ) -> aiohttp.ClientResponse:
        headers = CIMultiDict(call.headers)
        if len(call.body) <= _SMALL_BYTES:
            headers.update(token.authorise(call, self._identity))
        else:
            headers.update(await asyncio.to_thread(token.authorise, call, self._identity))
        return await session.request(call.method, call.url, headers=headers, data=data, allow_redirects=False)


async def fetch_ahead(identities: Iterable[WorkloadIdentity]) -> None:
    """So that loading a cloud's library counts against no check's timeout or latency. The checks report a failure."""
    for identity in identities:
        with suppress(IdentityError):
            await renewal_of(identity.provider, identity.scope).token()


def token_sent(response: aiohttp.ClientResponse) -> str:
    """The token that a reply could quote. By now it may no longer be the current one."""
    sent = response.request_info.headers
    return sent.get("X-Amz-Security-Token") or sent.get("Authorization", "").removeprefix("Bearer ")
