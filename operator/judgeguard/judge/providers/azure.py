"""Azure OpenAI: Chat Completions, at a deployment's address."""

from urllib.parse import quote

from judgeguard.api.model import AZURE_API_VERSION
from judgeguard.judge.providers.openai import OpenAIProvider


class AzureProvider(OpenAIProvider):
    def url(self) -> str:
        base, deployment = self.judge.endpoint.rstrip("/"), quote(self.judge.deployment or "", safe="")
        version = self.judge.azure_api_version or AZURE_API_VERSION
        return f"{base}/openai/deployments/{deployment}/chat/completions?api-version={version}"

    async def headers(self, body: bytes, key: str | None) -> dict[str, str]:
        return {"api-key": key} if key else {}
