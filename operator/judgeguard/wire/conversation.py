"""The neutral model of what is said, so that the guard is written once for every API."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Role = Literal["system", "user", "assistant", "tool"]
PartKind = Literal["text", "call", "result", "media", "unreadable"]
# The keys and indexes that lead to a value in a request or a reply.
Pointer = tuple[str | int, ...]
_ESCAPES = re.compile(r"\\\\|(?:\\u[0-9a-fA-F]{4})+")


@dataclass(slots=True)
class Part:
    kind: PartKind
    # A call's arguments, a result's text, or the sort of media: image, audio, video or file.
    text: str
    # The tool behind a call, a result, or media in a result. Empty if there is a tool but its name is not known.
    tool: str | None = None
    # The provider runs this call itself, so a reply that holds it can still be the final answer.
    hosted: bool = False
    # The value that the text is, or is the JSON of. For media, and for a part with pieces, the block that holds it.
    # None if no one document holds the text, as in a streamed reply.
    at: Pointer | None = field(default=None, compare=False)
    # If there are any, the text is the JSON of only these fields of that value.
    keys: Sequence[str] = field(default=(), compare=False)
    # If there are any, the text was joined from these, each of which has its own place.
    pieces: Sequence["Part"] = field(default=(), compare=False)
    # The provider has signed or encrypted its block, and refuses one that was edited.
    signed: bool = field(default=False, compare=False)


@dataclass(slots=True)
class Turn:
    role: Role
    parts: list[Part]
    # The message, item or choice that it is.
    at: Pointer | None = None


EarlierAndNew = tuple[list[Turn], list[Turn]]


@dataclass(slots=True)
class Conversation:
    turns: list[Turn] = field(default_factory=list)
    # Text that the request carries outside its turns, such as a predicted output. It is always new.
    extra: list[Part] = field(default_factory=list)
    # The provider holds earlier turns or a stored prompt, which the sidecar cannot see.
    provider_history: bool = False

    def split(self) -> EarlierAndNew:
        """The earlier turns and the new ones, without the system prompt."""
        turns = self.turns
        start = next((index for index, turn in enumerate(turns) if turn.role != "system"), len(turns))
        cut = len(turns)
        # A trailing assistant turn is a prefill, which the caller wrote.
        while cut > start and turns[cut - 1].role in ("assistant", "system"):
            cut -= 1
        while cut > start and turns[cut - 1].role != "assistant":
            cut -= 1
        return turns[start:cut], turns[cut:] + ([Turn("system", self.extra)] if self.extra else [])


def without_placeholders(turns: list[Turn]) -> list[Turn]:
    """An empty message, as a streaming client leaves after a refusal, is no reply to what came before it."""
    return [turn for turn in turns if turn.parts or turn.role != "assistant"]


def unreadable() -> list[Turn]:
    """Stands for a reply that could not be parsed."""
    return [Turn("assistant", [Part("unreadable", "")])]


def unescape(text: str) -> str:
    """Tools exchange JSON inside a string, where `\\u0041` is an A to the reader and noise to the judge."""
    return _ESCAPES.sub(_decode, text) if "\\u" in text else text


def _decode(match: re.Match[str]) -> str:
    escapes = match[0]
    return escapes if escapes == "\\\\" else bytes.fromhex(escapes.replace("\\u", "")).decode("utf-16-be", "replace")
