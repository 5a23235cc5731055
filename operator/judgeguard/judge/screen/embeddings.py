"""One call to an embedder, and what it cost."""

import asyncio
from array import array
from collections.abc import Sequence
from functools import partial
from typing import Any

import aiohttp
import orjson
from yarl import URL

from judgeguard.api.model import JudgeIdentity
from judgeguard.api.spec.screen import MAX_DIMENSIONS, unit_vector
from judgeguard.judge.call import SentBody, post, read_json
from judgeguard.judge.check import Embedded, JudgeError, Spend, TransientError
from judgeguard.judge.credentials import Credentials, key_of
from judgeguard.judge.failures import failure
from judgeguard.judge.identity.signer import Signer
from judgeguard.judge.providers import EMBEDDING_APIS
from judgeguard.judge.providers.embeddings import EmbeddingApi
from judgeguard.judge.reply import dig, model_name
from judgeguard.judge.request import JudgeRequest
from judgeguard.judge.units import Pricing, estimate_tokens
from judgeguard.judge.verdict import check_model
from judgeguard.protocol.sidecar_config import Embedder

# For each text: the most dimensions, each on an indented line of its own.
_REPLY_BYTES = MAX_DIMENSIONS * 32
# For an embedder that takes one text a call.
_CALLS_AT_ONCE = 8


def batches_of(identity: JudgeIdentity, texts: Sequence[str]) -> list[Sequence[str]]:
    """The texts of each call that embeds these."""
    return EMBEDDING_APIS[identity.api](identity).batches(texts)


def embeddings_request(identity: JudgeIdentity, texts: Sequence[str]) -> JudgeRequest:
    api = EMBEDDING_APIS[identity.api](identity)
    return JudgeRequest(api.url(), api.body(texts))


def estimated_tokens(texts: Sequence[str]) -> int:
    return sum(estimate_tokens(len(text.encode())) for text in texts)


async def embed(
    session: aiohttp.ClientSession,
    credentials: Credentials,
    identity: JudgeIdentity,
    embedder: Embedder,
    texts: Sequence[str],
    spend: Spend,
) -> Embedded:
    """Raises JudgeError, and TransientError if another attempt could help. The caller limits its time."""
    call, batches = partial(_call, session, credentials, identity, embedder), batches_of(identity, texts)
    if len(batches) == 1:
        return await call(texts, spend)
    vectors: list[Sequence[float]] = []
    for start in range(0, len(batches), _CALLS_AT_ONCE):
        # Each is waited for, so that all that they cost is counted before a failure is raised.
        calls = (call(batch, spend) for batch in batches[start : start + _CALLS_AT_ONCE])
        for answer in await asyncio.gather(*calls, return_exceptions=True):
            if isinstance(answer, BaseException):
                raise answer
            vectors += answer.vectors
    if len(set(map(len, vectors))) > 1:
        raise JudgeError("BadVerdict", "the embedder's vectors differ in length from call to call")
    return Embedded(vectors)


async def _call(
    session: aiohttp.ClientSession,
    credentials: Credentials,
    identity: JudgeIdentity,
    embedder: Embedder,
    texts: Sequence[str],
    spend: Spend,
) -> Embedded:
    api, key = EMBEDDING_APIS[identity.api](identity), key_of(credentials, embedder.credential_key, embedder.name)
    headers = api.headers(key) if key else {}
    url, fields = embeddings_request(identity, texts)
    try:
        body = SentBody(orjson.dumps(fields), content_type="application/json")
    except orjson.JSONEncodeError as error:
        raise JudgeError("Refused", "the embedder's parameters cannot be sent as JSON") from error
    signer = Signer.of(embedder.workload_identity, f"JudgeModel {embedder.name}")
    status, tokens = None, 0
    try:
        async with post(session, signer, URL(url), headers, body) as response:
            status = response.status
            document = await read_json(response, _REPLY_BYTES * len(texts))
        tokens = api.read_tokens(document)
        if status != 200:
            raise failure(identity, status, response.headers, api.read_error(document), embeds=True)
        check_model(identity.expected_model, model_name(dig(document, "model")))
        return Embedded(_vectors(api, document, len(texts)))
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise TransientError(f"the embedder could not be reached ({type(error).__name__})") from error
    finally:
        spend.screen_calls += body.sent
        if body.sent and (tokens or status in (None, 200)):
            tokens = tokens or estimated_tokens(texts)
            units = Pricing(embedder.units).units(tokens, 0)
            spend.screen_tokens += tokens
            spend.screen_units += units
            spend.units += units


def _vectors(api: EmbeddingApi, document: Any, count: int) -> list[Sequence[float]]:
    try:
        vectors: list[Sequence[float]] = [array("f", unit_vector(each)) for each in api.read_vectors(document)]
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        vectors = []
    if len(set(map(len, vectors))) != 1 or len(vectors) != count or len(vectors[0]) > MAX_DIMENSIONS:
        message = f"the embedder's reply is not one vector for each text, of up to {MAX_DIMENSIONS:,} numbers"
        raise JudgeError("BadVerdict", message)
    return vectors
