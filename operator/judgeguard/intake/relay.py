"""Passes a report on to the leader, which alone keeps the books."""

import time
from collections.abc import Callable

import aiohttp
from aiohttp import web

from judgeguard.judge.http import trusting_only

RELAYED = "Judgeguard-Relayed"
# Under the time for which a sidecar waits.
TIMEOUT = aiohttp.ClientTimeout(total=8, sock_connect=1)
# A NetworkPolicy may keep the replicas apart, and each report should not wait to find that out.
UNREACHABLE_SECONDS = 5


class Relay:
    def __init__(
        self, session: aiohttp.ClientSession, host: str, leader: Callable[[], str | None], authority: Callable[[], str]
    ) -> None:
        """`host` is the name in every replica's certificate, and `leader` gives an address and port."""
        self._session, self._host, self._leader, self._authority = session, host, leader, authority
        self._unreachable: tuple[str, float] = "", 0

    async def __call__(self, request: web.Request) -> web.Response:
        response = await self._relay(request) or web.Response(status=503, text="no replica can take reports just now")
        # The sidecar's next connection may lead to the leader itself, and it then stays there.
        response.force_close()
        return response

    async def _relay(self, request: web.Request) -> web.Response | None:
        address, (failed, until) = self._leader(), self._unreachable
        if not address or RELAYED in request.headers or (address == failed and time.monotonic() < until):
            return None
        headers = {"Authorization": request.headers.get("Authorization", ""), RELAYED: "true"}
        try:
            async with self._session.post(
                f"https://{address}{request.path}",
                data=await request.read(),
                headers=headers,
                ssl=trusting_only(self._authority()),
                server_hostname=self._host,
                allow_redirects=False,
                timeout=TIMEOUT,
            ) as answer:
                return web.Response(status=answer.status, body=await answer.read(), content_type=answer.content_type)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            self._unreachable = address, time.monotonic() + UNREACHABLE_SECONDS
        except (aiohttp.ClientError, TimeoutError):
            pass
        return None
