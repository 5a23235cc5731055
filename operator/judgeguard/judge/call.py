"""One HTTP call to a judge, and what it cost."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
import orjson
from aiohttp.abc import AbstractStreamWriter
from yarl import URL

from judgeguard.api.base import seconds
from judgeguard.judge.check import JudgeError, Spend, Subject, TransientError, Verdict
from judgeguard.judge.providers import provider_for
from judgeguard.judge.reply import ErrorReply
from judgeguard.judge.units import Pricing, Tokens, estimate_tokens
from judgeguard.judge.verdict import filtered, read_verdict
from judgeguard.protocol.sidecar_config import ResolvedPolicy

MAX_REPLY_BYTES = 1 << 20

# A provider's message may quote the content or the key, so only its code is shown.
_ERROR_CODE = re.compile(r"[A-Za-z_]{1,48}")
_HINTS = {
    400: "check the JudgeModel's parameters, and set structuredOutput to false if the server lacks it",
    401: "check the key that the JudgeModel's credentialKey names",
    403: "check the key that the JudgeModel's credentialKey names",
    404: "check the JudgeModel's endpoint, model and deployment",
}


class _Body(aiohttp.BytesPayload):
    """Knows whether it was sent, which decides whether a call that ends with no reply is counted."""

    sent = False

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        self.sent = True
        await super().write_with_length(writer, content_length)


class PolicyJudge:
    """Calls one policy's judge. All that can be worked out from the policy alone is worked out once, here."""

    def __init__(self, policy: ResolvedPolicy) -> None:
        self.policy = policy
        self.identity = f"{policy.configuration.digest} {policy.model_name} {policy.credential_key}"
        self.timeout = seconds(policy.configuration.timeout)
        self._provider = provider_for(policy.configuration)
        self._pricing = Pricing(policy.units)
        self._url: URL | None = None

    async def call(
        self, session: aiohttp.ClientSession, key: str | None, subject: Subject, part: str, spend: Spend
    ) -> Verdict:
        """Raises TransientError if another attempt could help."""
        request = self._encode(subject, part)
        body = _Body(request, content_type="application/json")
        status, tokens, written = None, None, 0
        try:
            self._url = self._url or URL(self._provider.url())
            headers = await self._provider.headers(request, key)
            async with session.post(self._url, data=body, headers=headers, allow_redirects=False) as response:
                status = response.status
                document = await _read_json(response)
            tokens = self._provider.read_tokens(document)
            if status != 200:
                return _failure(status, response.headers, self._provider.read_error(document))
            reply = self._provider.read_reply(document)
            written = len(reply.text)
            return read_verdict(self.policy.configuration, reply, part)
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

    def _encode(self, subject: Subject, part: str) -> bytes:
        try:
            return orjson.dumps(self._provider.body(subject, part))
        except orjson.JSONEncodeError as error:
            raise JudgeError("Refused", "the policy or the JudgeModel's parameters cannot be sent as JSON") from error


async def _read_json(response: aiohttp.ClientResponse) -> Any:
    """The reply's JSON, or None if it has none."""
    data = bytearray()
    while chunk := await response.content.readany():
        data += chunk
        if len(data) > MAX_REPLY_BYTES:
            raise JudgeError("BadVerdict", f"the judge's reply is larger than {MAX_REPLY_BYTES:,} bytes")
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        return None


def _failure(status: int, headers: Mapping[str, str], error: ErrorReply) -> Verdict:
    if error.filtered:
        return filtered()
    message = f"the judge answered HTTP {status}"
    if isinstance(error.code, str) and _ERROR_CODE.fullmatch(error.code):
        message += f" ({error.code})"
    if status in (408, 409, 429) or status >= 500:
        wait = float("inf") if headers.get("x-should-retry") == "false" else retry_after(headers)
        raise TransientError(message, retry_after=wait, outage=status >= 500)
    hint = (
        "redirects are not followed, so set the endpoint to the final URL" if status // 100 == 3 else _HINTS.get(status)
    )
    return JudgeError("Refused", f"{message}: {hint}" if hint else message).verdict()


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the judge asks us to wait."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value := headers.get(name, "")):
            return float(value) * scale
    try:
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
