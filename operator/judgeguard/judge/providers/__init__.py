"""The judges' APIs: one module each, behind `Provider`."""

from judgeguard.api.configuration import Configuration
from judgeguard.api.model import JudgeApi
from judgeguard.judge.providers.anthropic import AnthropicProvider
from judgeguard.judge.providers.azure import AzureProvider
from judgeguard.judge.providers.base import Provider
from judgeguard.judge.providers.bedrock import BedrockEmbeddings, BedrockProvider
from judgeguard.judge.providers.embeddings import AzureEmbeddings, EmbeddingApi, OpenAIEmbeddings
from judgeguard.judge.providers.gemini import GeminiEmbeddings, GeminiProvider
from judgeguard.judge.providers.openai import OpenAIProvider

PROVIDERS: dict[JudgeApi, type[Provider]] = {
    "OpenAI": OpenAIProvider,
    "AzureOpenAI": AzureProvider,
    "Anthropic": AnthropicProvider,
    "Bedrock": BedrockProvider,
    "Gemini": GeminiProvider,
}
EMBEDDING_APIS: dict[JudgeApi, type[EmbeddingApi]] = {
    "OpenAI": OpenAIEmbeddings,
    "AzureOpenAI": AzureEmbeddings,
    "Bedrock": BedrockEmbeddings,
    "Gemini": GeminiEmbeddings,
}


def provider_for(configuration: Configuration) -> Provider:
    return PROVIDERS[configuration.asked_judge.api](configuration)
