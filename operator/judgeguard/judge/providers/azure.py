"""Azure OpenAI: Chat Completions, at a deployment's address."""

from urllib.parse import quote

from judgeguard.api.model import AZURE_API_VERSION, JudgeIdentity
from judgeguard.judge.providers.openai import OpenAIProvider


def deployment_url(model: JudgeIdentity, route: str) -> str:
    base, deployment = model.endpoint.rstrip("/"), quote(model.deployment or "", safe="")
    return f"{base}/openai/deployments/{deployment}/{route}?api-version={model.azure_api_version or AZURE_API_VERSION}"


class AzureProvider(OpenAIProvider):
    def url(self) -> str:
        return deployment_url(self.judge, "chat/completions")

    async def headers(self, body: bytes, key: str | None) -> dict[str, str]:
        return {"api-key": key} if key else {}
