"""Anthropic's Messages through InvokeModel, whose path names the model and says whether the reply streams."""

from judgeguard.api.base import Json
from judgeguard.wire.conversation import Conversation, Part, Turn
from judgeguard.wire.draft import Draft
from judgeguard.wire.formats.anthropic import Messages, MessagesDraft
from judgeguard.wire.formats.bedrock import frames
from judgeguard.wire.formats.bedrock.blocks import quotes
from judgeguard.wire.refusal import Refusal

_TRACE = "amazon-bedrock-trace"
_ADDED = (_TRACE, "amazon-bedrock-guardrailAction", "amazon-bedrock-invocationMetrics")
_SETTINGS = ("amazon-bedrock-guardrailConfig", "user_profile_id")


def taken_apart(document: Json) -> tuple[Json, list[Part]]:
    """A reply or an event as the model wrote it, and the text in what Bedrock has added."""
    return _without(document, _ADDED), list(quotes(document.get(_TRACE), (_TRACE,)))


def _without(document: Json, keys: tuple[str, ...]) -> Json:
    return {key: value for key, value in document.items() if key not in keys}


class Invoke(Messages):
    framing = frames.Chunks
    frames_of = staticmethod(frames.chunks)

    def __init__(self, *, streamed: bool = False) -> None:
        self.streamed = streamed

    def read_request(self, request: Json) -> Conversation:
        # An ARN may stand for any model, and another's calls of tools would not be known for what they are.
        if "anthropic_version" not in request:
            raise ValueError("it has no anthropic_version. Call any model but Anthropic's through Converse")
        return super().read_request(_without(request, _SETTINGS))

    def read_reply(self, reply: Json) -> list[Turn]:
        own, added = taken_apart(reply)
        return [Turn(turn.role, turn.parts + added, turn.at) for turn in super().read_reply(own)]

    def draft(self) -> Draft:
        return InvokeDraft(self.framing)

    def error_frame(self, refusal: Refusal) -> bytes:
        return frames.failure(refusal)


class InvokeDraft(MessagesDraft):
    def event(self, name: str, data: Json) -> None:
        own, added = taken_apart(data)
        super().event(name, own)
        self.add(added)
