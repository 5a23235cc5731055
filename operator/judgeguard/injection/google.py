"""The base URLs of Google's SDK and of Anthropic's client for Vertex AI.

Each leads to the first upstream of its kind, or else to the first of all, so that no SDK is left unguarded.
"""

from judgeguard.api.spec.upstream import Upstream
from judgeguard.api.spec.vertex import VERTEX_SEGMENT, is_vertex_host

# The SDK reads this one for Vertex AI too, if only its environment asks for that.
GEMINI_URL = "GOOGLE_GEMINI_BASE_URL"


def gemini_api(upstreams: list[Upstream]) -> Upstream:
    return next((each for each in upstreams if not is_vertex_host(each.url)), upstreams[0])


def base_urls(sidecar: str, upstreams: list[Upstream]) -> dict[str, str]:
    vertex = next((each for each in upstreams if is_vertex_host(each.url)), upstreams[0])
    return {
        GEMINI_URL: _for_google(sidecar, gemini_api(upstreams)),
        "GOOGLE_VERTEX_BASE_URL": _for_google(sidecar, vertex),
        "ANTHROPIC_VERTEX_BASE_URL": f"{sidecar}/{vertex.name}/v1",
    }


def _for_google(sidecar: str, upstream: Upstream) -> str:
    return f"{sidecar}/{upstream.name}" + (f"/{VERTEX_SEGMENT}" if is_vertex_host(upstream.url) else "")
