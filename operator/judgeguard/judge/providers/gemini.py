"""Gemini's generateContent, in the Gemini API and on Vertex AI."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlsplit

from judgeguard.api.base import Json
from judgeguard.api.model import JudgeIdentity
from judgeguard.api.spec.vertex import is_vertex_host
from judgeguard.judge.providers import errors
from judgeguard.judge.providers.base import VERDICT_SCHEMA, Provider
from judgeguard.judge.providers.embeddings import EmbeddingApi
from judgeguard.judge.providers.openai import TOP_LOGPROBS
from judgeguard.judge.reply import ErrorReply, Reply, dig, model_name, text_of, token_count
from judgeguard.judge.units import Tokens

VERSION = r"/v1(?:alpha|beta)?1?"
_RESOURCES = ("models/", "tunedModels/", "publishers/", "projects/", "endpoints/")
_RESERVED = ("contents", "systemInstruction")
# Other APIs take these at the top of a request, where Gemini refuses them.
_GENERATION = ("temperature", "topP", "topK", "seed", "maxOutputTokens", "stopSequences", "thinkingConfig")
_SAFETY_STOPS = (
    *("SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII", "RECITATION", "MODEL_ARMOR", "ESCALATION"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT"),
)
_NAME = re.compile(r"[A-Z_]{1,48}")
_TOO_LONG = re.compile(r"input token count.{0,80}(?:exceeds the maximum|supports up to)", re.IGNORECASE)


def is_vertex(model: JudgeIdentity) -> bool:
    named = model.model.startswith(("projects/", "publishers/"))
    return named or is_vertex_host(model.endpoint) or "/projects/" in model.endpoint


def resource_of(model: JudgeIdentity) -> str:
    if model.model.startswith(_RESOURCES):
        return model.model
    needs_publisher = is_vertex(model) and "/publishers/" not in model.endpoint
    return f"{'publishers/google/' * needs_publisher}models/{model.model}"


def model_url(model: JudgeIdentity, method: str) -> str:
    base = model.endpoint.rstrip("/")
    if not re.search(rf"{VERSION}(?:/|$)", urlsplit(base).path):
        place, mark, project = base.partition("/projects/")
        base = f"{place}/{'v1' if is_vertex(model) else 'v1beta'}{mark}{project}"
    return f"{base}/{quote(resource_of(model), safe='/@')}:{method}"


def key_headers(key: str | None) -> dict[str, str]:
    """Google takes an access token in one header, and an API key in another."""
    if key and key.startswith("ya29."):
        return {"Authorization": f"Bearer {key}"}
    return {"x-goog-api-key": key} if key else {}


def in_camel_case(fields: Json) -> Json:
    """The API takes either spelling, but refuses a field that is given in both."""
    return {re.sub("_([a-z])", lambda found: found[1].upper(), name): value for name, value in fields.items()}


def read_error(body: Any) -> ErrorReply:
    error = dig(body, 0, "error") if isinstance(body, list) else dig(body, "error")
    details, read = _listed(dig(error, "details")), errors.read_error(body)
    reason = next(filter(None, (dig(detail, "reason") for detail in details)), None)
    quotas = (text_of(dig(each, "quotaId")) for detail in details for each in _listed(dig(detail, "violations")))
    # A day's quota comes with a delay of seconds too, after which it is no less spent.
    for_the_day = any("PerDay" in quota for quota in quotas)
    return read._replace(
        code=reason or dig(error, "status") or read.code,
        out_of_quota=read.out_of_quota or for_the_day,
        too_long=read.too_long or bool(_TOO_LONG.search(read.message)),
        bad_key=reason == "API_KEY_INVALID",
    )


class GeminiProvider(Provider):
    def url(self) -> str:
        return model_url(self.judge, "generateContent")

    def chat(self, instructions: str, turns: list[Json]) -> Json:
        contents = [
            {"role": "user" if turn["role"] == "user" else "model", "parts": [{"text": turn["content"]}]}
            for turn in turns
        ]
        return {**self._fields, "systemInstruction": {"parts": [{"text": instructions}]}, "contents": contents}

    @cached_property
    def _fields(self) -> Json:
        fields = {name: value for name, value in in_camel_case(self.parameters).items() if name not in _RESERVED}
        config: Json = {}
        if self.configuration.question:
            config = {"maxOutputTokens": 1, "responseLogprobs": True, "logprobs": TOP_LOGPROBS}
        elif self.judge.structured_output:
            config = {"responseMimeType": "application/json", "responseJsonSchema": VERDICT_SCHEMA}
        config |= {name: fields.pop(name) for name in _GENERATION if name in fields}
        if isinstance(given := fields.get("generationConfig", {}), dict) and (config := config | in_camel_case(given)):
            fields["generationConfig"] = config
        return fields

    async def headers(self, body: bytes, key: str | None) -> dict[str, str]:
        return key_headers(key)

    @staticmethod
    def read_reply(body: Any) -> Reply:
        candidate = dig(body, "candidates", 0)
        stop, parts = dig(candidate, "finishReason"), _listed(dig(candidate, "content", "parts"))
        chosen = dig(candidate, "logprobsResult", "chosenCandidates", 0)
        likeliest = dig(candidate, "logprobsResult", "topCandidates", 0, "candidates")
        return Reply(
            model_name(dig(body, "modelVersion")),
            "".join(text_of(dig(part, "text")) for part in parts if not dig(part, "thought")),
            cut_off=stop not in (None, "STOP"),
            safety_refusal=stop if stop in _SAFETY_STOPS else _block_reason(body),
            reasoning="".join(text_of(dig(part, "text")) for part in parts if dig(part, "thought")),
            first_token=_token(chosen) if chosen else None,
            top_logprobs=[_token(each) for each in _listed(likeliest)],
        )

    read_error = staticmethod(read_error)

    @staticmethod
    def read_tokens(body: Any) -> Tokens | None:
        def count(*names: str) -> int:
            return sum(token_count(body, "usageMetadata", f"{name}TokenCount") for name in names)

        # The prompt's count includes what was cached. That of the candidates leaves the thoughts out.
        sent = count("prompt", "toolUsePrompt")
        return Tokens(sent, count("candidates", "thoughts")) if sent else None


class GeminiEmbeddings(EmbeddingApi):
    """Each model is called as google-genai calls it."""

    @property
    def _method(self) -> str:
        name = self.model.model.rpartition("/")[2]
        if not is_vertex(self.model) or "gemini" in name:
            return "batchEmbedContents"
        # Other makers' models, which Vertex AI runs "as a service".
        return "embedContent" if "maas" in name else "predict"

    def url(self) -> str:
        return model_url(self.model, self._method)

    def batches(self, texts: Sequence[str]) -> list[Sequence[str]]:
        return [[text] for text in texts] if self._method == "embedContent" else [texts]

    def body(self, texts: Sequence[str]) -> Json:
        settings = in_camel_case(self.model.parameters)
        if self._method == "predict":
            task = {"task_type": settings.pop("taskType")} if "taskType" in settings else {}
            return {"instances": [task | {"content": text} for text in texts], "parameters": settings}
        if is_vertex(self.model):
            settings = {"embedContentConfig": settings} if settings else {}
        else:
            settings["model"] = resource_of(self.model)
        requests = [settings | {"content": {"parts": [{"text": text}]}} for text in texts]
        return requests[0] if self._method == "embedContent" else {"requests": requests}

    def headers(self, key: str) -> dict[str, str]:
        return key_headers(key)

    def read_vectors(self, body: Any) -> list[Any]:
        if self._method == "embedContent":
            return [body["embedding"]["values"]]
        if self._method == "predict":
            return [each["embeddings"]["values"] for each in body["predictions"]]
        return [each["values"] for each in body["embeddings"]]

    def read_tokens(self, body: Any) -> int:
        each = (
            token_count(one, "embeddings", "statistics", "token_count") for one in _listed(dig(body, "predictions"))
        )
        return sum(each) or token_count(body, "usageMetadata", "promptTokenCount")

    read_error = staticmethod(read_error)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _block_reason(body: Any) -> str | None:
    reason = text_of(dig(body, "promptFeedback", "blockReason"))
    return reason if _NAME.fullmatch(reason) and not reason.endswith("UNSPECIFIED") else None


def _token(entry: Any) -> Json:
    # Protobuf leaves out a zero, which is the logprob of a token that is certain.
    logprob = dig(entry, "logProbability")
    return {"token": dig(entry, "token") or "", "logprob": 0.0 if logprob is None else logprob}
