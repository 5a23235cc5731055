"""Amazon Bedrock's runtime API."""

import re

from judgeguard.api.base import Json
from judgeguard.wire import content
from judgeguard.wire.base import WireApi, named_models
from judgeguard.wire.conversation import Part
from judgeguard.wire.formats import anthropic
from judgeguard.wire.formats.bedrock.converse import Converse
from judgeguard.wire.formats.bedrock.count_tokens import CountTokens
from judgeguard.wire.formats.bedrock.invoke import Invoke
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.statuses import headers_of, retried_by_status

# A model may be an ARN, which has slashes once it is decoded.
_MODEL = re.compile(r"^/model/(.+)/[^/]+$", re.IGNORECASE)
_PROMPT = r"POST /model/arn:[^/]+:prompt/[^/]+"
# An id that names Anthropic, or that names no maker, as those of profiles and of provisioned throughput do.
_CLAUDE = (
    r"POST /model/(?!arn:[^/]+:(?:prompt|imported-model|endpoint)/)(?:.+/)?"
    r"(?:(?:[a-z-]+\.)?anthropic\.[^/]+|(?![^/]*\.[a-z])[^/]+)"
)
_EMBEDDING_SETTINGS = content.names(
    "inputText inputImage texts images dimensions normalize embeddingTypes embeddingConfig input_type truncate "
    "embedding_types output_dimension max_tokens"
)


def _error(refusal: Refusal) -> Json:
    """AWS's SDKs show `message`, and the users of Anthropic's read `error`."""
    return {"message": refusal.message} | anthropic.error(refusal)


def _read_inputs(request: Json) -> list[list[Part]]:
    """Those of Titan's and Cohere's models."""
    texts = request.get("texts")
    places = (
        [(text, ("texts", n)) for n, text in enumerate(texts)] if isinstance(texts, list) else [(texts, ("texts",))]
    )
    inputs = [content.read(text, at) for text, at in [(request.get("inputText"), ("inputText",)), *places]]
    inputs += [[Part("media", "image", at=(key,))] for key in ("inputImage", "images") if request.get(key)]
    return [parts for parts in (*inputs, content.unknown(request, _EMBEDDING_SETTINGS)) if parts]


API = WireApi(
    error=_error,
    error_status=retried_by_status,
    error_headers=lambda refusal: headers_of(refusal) | {"x-amzn-errortype": refusal.code},
    judged={
        rf"{_PROMPT}/converse": Converse(stored_prompt=True),
        rf"{_PROMPT}/converse-stream": Converse(stored_prompt=True, streamed=True),
        r"POST /model/.+/converse": Converse(),
        r"POST /model/.+/converse-stream": Converse(streamed=True),
        rf"{_CLAUDE}/invoke": Invoke(),
        rf"{_CLAUDE}/invoke-with-response-stream": Invoke(streamed=True),
        r"POST /model/.+/count-tokens": CountTokens(),
    },
    embeddings=r"POST /model/(?:.+[/.])?(?:amazon\.titan-embed|cohere\.embed)[^/]*/invoke",
    read_inputs=_read_inputs,
    input_fields=("texts", "inputText"),
    # StartAsyncInvoke names its model in the body.
    input_models=lambda request: named_models(request) + ([request["modelId"]] if "modelId" in request else []),
    path_models=_MODEL.findall,
    telltale_header="amz-sdk-invocation-id",
)
