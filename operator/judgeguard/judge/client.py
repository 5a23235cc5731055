"""The one way to ask a judge, for the sidecar, evaluation and replay."""

import hashlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Self

from judgeguard.api.base import Json
from judgeguard.judge import prompt
from judgeguard.judge.cache import AnswerCache
from judgeguard.judge.call import FreeText, PolicyJudge
from judgeguard.judge.check import JudgeError, Spend, Subject, Verdict
from judgeguard.judge.credentials import Credentials, key_of
from judgeguard.judge.detection import Detection
from judgeguard.judge.http import new_session
from judgeguard.judge.pacing.attempts import CheckAttempts
from judgeguard.judge.pacing.breaker import Breaker
from judgeguard.judge.pacing.rate_limit import RateLimit
from judgeguard.judge.screen.screener import Screener
from judgeguard.protocol.sidecar_config import ResolvedPolicy

CACHE_SIZE = 4096
MAX_POLICIES = 256
# A longer text may be slow or fail for its length alone, so it says nothing of the judge's health.
MAX_TELLING_CONTENT = 4_000


class JudgeClient:
    """With `cache_size=0` every check is a measurement: no cache, no shared calls and no circuit breaker.

    With `needs_screen`, a screen that fails is an error and hands nothing on, so that no gate opens to one unmeasured.
    """

    def __init__(self, credentials: Credentials, *, cache_size: int = CACHE_SIZE, needs_screen: bool = False) -> None:
        self._credentials = credentials
        self._cache: AnswerCache[Verdict] | None = AnswerCache(cache_size) if cache_size else None
        self._judges: dict[int, PolicyJudge] = {}
        self._breakers: defaultdict[str, Breaker] = defaultdict(Breaker)
        self._rate_limits: defaultdict[tuple[str, str, str | None], RateLimit] = defaultdict(RateLimit)
        self._detection = Detection()
        self._screener, self._needs_screen = Screener(credentials, cache_size), needs_screen
        self._withdrawn: set[str] = set()
        self._withdrawn_revisions: set[tuple[str, str]] = set()
        # Told what a check has spent before each of its calls, retries included. It may raise to stop the check.
        self.before_call: Callable[[Spend], None] = lambda spend: None

    async def __aenter__(self) -> Self:
        self._session = new_session()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def follow(self, policies: Sequence[ResolvedPolicy]) -> None:
        """Applies these policies' withdrawals to checks under way too. Each lasts until a policy says otherwise."""
        live = [policy for policy in policies if not policy.withdrawn]
        withdrawn = [policy for policy in policies if policy.withdrawn]
        self._withdrawn.update(policy.model_name for policy in withdrawn)
        self._withdrawn.difference_update(policy.model_name for policy in live)
        # A JudgeModel can be made anew under its old name, while revisions of the old one stay withdrawn.
        self._withdrawn_revisions.difference_update(map(_revision, live))
        self._withdrawn_revisions.update(map(_revision, withdrawn))
        self._screener.follow(policies)
        # Now, so that no call waits for a library to load.
        for detect in filter(None, (policy.configuration.detect for policy in policies)):
            self._detection.load(detect)

    async def check(
        self,
        policy: ResolvedPolicy,
        subject: Subject,
        spend: Spend,
        may_pay: Callable[[], Awaitable[bool]] | None = None,
    ) -> Verdict:
        """Trouble with the judge is an error verdict. However this ends, `spend` has gained what it consumed.

        `may_pay` is asked before detectors hand a text to the judge. If it says no, the outcome is `skipped`.
        """
        settings = policy.configuration
        if settings.detect is None:
            return await self._ask(policy, subject, spend)
        try:
            prompt.check_size(subject)
        except JudgeError as error:
            return replace(error.verdict(), decided_by="detector")
        found = await self._detection.check(settings.detect, subject.content, settings.timeout)
        if settings.judge is None or not found.matches:
            return found
        if may_pay and not await may_pay():
            return Verdict("skipped", matches=found.matches)
        return replace(await self._ask(policy, subject, spend), matches=found.matches)

    async def _ask(self, policy: ResolvedPolicy, subject: Subject, spend: Spend) -> Verdict:
        try:
            self._check_approved(policy)
            prompt.check_size(subject)
        except JudgeError as error:
            return error.verdict()
        if policy.configuration.screen is None:
            return await self._ask_judge(policy, subject, spend)
        screened = await self._screener.check(self._session, policy, subject, spend)
        if screened.outcome in ("passed", "violated") or (screened.outcome == "error" and self._needs_screen):
            return screened
        verdict = await self._ask_judge(policy, subject, spend)
        return replace(verdict, screening=screened.screening, cached=verdict.cached and not spend.screen_calls)

    async def _ask_judge(self, policy: ResolvedPolicy, subject: Subject, spend: Spend) -> Verdict:
        judge = self._judge(policy)
        if self._cache is None:
            return await self._attempts(judge, spend).run(subject)
        text = subject.content_hash()
        ask = partial(self._behind_breaker, judge, subject, text)
        return await self._cache.get(text + _setting(judge, subject), ask, spend)

    async def write(self, policy: ResolvedPolicy, instructions: str, turns: list[Json], spend: Spend) -> str | Verdict:
        """What the policy's model writes in reply, or an error verdict. It is guarded and counted as a check is."""
        verdict = await self._attempts(FreeText(policy, instructions, turns), spend).run(Subject("", "Llm", "Pre"))
        if verdict.outcome == "error":
            return verdict
        return "" if verdict.safety_refusal else verdict.reason or ""

    def _judge(self, policy: ResolvedPolicy) -> PolicyJudge:
        # A PolicyJudge holds its policy, so the id cannot be reused while it is a key here.
        judge = self._judges.get(id(policy))
        if judge is None:
            if len(self._judges) >= MAX_POLICIES:
                self._judges.clear()
                self._breakers.clear()
            judge = self._judges[id(policy)] = PolicyJudge(policy)
        return judge

    async def _behind_breaker(self, judge: PolicyJudge, subject: Subject, text: bytes, spend: Spend) -> Verdict:
        breaker = self._breakers[judge.identity]
        if not breaker.admits(monotonic()):
            return JudgeError("Unavailable", "the judge is down, and is being probed until it answers").verdict()
        attempts = self._attempts(judge, spend)
        verdict = await attempts.run(subject)
        if attempts.answered:
            breaker.answered()
        elif verdict.error_kind in ("Unavailable", "Timeout") and len(subject.content) <= MAX_TELLING_CONTENT:
            breaker.failed(text, monotonic())
        return verdict

    def _attempts(self, judge: PolicyJudge, spend: Spend) -> CheckAttempts:
        async def send(subject: Subject, part: str) -> Verdict:
            self._check_approved(judge.policy)
            self.before_call(spend)
            return await judge.call(self._session, self._key(judge.policy), subject, part, spend)

        limit = self._rate_limits[judge.account]
        split_over = judge.policy.configuration.split_over
        return CheckAttempts(lambda subject, part: limit.call(partial(send, subject, part)), judge.timeout, split_over)

    def _check_approved(self, policy: ResolvedPolicy) -> None:
        revisions = self._withdrawn_revisions
        if policy.withdrawn or policy.model_name in self._withdrawn or (revisions and _revision(policy) in revisions):
            raise JudgeError(
                "Withdrawn", f"JudgeModel {policy.model_name} is withdrawn: approve it, or use another judge"
            )

    def _key(self, policy: ResolvedPolicy) -> str | None:
        return key_of(self._credentials, policy.credential_key, policy.model_name)


def _revision(policy: ResolvedPolicy) -> tuple[str, str]:
    return policy.model_name, policy.configuration.digest


def _setting(judge: PolicyJudge, subject: Subject) -> bytes:
    """A hash of all that the judge is shown, apart from the content."""
    context = subject.context[-prompt.MAX_CONTEXT :]
    sources = prompt.shown_sources(judge.policy.configuration, subject.sources)
    setting = f"{judge.identity} {subject.scope} {subject.stage} {subject.tool!r} {sources!r} {context}"
    return hashlib.sha256(setting.encode(errors="surrogatepass")).digest()
