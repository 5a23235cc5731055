"""Tells the operator what is served and spent. A batch is sent until it is acknowledged, so none is lost or doubled."""

import asyncio
import logging
import random
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import aiohttp

from judgeguard import __version__, clock
from judgeguard.api.names import REPORTS_PATH
from judgeguard.api.spec.budget import day_of
from judgeguard.judge.http import trusting_only
from judgeguard.protocol.reports import Receipt, Report
from judgeguard.protocol.sidecar_config import SidecarConfig
from judgeguard.sidecar.usage.allowance import Allowance
from judgeguard.sidecar.usage.problems import Problems
from judgeguard.sidecar.usage.unreported import Unreported

# In seconds.
USAGE_INTERVAL = 2.0
HEARTBEAT = 60.0
FIRST_RETRY = 0.25
LAST_RETRY = 5.0
TIMEOUT = 10.0
log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, config: Callable[[], SidecarConfig | None], token_file: Path) -> None:
        self._wake = asyncio.Event()
        self.ledger = Unreported()
        self.allowance = Allowance(self.ledger, self.wake)
        self.problems = Problems(self.wake)
        self._config = config
        self._token_file = token_file
        self._instance = secrets.token_hex(16)
        self._last: Report | None = None
        self._pending: Report | None = None
        self._sent_at = 0.0
        self._closing = False

    def wake(self) -> None:
        self._wake.set()

    async def close(self, running: asyncio.Task[None], timeout: float) -> None:
        """Sends what has not been reported. A report without usage is not worth delaying the pod's end for."""
        self._closing = True
        self.wake()
        if self.ledger or ((pending := self._pending) and (pending.rows or pending.agent.calls)):
            await asyncio.wait([running], timeout=timeout)
            if not running.done():
                log.warning("the operator did not take the last report: that usage is only in the decision records")
        running.cancel()
        await asyncio.wait([running])

    async def run(self) -> None:
        # A session of its own, which no egress proxy applies to.
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT)) as session:
            while True:
                self._wake.clear()
                if report := self._next():
                    await self._deliver(session, report)
                if not self._closing:
                    await self._pause(USAGE_INTERVAL)
                elif not (self.ledger and self._linked()):
                    return

    def _linked(self) -> bool:
        return bool((config := self._config()) and config.operator)

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wake.wait()

    def _next(self) -> Report | None:
        config, last, problems = self._config(), self._last, self.problems.current()
        if config is None or config.operator is None:
            return None
        news = last is None or bool(self.ledger) or (last.config_id, last.problems) != (config.id, problems)
        if not news and time.monotonic() - self._sent_at < HEARTBEAT:
            return None
        return Report(
            instance=self._instance,
            sequence=(last.sequence if last else 0) + news,
            version=__version__,
            config_id=config.id,
            problems=problems,
            **self.ledger.take(day_of(clock.now(), config.budget))._asdict(),
        )

    async def _deliver(self, session: aiohttp.ClientSession, report: Report) -> None:
        self._pending = report
        self.allowance.sending(report)
        body, delay = report.model_dump_json().encode(), FIRST_RETRY
        while fault := await self._post(session, body):
            self.allowance.unanswered()
            if delay == FIRST_RETRY:
                log.warning("the operator did not take a report (%s); it will be sent again", fault)
            self._wake.clear()
            await self._pause(random.uniform(0.5, 1) * (min(delay, 1) if self._closing else delay))
            delay = min(delay * 2, LAST_RETRY)
            # What changed meanwhile is looked at as soon as this batch is through.
            self.wake()
        self._pending, self._last, self._sent_at = None, report, time.monotonic()

    async def _post(self, session: aiohttp.ClientSession, body: bytes) -> str | None:
        """Returns what went wrong."""
        config = self._config()
        if config is None or config.operator is None:
            return "no operator is configured"
        try:
            token = self._token_file.read_text(encoding="ascii").strip()
            async with session.post(
                config.operator.url.rstrip("/") + REPORTS_PATH,
                data=body,
                headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
                ssl=trusting_only(config.operator.ca),
                allow_redirects=False,
            ) as response:
                answer = await response.read()
            if not 200 <= response.status < 300:
                return f"status {response.status}"
            self.allowance.acknowledged(_receipt(answer))
            return None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return type(error).__name__


def _receipt(answer: bytes) -> Receipt | None:
    """There is none once the binding is gone. The report is stored either way."""
    try:
        return Receipt.model_validate_json(answer)
    except ValueError:
        return None
