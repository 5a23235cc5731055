"""What the operator, the sidecar and judges must agree on about Vertex AI's addresses."""

from urllib.parse import urlsplit

# With the project in its environment, google-genai builds no path for Vertex AI unless the base URL ends like this.
VERTEX_SEGMENT = "aiplatform.googleapis.com"


def is_vertex_host(url: str) -> bool:
    return "aiplatform" in (urlsplit(url).hostname or "")
