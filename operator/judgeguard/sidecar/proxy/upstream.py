"""The call to an upstream: its address, its headers, and custody of its key or identity."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from fnmatch import fnmatchcase
from urllib.parse import unquote_plus

import aiohttp
from aiohttp import web
from aiohttp.http import HttpProcessingError
from multidict import CIMultiDict
from yarl import URL

from judgeguard.api.errors import InputError
from judgeguard.api.spec.upstream import Upstream
from judgeguard.judge.credentials import Credentials, usable
from judgeguard.judge.identity.base import Call, IdentityError
from judgeguard.judge.identity.signer import Signer, token_sent
from judgeguard.sidecar import slices
from judgeguard.wire.apis import APIS
from judgeguard.wire.content import names
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.routes import CallPath

# Bodies are decoded as they are read, so their length and encoding belong to one hop too.
_HOP = names(
    "connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer transfer-encoding "
    "upgrade content-length content-encoding"
)
# The overrides would have the upstream act on another method or path than the one that was checked.
_NOT_SENT = _HOP | names(
    "host expect accept-encoding x-http-method x-http-method-override x-method-override x-original-url x-rewrite-url "
    # A checksum of the caller's bytes does not hold once they are decoded or edited.
    "content-md5 content-digest repr-digest digest "
    # The end user's id is for the sidecar alone.
    "x-judgeguard-user"
)
_NOT_SENT_IN_CUSTODY = _NOT_SENT | names(
    "authorization api-key x-api-key x-goog-api-key ocp-apim-subscription-key x-auth-token cookie "
    # What is left of a signature that the caller made for the sidecar's address.
    "x-amz-date x-amz-security-token x-amz-content-sha256 x-amz-region-set"
)
_QUERY_KEYS = names(
    "api-key api_key apikey x-api-key key token access_token subscription-key x-amz-algorithm x-amz-credential "
    "x-amz-date x-amz-expires x-amz-security-token x-amz-signature x-amz-signedheaders"
)
# Shorter ones are placeholders for servers that need none, and could be any word of an error.
_SHORTEST_IN_ERROR = 8
# A placeholder such as "anything" could be a word of the model's reply.
_SHORTEST_IN_REPLY = 20


class ServedUpstream:
    def __init__(self, spec: Upstream) -> None:
        self.name, self.credential_key, self.allowed_models = spec.name, spec.credential_key, spec.allowed_models
        self.in_custody = spec.in_custody
        self.signer = Signer.of(spec.workload_identity, f"The upstream {spec.name}")
        self.api = APIS[spec.api]
        try:
            self.url = str(URL(spec.url))
        except ValueError as error:
            raise InputError(f"the url of the upstream {spec.name} is not valid: {error}") from error
        self.overlaps = spec.pre_check == "DuringCall"
        self._unjudged = ["/" + route.lstrip("/") for route in spec.unjudged_routes]

    def leaves_unjudged(self, *routes: str) -> bool:
        return any(fnmatchcase(route, glob) for route in routes for glob in self._unjudged)

    def require_allowed(self, models: list[object]) -> None:
        for model in models:
            if not isinstance(model, str) or not any(fnmatchcase(model, glob) for glob in self.allowed_models):
                named = f"The model {model:.256}" if isinstance(model, str) else "A call that names no model"
                message = f"{named} is not allowed by the allowedModels of the upstream {self.name}."
                raise Refusal("model_not_allowed", message)


class UpstreamClient:
    def __init__(self, session: aiohttp.ClientSession, credentials: Credentials) -> None:
        self._session = session
        self._credentials = credentials

    def key(self, upstream: ServedUpstream) -> str | None:
        if upstream.credential_key is None:
            return None
        if not usable(key := self._credentials(upstream.credential_key)):
            message = (
                f"The key {upstream.credential_key} of the upstream {upstream.name} is missing or is not one line of "
                "ASCII: set it in the Secret that the binding's credentialsSecretRef names."
            )
            raise Refusal("missing_credential", message)
        return key

    async def require_token(self, signer: Signer) -> None:
        try:
            await signer.ready()
        except IdentityError as error:
            raise _no_token(signer, error) from error

    @asynccontextmanager
    async def call(
        self, upstream: ServedUpstream, request: web.BaseRequest, path: CallPath, body: bytes, *, as_json: bool
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Leaving the block early closes the connection, which is how an upstream learns to stop."""
        headers = _request_headers(request, upstream, self.key(upstream))
        if as_json:
            # Under another type or charset, the upstream could read other text than the judge did.
            headers["Content-Type"] = "application/json"
        data = slices.payload(body) if body else None
        url, signer = _url(upstream, path), upstream.signer
        try:
            async with (
                signer.send(self._session, Call(request.method, url, headers, body), data)
                if signer
                else self._session.request(request.method, url, headers=headers, data=data, allow_redirects=False)
            ) as response:
                # The SDK would follow it, and so go around the sidecar.
                if 300 <= response.status < 400 and response.status != 304:
                    message = f"The upstream {upstream.name} redirects, which is never followed: give its final URL."
                    raise Refusal("upstream_error", message)
                yield response
        except (aiohttp.ClientError, HttpProcessingError, TimeoutError) as error:
            message = f"The connection to the upstream {upstream.name} failed ({type(error).__name__})."
            raise Refusal("upstream_error", message, retry=True) from error
        except IdentityError as error:
            assert signer
            raise _no_token(signer, error) from error

    def redact(self, upstream: ServedUpstream, response: aiohttp.ClientResponse, data: bytes) -> bytes:
        """Some servers quote the key in their errors, which streams and MCP send under status 200."""
        key = self._quotable(upstream, response)
        return data.replace(key.encode(), b"[redacted]") if key else data

    def reply_headers(self, upstream: ServedUpstream, response: aiohttp.ClientResponse) -> CIMultiDict[str]:
        kept = [(name, value) for name, value in response.headers.items() if name.lower() not in _HOP]
        key = self._quotable(upstream, response)
        return CIMultiDict([(name, value.replace(key, "[redacted]")) for name, value in kept] if key else kept)

    def _quotable(self, upstream: ServedUpstream, response: aiohttp.ClientResponse) -> str | None:
        if not upstream.in_custody:
            return None
        key = self._credentials(upstream.credential_key) if upstream.credential_key else token_sent(response)
        shortest = _SHORTEST_IN_ERROR if response.status >= 400 else _SHORTEST_IN_REPLY
        return key if key and len(key) >= shortest else None


def _no_token(signer: Signer, error: IdentityError) -> Refusal:
    return Refusal("missing_credential", f"{signer.explain(error)}.", retry=error.passing)


def _url(upstream: ServedUpstream, path: CallPath) -> URL:
    query = path.query
    if query and upstream.in_custody:
        kept = (pair for pair in query.split("&") if unquote_plus(pair.partition("=")[0]).lower() not in _QUERY_KEYS)
        query = "&".join(kept)
    address = upstream.url.rstrip("/") + path.raw if path.raw else upstream.url
    return URL(f"{address}?{query}" if query else address, encoded=True)


def _request_headers(request: web.BaseRequest, upstream: ServedUpstream, key: str | None) -> CIMultiDict[str]:
    dropped = _NOT_SENT_IN_CUSTODY if upstream.in_custody else _NOT_SENT
    headers = CIMultiDict([(name, value) for name, value in request.headers.items() if name.lower() not in dropped])
    headers["Accept-Encoding"] = "identity"
    if key:
        headers.update(upstream.api.key_headers(key, request.headers))
    return headers
