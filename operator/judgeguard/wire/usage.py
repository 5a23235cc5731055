"""Reads the tokens that a model's reply says it took."""

import re
from typing import Any

from judgeguard.api.base import Json
from judgeguard.judge.providers.anthropic import AnthropicProvider
from judgeguard.judge.providers.openai import OpenAIProvider
from judgeguard.judge.reply import dig
from judgeguard.judge.units import Tokens


def strings_of(keys: str) -> re.Pattern[bytes]:
    """Matches the JSON strings under these keys. One that is not closed ends with its line."""
    return re.compile(rb'"(?:%b)": ?"((?:[^"\\\r\n]++|\\[^\r\n])*+)' % "|".join(keys.split()).encode())


class UsageReader:
    """For a `usage` object, under the names of OpenAI or of Anthropic, which compatible servers mix."""

    # Inside a JSON string the quotation marks would be escaped, so a model's own words cannot match.
    mark = re.compile(rb'"usage"\s*:\s*\{')
    # What the model wrote in a whole reply, for an estimate.
    written = strings_of("content text arguments reasoning_content thinking")

    def __init__(self) -> None:
        self._usage: Json = {}
        self.complete = False

    def read(self, document: Any) -> None:
        # Anthropic's first event counts only the input. Groq has a field of its own.
        closing = dig(document, "usage") or dig(document, "response", "usage") or dig(document, "x_groq", "usage")
        if isinstance(usage := closing or dig(document, "message", "usage"), dict):
            self._usage |= {name: count for name, count in usage.items() if count and name.endswith("_tokens")}
            self.complete = bool(closing)

    def tokens(self) -> Tokens | None:
        # Responses names its counts as Anthropic does.
        read = OpenAIProvider.read_tokens if "prompt_tokens" in self._usage else AnthropicProvider.read_tokens
        return read({"usage": self._usage})
