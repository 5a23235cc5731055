"""The HTTP session for judges and upstreams.

aiohttp's `trust_env` would honour the proxy variables, but reads
them and .netrc in a thread for every request, so they are read once here.
"""

import ipaddress
import os
import ssl
import urllib.request
from functools import lru_cache
from typing import Any

import aiohttp
from yarl import URL

from judgeguard.api.errors import InputError

EXTRA_CA = "JUDGEGUARD_EXTRA_CA"
CONNECT_TIMEOUT = 10


def new_session(**options: Any) -> aiohttp.ClientSession:
    """A session with no cookies, no pool limit and no overall timeout. `options` go to aiohttp.ClientSession."""
    defaults: dict[str, Any] = {
        "cookie_jar": aiohttp.DummyCookieJar(),
        "timeout": aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_TIMEOUT),
    }
    proxies = urllib.request.getproxies()
    if proxies.keys() & {"http", "https"}:
        defaults["request_class"] = _proxied_request(proxies)
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, ssl=trusted()), **defaults | options)


def trusted() -> ssl.SSLContext | bool:
    """The system's roots and the extra ones. With none named it is True, which asks an HTTP client for its own."""
    extra, file = os.environ.get(EXTRA_CA, "").strip(), os.environ.get("SSL_CERT_FILE")
    return _trusting(extra, file) if extra or file else True


@lru_cache(maxsize=1)
def _trusting(pem: str, _file: str | None) -> ssl.SSLContext:
    """OpenSSL reads the file by itself."""
    try:
        return _add_authorities(ssl.create_default_context(), pem)
    except (ssl.SSLError, ValueError) as error:
        raise InputError(
            f"{EXTRA_CA} must hold the text of PEM certificates, from -----BEGIN CERTIFICATE-----"
        ) from error


@lru_cache(maxsize=1)
def trusting_only(pem: str) -> ssl.SSLContext:
    """For calls to the operator, which has an authority of its own."""
    return _add_authorities(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), pem)


def _add_authorities(context: ssl.SSLContext, pem: str) -> ssl.SSLContext:
    # As in Go, and so in Kubernetes, an authority need not be a root: some issuers give only their intermediate.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if pem:
        # Bundles name their authorities in comments, in any script, and `ssl` takes only ASCII.
        context.load_verify_locations(cadata=pem.encode("ascii", "ignore").decode())
    return context


def proxy_for(origin: URL, proxies: dict[str, str]) -> URL | None:
    """As in Go, and so in kubectl: loopback is never proxied, and NO_PROXY may hold CIDR ranges."""
    host, proxy = origin.host or "", proxies.get(origin.scheme)
    exempt = ["127.0.0.0/8", "::1", *proxies.get("no", "").split(",")]
    if not proxy or host == "localhost" or any(_in_network(host, entry.strip()) for entry in exempt):
        return None
    if urllib.request.proxy_bypass_environment(f"{host}:{origin.port}", proxies):  # type: ignore[attr-defined]
        return None
    return URL(proxy if "://" in proxy else f"http://{proxy}")


def _in_network(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False


def _proxied_request(proxies: dict[str, str]) -> type[aiohttp.ClientRequest]:
    @lru_cache(maxsize=256)
    def choose(scheme: str, authority: str) -> URL | None:
        return proxy_for(URL(f"{scheme}://{authority}"), proxies)

    class ProxiedRequest(aiohttp.ClientRequest):
        def __init__(self, method: str, url: URL, **options: Any) -> None:
            options["proxy"] = choose(url.scheme, url.raw_authority)
            super().__init__(method, url, **options)

    return ProxiedRequest
