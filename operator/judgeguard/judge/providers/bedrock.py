"""Amazon Bedrock's Converse API."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote

from judgeguard.api.base import Json
from judgeguard.api.model import JudgeIdentity
from judgeguard.judge.providers.base import VERDICT_SCHEMA, Provider
from judgeguard.judge.providers.embeddings import EmbeddingApi
from judgeguard.judge.providers.errors import read_error
from judgeguard.judge.reply import ErrorReply, Reply, dig, model_name, text_of, token_count
from judgeguard.judge.units import Tokens

# Converse takes these inside inferenceConfig, and would pass over them where other APIs have them.
_INFERENCE = {
    "temperature": "temperature",
    "topP": "topP",
    "top_p": "topP",
    "maxTokens": "maxTokens",
    "max_tokens": "maxTokens",
    "stopSequences": "stopSequences",
}
_FORMAT = {
    "type": "json_schema",
    "structure": {"jsonSchema": {"name": "verdict", "schema": json.dumps(VERDICT_SCHEMA)}},
}
_SAFETY_STOPS = ("guardrail_intervened", "content_filtered", "refusal")
# Cached tokens are left out of inputTokens.
_INPUT_COUNTS = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
# Bedrock has one code for all that is wrong with a request.
_FIXES = {
    "on-demand throughput": "the model needs an inference profile, so name one as the JudgeModel's model",
    "model identifier is invalid": "check that the JudgeModel's model is offered in its endpoint's region",
}


def _read_error(body: Any) -> ErrorReply:
    error = read_error(body)
    fix = next((fix for words, fix in _FIXES.items() if words in error.message), None)
    return error._replace(too_long=error.too_long or "Input is too long" in error.message, fix=fix)


def model_url(model: JudgeIdentity, action: str) -> str:
    return f"{model.endpoint.rstrip('/')}/model/{quote(model.model, safe='')}/{action}"


class BedrockProvider(Provider):
    def url(self) -> str:
        return model_url(self.judge, "converse")

    def chat(self, instructions: str, turns: list[Json]) -> Json:
        messages = [{"role": turn["role"], "content": [{"text": turn["content"]}]} for turn in turns]
        return {**self._fields, "system": [{"text": instructions}], "messages": messages}

    @cached_property
    def _fields(self) -> Json:
        fields = {name: value for name, value in self.parameters.items() if name not in _INFERENCE}
        moved = {_INFERENCE[name]: value for name, value in self.parameters.items() if name in _INFERENCE}
        if moved and isinstance(inference := fields.get("inferenceConfig", {}), dict):
            fields["inferenceConfig"] = moved | inference
        # outputConfig also holds `effort`, and setting that should not turn the schema off.
        if self.judge.structured_output and isinstance(output := fields.get("outputConfig", {}), dict):
            fields["outputConfig"] = {"textFormat": _FORMAT} | output
        return fields

    async def headers(self, body: bytes, key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    @staticmethod
    def read_reply(body: Any) -> Reply:
        stop, content = dig(body, "stopReason"), dig(body, "output", "message", "content")
        blocks = content if isinstance(content, list) else []
        return Reply(
            # Only a prompt router says which model answered.
            model_name(dig(body, "trace", "promptRouter", "invokedModelId")),
            _joined(blocks, "text"),
            cut_off=stop in ("max_tokens", "model_context_window_exceeded"),
            safety_refusal=stop if stop in _SAFETY_STOPS else None,
            reasoning=_joined(blocks, "reasoningContent", "reasoningText", "text"),
            off_schema=stop == "malformed_model_output",
        )

    read_error = staticmethod(_read_error)

    @staticmethod
    def read_tokens(body: Any) -> Tokens | None:
        sent = sum(token_count(body, "usage", name) for name in _INPUT_COUNTS)
        return Tokens(sent, token_count(body, "usage", "outputTokens")) if sent else None


class BedrockEmbeddings(EmbeddingApi):
    """InvokeModel, whose body is the model's own: Cohere's, or else Titan's."""

    @property
    def _is_cohere(self) -> bool:
        return "cohere." in self.model.model

    def url(self) -> str:
        return model_url(self.model, "invoke")

    def batches(self, texts: Sequence[str]) -> list[Sequence[str]]:
        return [texts] if self._is_cohere else [[text] for text in texts]

    def body(self, texts: Sequence[str]) -> Json:
        if self._is_cohere:
            return {"input_type": "classification"} | self.model.parameters | {"texts": list(texts)}
        return self.model.parameters | {"inputText": texts[0]}

    def read_vectors(self, body: Any) -> list[Any]:
        if not self._is_cohere:
            return [body["embedding"]]
        # They come by type if embedding_types is set, and from some models always.
        return list(dig(body, "embeddings", "float") or body["embeddings"])

    def read_tokens(self, body: Any) -> int:
        return token_count(body, "inputTextTokenCount")

    read_error = staticmethod(_read_error)


def _joined(blocks: list[Any], *path: str) -> str:
    return "".join(text_of(dig(block, *path)) for block in blocks)
