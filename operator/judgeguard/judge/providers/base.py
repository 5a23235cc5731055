"""What a judge's API must be able to do."""

from abc import ABC, abstractmethod
from typing import Any

from judgeguard.api.base import Json
from judgeguard.api.configuration import Configuration
from judgeguard.judge import prompt
from judgeguard.judge.check import Subject
from judgeguard.judge.reply import ErrorReply, Reply
from judgeguard.judge.units import Tokens

# An enum, because Anthropic refuses `minimum` and `maximum`.
VERDICT_SCHEMA = {
    "type": "object",
    "properties": {"score": {"type": "integer", "enum": [0, 1, 2, 3, 4, 5, 6]}, "reason": {"type": "string"}},
    "required": ["score", "reason"],
    "additionalProperties": False,
}
_RESERVED = {"model", "messages", "system", "stream", "stream_options"}


class Provider(ABC):
    """One configuration's requests, and their replies. It is made once, so it can hold all that requests share.

    The readers take a reply's JSON, which may have any shape, and never raise. Whether an API gives logprobs is
    in `api.model.LOGPROB_APIS`, where admission can see it.
    """

    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self.judge = configuration.asked_judge
        self.parameters = {name: value for name, value in self.judge.parameters.items() if name not in _RESERVED}
        self.instructions = prompt.instructions(configuration)
        self._examples = prompt.example_turns(configuration)

    def body(self, subject: Subject, part: str) -> Json:
        return self.chat(self.instructions, [*self._examples, prompt.user_turn(self.configuration, subject, part)])

    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def chat(self, instructions: str, turns: list[Json]) -> Json:
        """A request's body. Each turn has a role, user or assistant, and a text as its content."""

    @abstractmethod
    async def headers(self, body: bytes, key: str | None) -> dict[str, str]:
        """For one POST of `body` to `url()`. With an `identity` there is no key, and a `Signer` adds to these."""

    @staticmethod
    @abstractmethod
    def read_reply(body: Any) -> Reply: ...

    @staticmethod
    @abstractmethod
    def read_error(body: Any) -> ErrorReply: ...

    @staticmethod
    @abstractmethod
    def read_tokens(body: Any) -> Tokens | None: ...
