"""What a judge's HTTP error means, and what to do about it."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from judgeguard.api.model import JudgeIdentity
from judgeguard.judge.check import JudgeError, TransientError
from judgeguard.judge.reply import ErrorReply

# In seconds: for a 429 that names no time, and the most, so that a limit which is raised is soon found to be.
DEFAULT_PAUSE = 0.5
MAX_PAUSE = 600

# A provider's message may quote the content or the key, so only its code is shown.
_CODE = re.compile(r"[A-Za-z_]{1,48}")
_KEY = "check the key that the JudgeModel's credentialKey names, or the rights of its identity"
_STATUS_FIXES = {401: _KEY, 403: _KEY, 404: "check the JudgeModel's endpoint, model and deployment"}
_QUOTA = "the account's quota or credit is used up, so add credit or raise its limit with the provider"
_EMBEDS = "check that the JudgeModel names an embedding model, and that this takes its parameters"
_SCHEMA = "use a JudgeModel with structuredOutput: false"
_LOGPROBS = "remove the policy's question, or use a judge that gives logprobs"
# For the fields that providers add to a request.
_FIELD_FIXES = {
    "response_format": _SCHEMA,
    "json_schema": _SCHEMA,
    "output_config": _SCHEMA,
    "outputConfig": _SCHEMA,
    "responseJsonSchema": _SCHEMA,
    "logprobs": _LOGPROBS,
    "Logprobs": _LOGPROBS,
    "top_logprobs": _LOGPROBS,
    "max_tokens": "use a JudgeModel whose parameters set max_completion_tokens, or a max_tokens that the model takes",
}


def failure(
    judge: JudgeIdentity, status: int, headers: Mapping[str, str], error: ErrorReply, *, embeds: bool = False
) -> JudgeError:
    """A TransientError if it may pass."""
    message = f"the {'embedder' if embeds else 'judge'} answered HTTP {status}"
    # AWS names an error in a header alone.
    if kind := headers.get("x-amzn-errortype", "").partition(":")[0]:
        error = error._replace(code=kind, out_of_quota=error.out_of_quota or kind == "ServiceQuotaExceededException")
    if isinstance(error.code, str) and _CODE.fullmatch(error.code):
        message += f" ({error.code})"
    wait = retry_after(headers)
    wait = error.retry_after if wait is None else wait
    if error.out_of_quota or status == 402:
        message += f": {_QUOTA}"
        # Some servers have the same code for a quota by the minute, and then say when it is renewed.
        if not wait:
            return JudgeError("Refused", message)
    elif status < 500 and status not in (408, 409, 429):
        status = 401 if error.bad_key else status
        fix = error.fix or (_STATUS_FIXES.get(status, _EMBEDS) if embeds else _fix(judge, status, error))
        return JudgeError("Refused", f"{message}: {fix}" if fix else message)
    if wait is None and status == 429:
        wait = DEFAULT_PAUSE
    return TransientError(
        message,
        retry_after=wait and min(wait, MAX_PAUSE),
        retry=not error.out_of_quota and headers.get("x-should-retry") != "false",
        outage=status >= 500,
        # Other failures may be about this request alone.
        pauses_judge=status in (429, 503, 529),
    )


def _fix(judge: JudgeIdentity, status: int, error: ErrorReply) -> str | None:
    if status // 100 == 3:
        return "redirects are not followed, so set the endpoint to the final URL"
    if error.too_long:
        return "the request does not fit the model's context window, so use a judge with a larger one"
    if status not in (400, 422):
        return _STATUS_FIXES.get(status)
    # Only names that we sent are shown. Further on, a message may quote the whole request.
    for name in re.findall(r"\w+", error.message[:200]):
        if name in judge.parameters:
            return f"it rejects the parameter {name}, so use a JudgeModel whose parameters leave it out or change it"
        if name in _FIELD_FIXES:
            return f"it rejects {name}, so {_FIELD_FIXES[name]}"
    return "check the JudgeModel's parameters, and set structuredOutput to false if the server lacks it"


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the judge asks us to wait."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value := headers.get(name, "")):
            return float(value) * scale
    try:
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
