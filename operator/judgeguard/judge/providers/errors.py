"""The `error` object of OpenAI's API, which Anthropic, compatible servers and gateways all vary a little."""

import re
from typing import Any

from judgeguard.judge.reply import ErrorReply, dig, text_of

_MAX_MESSAGE = 4_000
# A gateway may keep the code only inside its own message, so these are looked for there too.
_SAFETY_CODE = re.compile(
    r"\b(?:content_filter|content_policy_violation|ResponsibleAIPolicyViolation|ContentPolicyViolationError"
    r"|invalid_prompt|bio_policy|cyber_policy|misalignment_policy_violation"
    r"|PROHIBITED_CONTENT|data_inspection_failed|DataInspectionFailed)\b"
)
# From those that give no code of their own: Anthropic, xAI and DeepSeek, and OpenAI and Azure behind a gateway.
_SAFETY_WORDS = re.compile(
    "blocked by content filtering policy|content violates usage guidelines|content exists risk"
    "|flagged as potentially violating|content management policy",
    re.IGNORECASE,
)
_QUOTA = re.compile(
    r"\b(?:insufficient_quota|credit_balance_exhausted|billing_(?:error|not_active|hard_limit_reached)"
    r"|(?:project|organization)_(?:spend|usage)_limit_exceeded|credit balance is too low)\b"
)
_TOO_LONG = re.compile("context_length_exceeded|maximum context length|prompt is too long|exceed_context_size")
_DELAY = re.compile(r"[0-9]+(?:\.[0-9]+)?s")


def read_error(body: Any) -> ErrorReply:
    # Gemini wraps the body in a list, vLLM has given the object bare, and Ollama and xAI give only a message.
    body = dig(body, 0) if isinstance(body, list) else body
    error = dig(body, "error") or body
    code, kind = dig(error, "code"), dig(error, "type")
    words = dig(error, "param"), dig(error, "message") or error, dig(error, "metadata", "raw")
    message = " ".join(text_of(word)[:_MAX_MESSAGE] for word in words)
    everything = " ".join(map(text_of, (code, kind, dig(error, "innererror", "code"), message)))
    return ErrorReply(
        code or kind,
        message,
        safety_refusal=_safety_refusal(error, everything),
        out_of_quota=bool(_QUOTA.search(everything)),
        too_long=bool(_TOO_LONG.search(everything)),
        retry_after=_retry_delay(dig(error, "details")),
    )


def _safety_refusal(error: Any, text: str) -> str | None:
    if code := _SAFETY_CODE.search(text):
        return code[0]
    # OpenRouter's own moderation has only this to tell it from a key without rights.
    flagged = dig(error, "metadata", "flagged_input") is not None
    return "content_filter" if flagged or _SAFETY_WORDS.search(text) else None


def _retry_delay(details: Any) -> float | None:
    """Google sends no Retry-After, but a RetryInfo."""
    for detail in details if isinstance(details, list) else ():
        if _DELAY.fullmatch(delay := text_of(dig(detail, "retryDelay"))):
            return float(delay[:-1])
    return None
