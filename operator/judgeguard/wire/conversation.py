"""The neutral model of what is said, so that the guard is written once for every API."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise, takewhile
from typing import Any, Literal

Role = Literal["system", "user", "assistant", "tool"]
PartKind = Literal["text", "call", "result", "media", "unreadable"]
# The keys and indexes that lead to a value in a request or a reply.
Pointer = tuple[str | int, ...]
# A place in a request, and its new value.
Edit = tuple[Pointer, Any]
PLACEHOLDER = "[Removed by a guardrail.]"
_IN_WORD = re.compile(r"[A-Za-z0-9]{2}")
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
    # The value that the text is, or is the JSON of. For media, and for a part with pieces, what holds it.
    # None if no one document holds the text, as in a streamed reply.
    at: Pointer | None = field(default=None, compare=False)
    # If there are any, the text is the JSON of only these fields of that value.
    keys: Sequence[str] = field(default=(), compare=False)
    # If there are any, the text was joined from these, each of which has its own place.
    pieces: Sequence["Part"] = field(default=(), compare=False)
    # The provider has signed or encrypted its block, and refuses one that was edited.
    signed: bool = field(default=False, compare=False)
    # Other names by which a client may know a streamed call, whose name came in pieces.
    aliases: Sequence[str] = field(default=(), compare=False)
    # It is a block of a message's own text. SDKs give their users those of a reply with nothing between them.
    is_prose: bool = field(default=False, compare=False)


@dataclass(slots=True)
class Turn:
    role: Role
    parts: list[Part]
    # The message, item or choice that it is.
    at: Pointer | None = None


@dataclass(slots=True)
class Segment:
    """What is blocked and replaced as one: a message, a tool's result, or a block that may be a turn of its own."""

    turn: Turn
    # The turn's index in the conversation, and where in its parts these end.
    index: int
    end: int
    parts: list[Part]
    at: Pointer | None

    @property
    def is_result(self) -> bool:
        return self.turn.role != "assistant" and self.parts[0].tool is not None


EarlierAndNew = tuple[list[Turn], list[Turn]]


@dataclass(slots=True)
class Conversation:
    turns: list[Turn] = field(default_factory=list)
    # Text that the request carries outside its turns, such as a predicted output. It is always new.
    extra: list[Part] = field(default_factory=list)
    # The provider holds earlier turns or a stored prompt, which the sidecar cannot see.
    provider_history: bool = False
    # Clients of this API merge turns of one role into one message, each as a block.
    merges_turns: bool = False
    # The system prompt, where the API has a field for it.
    instructions: list[Part] = field(default_factory=list)
    # Objects of tags for the provider's logs and bills. They are masked, and no judge reads them.
    labels: Sequence[Part] = ()

    def opening(self) -> list[Turn]:
        """The system prompt, where it is written as messages."""
        return list(takewhile(lambda turn: turn.role == "system", self.turns))

    def segments(self, index: int) -> list[Segment]:
        """Those of one turn. What the provider has signed or run is in none, as it cannot be edited."""
        turn = self.turns[index]
        if turn.role == "assistant":
            parts = ((end, part) for end, part in enumerate(turn.parts, 1) if _is_editable(part, turn))
            return [Segment(turn, index, end, [part], part.at) for end, part in parts]
        if not self.merges_turns:
            editable = any(part.kind != "media" or part.at != turn.at for part in turn.parts)
            return [Segment(turn, index, len(turn.parts), turn.parts, turn.at)] if editable else []
        segments, end, depth = [], 0, len(turn.at or ()) + 2
        for at, block in groupby(turn.parts, lambda part: part.at and part.at[:depth]):
            end += len(together := list(block))
            segments.append(Segment(turn, index, end, together, at))
        return segments

    def whole(self, index: int) -> Segment | None:
        """A message of several segments as one, since a client may also write it as one string."""
        turn = self.turns[index]
        if self.merges_turns and turn.role == "user" and len(turn.parts) > 1:
            plain = all(part.kind == "text" for part in turn.parts)
            return Segment(turn, index, len(turn.parts), turn.parts, turn.at) if plain else None
        return None

    def without(self, segments: list[Segment]) -> "Conversation":
        gone = {id(part) for segment in segments for part in segment.parts}
        turns: list[Turn | None] = list(self.turns)
        for index in {segment.index for segment in segments}:
            turn = self.turns[index]
            parts = [part for part in turn.parts if id(part) not in gone]
            # A reply stays, as it marks where the new turns begin.
            turns[index] = replace(turn, parts=parts) if parts or turn.role == "assistant" else None
        return replace(self, turns=[turn for turn in turns if turn])

    def split(self) -> EarlierAndNew:
        """The earlier turns and the new ones, without the system prompt."""
        turns = self.turns
        start, cut = len(self.opening()), len(turns)
        # A trailing assistant turn is a prefill, which the caller wrote.
        while cut > start and turns[cut - 1].role in ("assistant", "system"):
            cut -= 1
        while cut > start and turns[cut - 1].role != "assistant":
            cut -= 1
        return turns[start:cut], turns[cut:] + ([Turn("system", self.extra)] if self.extra else [])


def _is_editable(part: Part, reply: Turn) -> bool:
    is_own = part.kind == "text" or (part.kind == "call" and not part.hosted)
    return is_own and not part.signed and part.at is not None and (part.at != reply.at or bool(part.keys))


def without_placeholders(turns: list[Turn]) -> list[Turn]:
    """An empty message, as a streaming client leaves after a refusal, is no reply to what came before it."""
    return [turn for turn in turns if turn.parts or turn.role != "assistant"]


def as_shown(parts: list[Part]) -> list[Part]:
    """A reply's parts, with its blocks of prose as one text."""
    blocks = [part for part in parts if part.is_prose and part.text]
    if len(blocks) < 2:
        return parts
    whole = Part("text", "".join(block.text for block in blocks), at=blocks[0].at, pieces=blocks)
    # Where joining makes one word of two, a client that shows the blocks apart shows other words.
    if any(_IN_WORD.fullmatch(one.text[-1] + other.text[0]) for one, other in pairwise(blocks)):
        return [*parts, whole]
    return [whole if part is blocks[0] else part for part in parts if part is blocks[0] or not part.is_prose]


def unreadable() -> list[Turn]:
    """Stands for a reply that could not be parsed."""
    return [Turn("assistant", [Part("unreadable", "")])]


def unescape(text: str) -> str:
    """Tools exchange JSON inside a string, where `\\u0041` is an A to the reader and noise to the judge."""
    return _ESCAPES.sub(_decode, text) if "\\u" in text else text


def _decode(match: re.Match[str]) -> str:
    escapes = match[0]
    return escapes if escapes == "\\\\" else bytes.fromhex(escapes.replace("\\u", "")).decode("utf-16-be", "replace")
