"""`preCheck: DuringCall`: the upstream works on a request while the judge does."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager

from aiohttp import ClientResponse

from judgeguard.wire.refusal import Refusal


@asynccontextmanager
async def beside(
    call: AbstractAsyncContextManager[ClientResponse],
    enforce: Callable[[], Awaitable[None]],
    on_waste: Callable[[], None],
) -> AsyncIterator[ClientResponse]:
    """Makes the call at once, but gives its reply, or its failure, only after `enforce` has returned.

    If that raises, the call is closed unread, and `on_waste` is told if the provider may bill it.
    """
    billable = False

    async def send() -> ClientResponse:
        nonlocal billable
        billable = True
        try:
            response = await stack.enter_async_context(call)
        except Refusal:
            billable = False
            raise
        billable = response.status < 300
        return response

    async with AsyncExitStack() as stack:
        sending = asyncio.create_task(send())
        try:
            await enforce()
        except BaseException:
            sending.cancel()
            if billable:
                on_waste()
            await asyncio.gather(sending, return_exceptions=True)
            raise
        yield await sending
