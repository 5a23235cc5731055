"""OpenAI's Chat Completions, which most other servers also speak."""

from functools import cached_property
from typing import Any

from judgeguard.api.base import Json
from judgeguard.judge.check import Subject
from judgeguard.judge.providers.base import VERDICT_SCHEMA, Provider
from judgeguard.judge.reply import ErrorReply, Reply, dig, model_name, text_of, token_count
from judgeguard.judge.units import Tokens

# The most that every server with logprobs gives.
TOP_LOGPROBS = 5
_FILTER_CODES = ("content_filter", "content_policy_violation", "ResponsibleAIPolicyViolation")


class OpenAIProvider(Provider):
    def url(self) -> str:
        return f"{self.judge.endpoint.rstrip('/')}/chat/completions"

    def body(self, subject: Subject, part: str) -> Json:
        system = {"role": "system", "content": self.instructions}
        return {**self._fields, "messages": [system, *self.turns(subject, part)]}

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
        stop = dig(choice, "finish_reason")
        return Reply(
            model_name(dig(body, "model")),
            text_of(dig(choice, "message", "content")),
            cut_off=stop in ("length", "model_length", "error", "abort"),
            filtered=stop == "content_filter",
            declined=bool(dig(choice, "message", "refusal")),
            top_logprobs=dig(choice, "logprobs", "content", 0, "top_logprobs"),
        )

    @staticmethod
    def read_error(body: Any) -> ErrorReply:
        code = dig(body, "error", "code")
        filtered = code in _FILTER_CODES or dig(body, "error", "innererror", "code") in _FILTER_CODES
        return ErrorReply(code or dig(body, "error", "type"), filtered)

    @staticmethod
    def read_tokens(body: Any) -> Tokens | None:
        sent = token_count(body, "usage", "prompt_tokens")
        # Some compatible servers count reasoning in the total alone.
        rest = token_count(body, "usage", "total_tokens") - sent
        # No call has an empty prompt: zero is how some servers say that they do not count.
        return Tokens(sent, max(token_count(body, "usage", "completion_tokens"), rest)) if sent else None
