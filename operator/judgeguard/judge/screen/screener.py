"""A policy's screen, as the step before its judge. Whatever goes wrong here, the judge gets the text."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from time import monotonic

import aiohttp

from judgeguard.api.base import content_hash, seconds
from judgeguard.api.configuration import ResolvedScreen
from judgeguard.judge.cache import AnswerCache
from judgeguard.judge.check import Embedded, JudgeError, Screening, Spend, Subject, TransientError, Verdict
from judgeguard.judge.credentials import Credentials
from judgeguard.judge.pacing.breaker import Breaker
from judgeguard.judge.screen.embeddings import embed
from judgeguard.judge.screen.head import Reader, decide, handed_on, obstacle
from judgeguard.judge.screen.pieces import pieces_of
from judgeguard.protocol.sidecar_config import Embedder, ResolvedPolicy

# The embedder has this share of the policy's timeout, up to this many seconds.
TIMEOUT_SHARE = 0.2
MAX_TIMEOUT = 10
# Embeddings are large, and are kept only for the other policies of the same call.
RECENT_TEXTS = 16
MAX_SCREENS = 256


class _Route:
    """The way to one embedder, for all the policies that share it."""

    def __init__(self) -> None:
        self.breaker = Breaker()
        self.paused_until = 0.0


class _PolicyScreen:
    def __init__(self, screen: ResolvedScreen, embedder: Embedder, timeout: str) -> None:
        self.screen, self.embedder = screen, embedder
        self.timeout = min(seconds(timeout) * TIMEOUT_SHARE, MAX_TIMEOUT)
        self.route = content_hash([screen.embedder.to_json(), embedder.to_json()]).encode()
        self.identity = content_hash(screen.to_json()).encode() + self.route
        try:
            self.reader = Reader(screen)
        except ValueError as error:
            raise JudgeError("BadVerdict", str(error).rstrip(".")) from error


class Screener:
    """With `cache_size=0` every check is a measurement: no cache, no shared calls and no circuit breaker."""

    def __init__(self, credentials: Credentials, cache_size: int) -> None:
        self._credentials = credentials
        self._verdicts: AnswerCache[Verdict] | None = AnswerCache(cache_size) if cache_size else None
        self._recent: AnswerCache[Embedded] = AnswerCache(RECENT_TEXTS)
        # Each entry holds its policy, so the id cannot be reused while it is a key here.
        self._screens: dict[int, tuple[ResolvedPolicy, _PolicyScreen]] = {}
        self._routes: dict[bytes, _Route] = {}
        self._withdrawn: set[tuple[str, str]] = set()

    def follow(self, policies: Sequence[ResolvedPolicy]) -> None:
        """Applies these policies' withdrawals to calls under way too."""
        for policy in policies:
            if (screen := policy.configuration.screen) and (embedder := policy.embedder):
                change = self._withdrawn.add if embedder.withdrawn else self._withdrawn.discard
                change(_model(screen, embedder))

    async def check(
        self, session: aiohttp.ClientSession, policy: ResolvedPolicy, subject: Subject, spend: Spend
    ) -> Verdict:
        """The outcome is `skipped` or `error` if the judge must decide."""
        screen, embedder = policy.configuration.screen, policy.embedder
        assert screen is not None
        if reason := obstacle(screen, subject):
            return handed_on(reason)
        if not embedder or embedder.withdrawn or self._is_withdrawn(screen, embedder):
            return handed_on("Withdrawn")
        try:
            ready = self._ready(policy, screen, embedder)
        except JudgeError as error:
            return _failed(error, embedder)
        ask = partial(self._screen, session, ready, subject)
        if self._verdicts is None:
            return await ask(spend)
        return await self._verdicts.get(hashlib.sha256(ready.identity + subject.content_hash()).digest(), ask, spend)

    def _is_withdrawn(self, screen: ResolvedScreen, embedder: Embedder) -> bool:
        return bool(self._withdrawn) and _model(screen, embedder) in self._withdrawn

    def _ready(self, policy: ResolvedPolicy, screen: ResolvedScreen, embedder: Embedder) -> _PolicyScreen:
        if id(policy) not in self._screens:
            if len(self._screens) >= MAX_SCREENS:
                self._screens.clear()
                self._routes.clear()
            self._screens[id(policy)] = policy, _PolicyScreen(screen, embedder, policy.configuration.timeout)
        return self._screens[id(policy)][1]

    async def _screen(
        self, session: aiohttp.ClientSession, ready: _PolicyScreen, subject: Subject, spend: Spend
    ) -> Verdict:
        if not (pieces := pieces_of(subject.content)):
            return handed_on("TooLong" if subject.content.strip() else "Unfamiliar")
        try:
            embedded = await self._embed(session, ready, subject.content_hash(), pieces, spend)
            verdict = decide(ready.screen, ready.reader.read(subject.content, embedded.vectors))
        except JudgeError as error:
            return _failed(error, ready.embedder)
        return replace(verdict, cached=embedded.cached)

    async def _embed(
        self, session: aiohttp.ClientSession, ready: _PolicyScreen, text: bytes, pieces: list[str], spend: Spend
    ) -> Embedded:
        """One attempt: the judge is at hand, and would answer before a second one did."""
        route = self._routes.setdefault(ready.route, _Route())

        async def call(bill: Spend) -> Embedded:
            if self._is_withdrawn(ready.screen, ready.embedder):
                raise JudgeError("Withdrawn", "it is withdrawn")
            if self._verdicts and (monotonic() < route.paused_until or not route.breaker.admits(monotonic())):
                raise JudgeError("Unavailable", "the embedder is down or busy, and is tried again shortly")
            try:
                embedded = await embed(session, self._credentials, ready.screen.embedder, ready.embedder, pieces, bill)
            except TransientError as error:
                if error.pauses_judge:
                    route.paused_until = monotonic() + (error.retry_after or 0)
                route.breaker.failed(text, monotonic())
                raise
            route.breaker.answered()
            return embedded

        try:
            async with asyncio.timeout(ready.timeout):
                return await (self._recent.get(ready.route + text, call, spend) if self._verdicts else call(spend))
        except TimeoutError:
            route.breaker.failed(text, monotonic())
            raise JudgeError("Timeout", f"the embedder did not answer within {ready.timeout:g}s") from None


def _model(screen: ResolvedScreen, embedder: Embedder) -> tuple[str, str]:
    """A JudgeModel can be made anew under its old name, while screens of the old one stay withdrawn."""
    return embedder.name, screen.embedder.model_dump_json()


def _failed(error: JudgeError, embedder: Embedder) -> Verdict:
    message = f"the screen's JudgeModel {embedder.name} failed: {error}"
    return replace(error.verdict(), error=message, decided_by="screen", screening=Screening(None, "Failed", message))
