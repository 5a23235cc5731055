"""Escalate: asks a policy's webhook whether a violation may go on."""

import asyncio
import logging
from functools import partial

import aiohttp

from judgeguard.api.base import Json, seconds
from judgeguard.api.names import REVIEW_TOKEN_KEY
from judgeguard.guard.decision import Decision
from judgeguard.judge.credentials import Credentials
from judgeguard.sidecar import slices
from judgeguard.wire import documents

MAX_ANSWER_BYTES = 64 * 1024
log = logging.getLogger(__name__)


class ReviewWebhook:
    def __init__(self, session: aiohttp.ClientSession, credentials: Credentials) -> None:
        self._session = session
        self._credentials = credentials

    async def review(self, decision: Decision) -> None:
        review = decision.check.policy.settings.action.review
        assert review, "the API requires a review for Escalate"
        decision.review = "unanswered"
        try:
            async with asyncio.timeout(seconds(review.timeout)):
                decision.review = "allowed" if await self._ask(review.url, _question(decision)) else "denied"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            why = f"status {error.status}" if isinstance(error, aiohttp.ClientResponseError) else type(error).__name__
            log.warning('%s did not answer {"allowed": true or false} (%s), so the call is blocked', review.url, why)

    async def _ask(self, url: str, question: Json) -> bool:
        token = self._credentials(REVIEW_TOKEN_KEY)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Every policy's reviewer is sent the whole text, and may take minutes over it.
        data = slices.Pieces(partial(slices.of_json, question), "application/json")
        async with self._session.post(url, data=data, headers=headers, allow_redirects=False) as response:
            if not 200 <= response.status < 300:
                raise aiohttp.ClientResponseError(response.request_info, (), status=response.status)
            body = b""
            while len(body) <= MAX_ANSWER_BYTES and (chunk := await response.content.readany()):
                body += chunk
        answer = documents.loads(body)
        if not isinstance(answer, dict) or not isinstance(allowed := answer.get("allowed"), bool):
            raise ValueError("no answer")
        return allowed


def _question(decision: Decision) -> Json:
    policy, subject, verdict, call = decision.check.policy, decision.check.subject, decision.verdict, decision.call
    return {
        "id": decision.id,
        "policy": policy.name,
        "digest": policy.digest,
        "rule": policy.settings.rule,
        "scope": subject.scope,
        "stage": subject.stage,
        "tool": subject.tool,
        "content": subject.content,
        "context": subject.context,
        "score": verdict.score if verdict else None,
        "reason": verdict.reason if verdict else None,
        "pod": call.pod,
        "namespace": call.plan.config.namespace,
        "binding": call.plan.config.binding,
        "traceId": call.trace_id,
    }
