"""The table of upstream APIs."""

from collections.abc import Container

from judgeguard.api.spec.upstream import UpstreamApi
from judgeguard.wire.base import WireApi
from judgeguard.wire.formats import anthropic, bedrock, gemini, mcp, openai

APIS: dict[UpstreamApi, WireApi] = {
    "OpenAI": openai.API,
    "AzureOpenAI": openai.AZURE_API,
    "Anthropic": anthropic.API,
    "Bedrock": bedrock.API,
    "Gemini": gemini.API,
    "MCP": mcp.API,
}


def guess(headers: Container[str] = ()) -> WireApi:
    """Whose errors a caller expects, when its path names no upstream."""
    return next((api for api in APIS.values() if api.telltale_header and api.telltale_header in headers), openai.API)
