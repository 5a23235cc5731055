"""What an API that gives embeddings must be able to do, and OpenAI's, which most servers speak."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from judgeguard.api.base import Json
from judgeguard.api.model import JudgeIdentity
from judgeguard.judge.providers.azure import deployment_url
from judgeguard.judge.providers.errors import read_error
from judgeguard.judge.reply import dig, token_count


class EmbeddingApi(ABC):
    def __init__(self, model: JudgeIdentity) -> None:
        self.model = model

    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def body(self, texts: Sequence[str]) -> Json: ...

    def batches(self, texts: Sequence[str]) -> list[Sequence[str]]:
        """The texts of each call."""
        return [texts]

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    @abstractmethod
    def read_vectors(self, body: Any) -> list[Any]:
        """In the order of the texts. Another shape may raise AttributeError, LookupError or TypeError."""

    @abstractmethod
    def read_tokens(self, body: Any) -> int:
        """Zero if the reply does not say."""

    read_error = staticmethod(read_error)


class OpenAIEmbeddings(EmbeddingApi):
    def url(self) -> str:
        return f"{self.model.endpoint.rstrip('/')}/embeddings"

    def body(self, texts: Sequence[str]) -> Json:
        # Numbers are what every server gives unasked, and some refuse the field that names a format.
        parameters = {name: value for name, value in self.model.parameters.items() if name != "encoding_format"}
        return parameters | {"model": self.model.model, "input": list(texts)}

    def read_vectors(self, body: Any) -> list[Any]:
        data = dig(body, "data")
        # Some servers leave the index out, or only where it is 0.
        by_index = {entry.get("index", place): entry["embedding"] for place, entry in enumerate(data)}
        return [by_index[index] for index in range(len(data))]

    def read_tokens(self, body: Any) -> int:
        return token_count(body, "usage", "prompt_tokens") or token_count(body, "usage", "total_tokens")


class AzureEmbeddings(OpenAIEmbeddings):
    def url(self) -> str:
        return deployment_url(self.model, "embeddings")

    def headers(self, key: str) -> dict[str, str]:
        return {"api-key": key}
