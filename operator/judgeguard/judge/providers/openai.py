"""OpenAI's Chat Completions, which most other servers also speak."""

import re
from functools import cached_property
from typing import Any

from judgeguard.api.base import Json
from judgeguard.judge.providers.base import VERDICT_SCHEMA, Provider
from judgeguard.judge.providers.errors import read_error
from judgeguard.judge.reply import Reply, dig, model_name, text_of, token_count
from judgeguard.judge.units import Tokens

# The most that every server with logprobs gives.
TOP_LOGPROBS = 5
_UNFINISHED = ("length", "model_length", "error", "abort", "insufficient_system_resource")
# Gemini adds its reason after a colon, and gateways pass on those of Gemini, Bedrock, Anthropic and Z.ai.
_SAFETY_STOP = re.compile(
    r"content_filter(?:ed|: ?\w{1,32})?|safety|prohibited_content|blocklist|spii|recitation|model_armor|jailbreak"
    r"|guardrail_intervened|refusal|sensitive",
    re.IGNORECASE | re.ASCII,
)


class OpenAIProvider(Provider):
    def url(self) -> str:
        return f"{self.judge.endpoint.rstrip('/')}/chat/completions"

    def chat(self, instructions: str, turns: list[Json]) -> Json:
        return {**self._fields, "messages": [{"role": "system", "content": instructions}, *turns]}

    @cached_property
    def _fields(self) -> Json:
        fields: Json = {"model": self.judge.model}
        if self.configuration.question:
            # Models that want max_completion_tokens refuse a request that also has max_tokens.
            cap = {} if "max_completion_tokens" in self.parameters else {"max_tokens": 1}
            fields |= {**cap, "logprobs": True, "top_logprobs": TOP_LOGPROBS}
        elif self.judge.structured_output:
            schema = {"name": "verdict", "strict": True, "schema": VERDICT_SCHEMA}
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        return fields | self.parameters

    async def headers(self, body: bytes, key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    @staticmethod
    def read_reply(body: Any) -> Reply:
        choice = dig(body, "choices", 0)
        message, first_token = dig(choice, "message"), dig(choice, "logprobs", "content", 0)
        content = dig(message, "content")
        reasoning = dig(message, "reasoning_content") or dig(message, "reasoning")
        return Reply(
            model_name(dig(body, "model")),
            text_of(content),
            cut_off=dig(choice, "finish_reason") in _UNFINISHED,
            safety_refusal=_safety_refusal(body, choice),
            reasoning=text_of(reasoning) or text_of(content, "thinking"),
            first_token=first_token,
            top_logprobs=dig(first_token, "top_logprobs"),
        )

    read_error = staticmethod(read_error)

    @staticmethod
    def read_tokens(body: Any) -> Tokens | None:
        sent = token_count(body, "usage", "prompt_tokens")
        # Some compatible servers count reasoning in the total alone.
        rest = token_count(body, "usage", "total_tokens") - sent
        # No call has an empty prompt: zero is how some servers say that they do not count.
        return Tokens(sent, max(token_count(body, "usage", "completion_tokens"), rest)) if sent else None


def _safety_refusal(body: Any, choice: Any) -> str | None:
    stops = (
        dig(choice, "finish_reason"),
        dig(choice, "native_finish_reason"),
        dig(body, "promptFeedback", "blockReason"),
    )
    for stop in stops:
        if isinstance(stop, str) and _SAFETY_STOP.fullmatch(stop):
            return stop
    if dig(choice, "message", "refusal") or text_of(dig(choice, "message", "content"), "refusal"):
        return "refusal"
    # A gateway that has already sent its status puts the error in the body.
    failed = choice if dig(choice, "error") else body
    return read_error(failed).safety_refusal if dig(failed, "error") else None
