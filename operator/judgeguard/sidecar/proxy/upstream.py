"""The call to an upstream: its address, its headers, and custody of its key."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import unquote_plus

import aiohttp
from aiohttp import web
from aiohttp.http import HttpProcessingError
from multidict import CIMultiDict
from yarl import URL

from judgeguard.guard.plan import Target
from judgeguard.judge.credentials import Credentials, usable
from judgeguard.wire.content import names
from judgeguard.wire.refusal import Refusal
from judgeguard.wire.routes import Path

# Bodies are decoded as they are read, so their length and encoding belong to one hop too.
_HOP = names(
    "connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer transfer-encoding "
    "upgrade content-length content-encoding"
)
# The overrides would have the upstream act on another method or path than the one that was checked.
_NOT_SENT = _HOP | names(
    "host expect accept-encoding x-http-method x-http-method-override x-method-override x-original-url x-rewrite-url"
)
_NOT_SENT_IN_CUSTODY = _NOT_SENT | names(
    "authorization api-key x-api-key x-goog-api-key ocp-apim-subscription-key x-auth-token cookie"
)
_QUERY_KEYS = names("api-key api_key apikey x-api-key key token access_token subscription-key")
_KEY_HEADERS = {"AzureOpenAI": "api-key", "Anthropic": "x-api-key"}
# Shorter ones are placeholders for servers that need none, and could be any word of an error.
_SHORTEST_IN_ERROR = 8
# A placeholder such as "anything" could be a word of the model's reply.
_SHORTEST_IN_REPLY = 20


class Upstreams:
    def __init__(self, session: aiohttp.ClientSession, credentials: Credentials) -> None:
        self._session = session
        self._credentials = credentials

    def key(self, target: Target) -> str | None:
        if target.credential_key is None:
            return None
        if not usable(key := self._credentials(target.credential_key)):
            message = (
                f"The key {target.credential_key} of the upstream {target.name} is missing or is not one line of "
                "ASCII: set it in the Secret that the binding's credentialsSecretRef names."
            )
            raise Refusal("missing_credential", message)
        return key

    @asynccontextmanager
    async def call(
        self, target: Target, request: web.BaseRequest, path: Path, body: bytes, *, as_json: bool
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Leaving the block early closes the connection, which is how an upstream learns to stop."""
        headers = _request_headers(request, target, self.key(target))
        if as_json:
            # Under another type or charset, the upstream could read other text than the judge did.
            headers["Content-Type"] = "application/json"
        try:
            async with self._session.request(
                request.method, _url(target, path), headers=headers, data=body or None, allow_redirects=False
            ) as response:
                # The SDK would follow it, and so go around the sidecar.
                if 300 <= response.status < 400 and response.status != 304:
                    message = f"The upstream {target.name} redirects, which is never followed: give its final URL."
                    raise Refusal("upstream_error", message)
                yield response
        except (aiohttp.ClientError, HttpProcessingError, TimeoutError) as error:
            message = f"The connection to the upstream {target.name} failed ({type(error).__name__})."
            raise Refusal("upstream_error", message, retry=True) from error

    def redact(self, target: Target, response: aiohttp.ClientResponse, data: bytes) -> bytes:
        """Some servers quote the key in their errors, which streams and MCP send under status 200."""
        key = self._quotable(target, response)
        return data.replace(key.encode(), b"[redacted]") if key else data

    def reply_headers(self, target: Target, response: aiohttp.ClientResponse) -> CIMultiDict[str]:
        kept = [(name, value) for name, value in response.headers.items() if name.lower() not in _HOP]
        key = self._quotable(target, response)
        return CIMultiDict([(name, value.replace(key, "[redacted]")) for name, value in kept] if key else kept)

    def _quotable(self, target: Target, response: aiohttp.ClientResponse) -> str | None:
        key = self._credentials(target.credential_key) if target.credential_key else None
        shortest = _SHORTEST_IN_ERROR if response.status >= 400 else _SHORTEST_IN_REPLY
        return key if key and len(key) >= shortest else None


def _url(target: Target, path: Path) -> URL:
    query = path.query
    if query and target.credential_key:
        kept = (pair for pair in query.split("&") if unquote_plus(pair.partition("=")[0]).lower() not in _QUERY_KEYS)
        query = "&".join(kept)
    address = target.url.rstrip("/") + path.raw if path.raw else target.url
    return URL(f"{address}?{query}" if query else address, encoded=True)


def _request_headers(request: web.BaseRequest, target: Target, key: str | None) -> CIMultiDict[str]:
    dropped = _NOT_SENT_IN_CUSTODY if key else _NOT_SENT
    headers = CIMultiDict([(name, value) for name, value in request.headers.items() if name.lower() not in dropped])
    headers["Accept-Encoding"] = "identity"
    if key and target.api in _KEY_HEADERS:
        headers[_KEY_HEADERS[target.api]] = key
    # Anthropic's newer SDKs send the key as a bearer token, and some compatible servers take no other.
    as_bearer = target.api == "Anthropic" and "Authorization" in request.headers and "x-api-key" not in request.headers
    if key and (as_bearer or target.api not in _KEY_HEADERS):
        headers["Authorization"] = f"Bearer {key}"
    return headers
