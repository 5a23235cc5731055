"""One HTTP call to a judge, and what it cost."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

import aiohttp
import orjson
from aiohttp.abc import AbstractStreamWriter
from yarl import URL

from judgeguard.api.base import Json, seconds
from judgeguard.judge import surrogates
from judgeguard.judge.check import JudgeError, Spend, Subject, TransientError, Verdict
from judgeguard.judge.failures import failure
from judgeguard.judge.identity.base import Call, IdentityError
from judgeguard.judge.identity.renewal import SHORTEST_PAUSE
from judgeguard.judge.identity.signer import Signer
from judgeguard.judge.prompt import shown_sources
from judgeguard.judge.providers import provider_for
from judgeguard.judge.reply import ErrorReply, Reply
from judgeguard.judge.units import Pricing, Tokens, estimate_tokens
from judgeguard.judge.verdict import check_model, read_verdict, refused_for_safety
from judgeguard.protocol.sidecar_config import ResolvedPolicy

MAX_REPLY_BYTES = 1 << 20


class SentBody(aiohttp.BytesPayload):
    """Knows whether it was sent, which decides whether a call that ends with no reply is counted."""

    sent = False

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        self.sent = True
        await super().write_with_length(writer, content_length)


def post(
    session: aiohttp.ClientSession, signer: Signer | None, url: URL, headers: dict[str, str], body: SentBody
) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
    """Raises JudgeError if the signer has no token, or TransientError if it may have one on another attempt."""
    if signer is None:
        return session.post(url, data=body, headers=headers, allow_redirects=False)
    return _signed_post(session, signer, url, headers, body)


@asynccontextmanager
async def _signed_post(
    session: aiohttp.ClientSession, signer: Signer, url: URL, headers: dict[str, str], body: SentBody
) -> AsyncIterator[aiohttp.ClientResponse]:
    call = Call("POST", url, headers | {"Content-Type": body.content_type}, await body.as_bytes())
    try:
        async with signer.send(session, call, body) as response:
            yield response
    except IdentityError as error:
        if error.passing:
            raise TransientError(signer.explain(error), retry_after=SHORTEST_PAUSE) from error
        raise JudgeError("MissingCredential", signer.explain(error)) from error


class PolicyJudge:
    """Calls one policy's judge. All that can be worked out from the policy alone is worked out once, here."""

    def __init__(self, policy: ResolvedPolicy) -> None:
        self.policy = policy
        self.identity = f"{policy.configuration.digest} {policy.model_name} {policy.credential_key}"
        self.timeout = seconds(policy.configuration.timeout)
        self._provider = provider_for(policy.configuration)
        self._pricing = Pricing(policy.units)
        # What providers count a rate limit by, whichever policy or JudgeModel makes the call.
        self.account = self._provider.url(), self._provider.judge.model, policy.credential_key
        self._url: URL | None = None
        self._signer = Signer.of(policy.workload_identity, f"JudgeModel {policy.model_name}")

    async def call(
        self, session: aiohttp.ClientSession, key: str | None, subject: Subject, part: str, spend: Spend
    ) -> Verdict:
        """Raises TransientError if another attempt could help."""
        request = self._encode(subject, part)
        body = SentBody(request, content_type="application/json")
        status, tokens, written = None, None, 0
        try:
            self._url = self._url or URL(self._provider.url())
            headers = await self._provider.headers(request, key)
            async with post(session, self._signer, self._url, headers, body) as response:
                status = response.status
                document = await read_json(response)
            tokens = self._provider.read_tokens(document)
            if status != 200:
                return self._failed(response, self._provider.read_error(document))
            reply = self._provider.read_reply(document)
            written = len(reply.text)
            return self._read(reply, subject, part)
        except aiohttp.ClientSSLError as error:
            raise TransientError("TLS to the judge failed: check its certificate, and JUDGEGUARD_EXTRA_CA") from error
        except ValueError:
            return JudgeError("Refused", "the JudgeModel's endpoint is not a usable URL").verdict()
        except (aiohttp.ClientError, OSError) as error:
            what = "the connection to the judge broke" if body.sent else "the judge could not be reached"
            raise TransientError(f"{what} ({type(error).__name__})") from error
        finally:
            if body.sent:
                spend.calls += 1
                if tokens is None and status in (None, 200):
                    tokens = Tokens(estimate_tokens(len(request)), estimate_tokens(written), estimated=True)
                if tokens:
                    self._pricing.charge(spend, tokens)

    def _body(self, subject: Subject, part: str) -> Json:
        return self._provider.body(subject, part)

    def _read(self, reply: Reply, subject: Subject, part: str) -> Verdict:
        configuration = self.policy.configuration
        # A verdict that is copied from a source is no more the judge's own than one copied from the text.
        return read_verdict(configuration, reply, "\n".join([part, *shown_sources(configuration, subject.sources)]))

    def _failed(self, response: aiohttp.ClientResponse, reply: ErrorReply) -> Verdict:
        if reply.safety_refusal:
            return refused_for_safety(reply.safety_refusal)
        error = failure(self._provider.judge, response.status, response.headers, reply)
        if isinstance(error, TransientError):
            raise error
        return error.verdict()

    def _encode(self, subject: Subject, part: str) -> bytes:
        try:
            return orjson.dumps(self._body(subject, part))
        except orjson.JSONEncodeError as error:
            raise JudgeError("Refused", "the policy or the JudgeModel's parameters cannot be sent as JSON") from error


class FreeText(PolicyJudge):
    """Asks a policy's model to write, and not to judge. What it wrote is the reason of a verdict that passes."""

    def __init__(self, policy: ResolvedPolicy, instructions: str, turns: list[Json]) -> None:
        judge = policy.configuration.asked_judge.model_copy(update={"structured_output": False})
        plain = policy.configuration.model_copy(update={"judge": judge, "question": None})
        super().__init__(policy.model_copy(update={"configuration": plain}))
        self._request = self._provider.chat(instructions, turns)

    def _body(self, subject: Subject, part: str) -> Json:
        return self._request

    def _read(self, reply: Reply, subject: Subject, part: str) -> Verdict:
        check_model(self.policy.configuration.asked_judge.expected_model, reply.model)
        return Verdict("passed", reason=reply.text, model=reply.model)


async def read_json(response: aiohttp.ClientResponse, limit: int = MAX_REPLY_BYTES) -> Any:
    """The reply's JSON, or None if it has none."""
    data = bytearray()
    while chunk := await response.content.readany():
        data += chunk
        if len(data) > limit:
            raise JudgeError("BadVerdict", f"the judge's reply is larger than {limit:,} bytes")
    try:
        return surrogates.loads(data)
    except orjson.JSONDecodeError:
        return None
