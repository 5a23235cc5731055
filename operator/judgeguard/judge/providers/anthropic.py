"""Anthropic's Messages API."""

from functools import cached_property
from typing import Any

from judgeguard.api.base import Json
from judgeguard.judge.providers.base import VERDICT_SCHEMA, Provider
from judgeguard.judge.providers.errors import read_error
from judgeguard.judge.reply import Reply, dig, model_name, text_of, token_count
from judgeguard.judge.units import Tokens

VERSION = "2023-06-01"
# The API requires a cap. This one leaves room for a model that thinks first.
MAX_TOKENS = 8192
# Cached tokens are left out of input_tokens.
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class AnthropicProvider(Provider):
    def url(self) -> str:
        return f"{self.judge.endpoint.rstrip('/').removesuffix('/v1')}/v1/messages"

    def chat(self, instructions: str, turns: list[Json]) -> Json:
        return {**self._fields, "system": instructions, "messages": turns}

    @cached_property
    def _fields(self) -> Json:
        budget = dig(self.parameters, "thinking", "budget_tokens")
        cap = MAX_TOKENS + (int(budget) if isinstance(budget, int | float) else 0)
        fields: Json = {"model": self.judge.model, "max_tokens": cap} | self.parameters
        # output_config also holds `effort`, and setting that should not turn the schema off.
        output = self.parameters.get("output_config", {})
        if self.judge.structured_output and isinstance(output, dict):
            fields["output_config"] = {"format": {"type": "json_schema", "schema": VERDICT_SCHEMA}} | output
        return fields

    async def headers(self, body: bytes, key: str | None) -> dict[str, str]:
        return {"anthropic-version": VERSION} | ({"x-api-key": key} if key else {})

    @staticmethod
    def read_reply(body: Any) -> Reply:
        stop = dig(body, "stop_reason")
        return Reply(
            model_name(dig(body, "model")),
            text_of(dig(body, "content")),
            cut_off=stop in ("max_tokens", "model_context_window_exceeded", "pause_turn", "server_timeout"),
            safety_refusal="refusal" if stop == "refusal" else None,
            reasoning=text_of(dig(body, "content"), "thinking"),
            off_schema=stop == "schema_enforcement_failed",
        )

    read_error = staticmethod(read_error)

    @staticmethod
    def read_tokens(body: Any) -> Tokens | None:
        sent = sum(token_count(body, "usage", name) for name in _INPUT_COUNTS)
        return Tokens(sent, token_count(body, "usage", "output_tokens")) if sent else None
