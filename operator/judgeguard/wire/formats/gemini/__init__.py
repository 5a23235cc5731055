"""The Gemini API and Vertex AI, which also serves Anthropic's models."""

import re
from collections.abc import Container

from judgeguard.api.spec.vertex import VERTEX_SEGMENT
from judgeguard.judge.providers.gemini import VERSION, key_headers
from judgeguard.wire import content
from judgeguard.wire.base import WireApi, bearer
from judgeguard.wire.formats import anthropic
from judgeguard.wire.formats.gemini import embeddings, errors
from judgeguard.wire.formats.gemini.generate import REQUEST_FIELDS, CountTokens, Generate, StreamArray
from judgeguard.wire.formats.gemini.spelling import both
from judgeguard.wire.statuses import retried_by_status

# Each is optional, since either the upstream's URL or the caller's may hold it.
_PLACE = rf"(?:{VERSION})?(?:/projects/[^/]+/locations/[^/]+)?"
_MODELS = rf"{_PLACE}(?:/publishers/[^/]+)?/models"
_MODEL = rf"(?:{_MODELS}|{_PLACE}/(?:tunedmodels|endpoints))/[^/:]+"
_CLAUDE = rf"{_PLACE}/publishers/anthropic/models"
# Anthropic's token counting has a model's place in the path, and names the model in its body.
_NAMED = re.compile(r"(?:(?<=/models/)(?!count-tokens:)|(?<=/)(?:tunedModels|endpoints)/)[^/:]+", re.IGNORECASE)
_IN_BODY = REQUEST_FIELDS | both("generateContentRequest embedContentConfig title httpBody") | set(embeddings.FIELDS)
_SYSTEM_PARAMETERS = ("$alt", "$prettyPrint", "$fields", "$userProject", "$.xgafv")


def _alters_request(name: str) -> bool:
    """A gateway to gRPC may bind a parameter to the field of its name. Those with a $ are orders to Google's own."""
    return name.partition(".")[0] in _IN_BODY or (name.startswith("$") and name not in _SYSTEM_PARAMETERS)


def _key_headers(key: str, sent: Container[str]) -> dict[str, str]:
    """One that is not known for an API key goes as the caller's came."""
    came_as_token = "Authorization" in sent and "x-goog-api-key" not in sent
    return bearer(key, sent) if came_as_token and not key.startswith(("AIza", "AQ.")) else key_headers(key)


API = WireApi(
    error=errors.error,
    error_status=retried_by_status,
    dialects={rf"{_CLAUDE}/[^/]+:(?:stream)?rawpredict": anthropic.API},
    idle_segment=VERTEX_SEGMENT,
    judged={
        rf"POST {_MODEL}:generatecontent": Generate(),
        rf"POST {_MODEL}:streamgeneratecontent": StreamArray(),
        rf"POST {_MODEL}:(?:count|compute)tokens": CountTokens(),
        rf"POST {_CLAUDE}/count-tokens:rawpredict": anthropic.CountTokens(),
        rf"POST {_CLAUDE}/[^/:]+:(?:stream)?rawpredict": anthropic.Messages(),
    },
    embeddings=rf"POST (?:{_MODEL}:(?:embedcontent|batchembedcontents)|{_MODELS}/(?=[^/:]*embedding)[^/:]+:predict)",
    read_inputs=embeddings.read_inputs,
    input_fields=embeddings.FIELDS,
    input_models=embeddings.input_models,
    input_labels=lambda request: content.labels(request, "labels"),
    harmless=(rf"(?:GET|HEAD) (?:{_MODELS}|{_PLACE}/tunedModels)(?:/[^/:]+)?",),
    key_headers=_key_headers,
    path_models=_NAMED.findall,
    alters_request=_alters_request,
    telltale_header="x-goog-api-client",
)
