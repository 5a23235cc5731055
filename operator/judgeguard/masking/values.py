"""Masks the parts of a document that is whole, and gives the edits to make in it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from judgeguard.api.base import Json
from judgeguard.masking.tally import Cover, Tally, Where
from judgeguard.wire.conversation import Conversation, Edit, Part, Pointer
from judgeguard.wire.edits import value_at

# No judge reads these settings, but they carry what is known of a user to the provider.
_ABOUT_THE_USER = ("user", "metadata", "safety_identifier", "prompt_cache_key")
# These spell a reply out once more, token by token.
_TOKENS = ("logprobs", "token_ids", "logprobsResult", "logprobs_result")
# The shortest limit that a provider sets on a label's key or value.
_LABEL_LENGTH = 63
_LLM: list[Where] = [("Llm", "Pre")]
Known = dict[tuple[Cover, str], str]


class _Value(NamedTuple):
    part: Part
    at: Pointer
    given: Any
    text: str


def in_request(tally: Tally, request: Json, conversation: Conversation) -> Iterator[Edit]:
    """Of every turn, since clients send the earlier ones again as they were typed."""
    masks = ValueMasks(tally, request, gap="\n")
    new = set(map(id, conversation.split()[1]))
    for turn in conversation.turns:
        yield from masks.edits(
            turn.parts, _in_users_turn if turn.role == "user" else _in_prompt, is_new=id(turn) in new
        )
    yield from masks.edits(conversation.extra, _in_prompt)
    for parts in (conversation.instructions, *_about_the_user(request)):
        yield from masks.edits(parts, _in_prompt, is_new=False)
    yield from _of_labels(masks, request, conversation.labels, _LLM)


def in_inputs(tally: Tally, request: Json, inputs: list[list[Part]], labels: Sequence[Part]) -> Iterator[Edit]:
    masks = ValueMasks(tally, request, gap="\n")
    places: list[Where] = [("Embedding", "Pre")]
    for parts in inputs:
        if any(part.kind == "unreadable" for part in parts):
            raise tally.unreadable(tally.cover(parts[0], places), "TokenIds")
        yield from masks.edits(parts, lambda _: places)
    for parts in _about_the_user(request):
        yield from masks.edits(parts, lambda _: places, is_new=False)
    yield from _of_labels(masks, request, labels, places)


def in_reply(tally: Tally, reply: Json, choices: Iterable[list[Part]]) -> list[Edit]:
    masks = ValueMasks(tally, reply)
    edits = [edit for parts in choices for edit in masks.edits(parts, of_reply)]
    return [*edits, *without_tokens(reply)] if edits else []


def in_tool_traffic(tally: Tally, message: Json, parts: list[Part]) -> list[Edit]:
    return ValueMasks(tally, message, gap="\n").edits(parts, lambda _: ())


def of_reply(part: Part) -> list[Where]:
    """A stream does not say in time whether it is the agent's final answer, so any reply's words may be."""
    return [("Llm", "Post"), ("Agent", "Post")] if part.tool is None else [("Llm", "Post")]


def _in_prompt(part: Part) -> list[Where]:
    return _LLM


def _in_users_turn(part: Part) -> list[Where]:
    return [*_LLM, ("Agent", "Pre")] if part.tool is None else _LLM


def _about_the_user(request: Json) -> list[list[Part]]:
    return [[Part("text", key, at=(key,))] for key in _ABOUT_THE_USER if request.get(key)]


def _of_labels(masks: "ValueMasks", request: Json, labels: Sequence[Part], places: list[Where]) -> Iterator[Edit]:
    for part in labels:
        for at, masked in masks.edits([part], lambda _: places, is_new=False):
            if isinstance(given := value_at(request, at), dict):
                kept = {text for pair in given.items() for text in pair if isinstance(text, str)}
                masked = {_as_label(key, kept): _as_label(value, kept) for key, value in masked.items()}
            yield at, masked


def _as_label(value: Any, kept: set[str]) -> Any:
    """A provider would refuse the whole request for a mask's brackets or capitals."""
    if not isinstance(value, str) or value in kept:
        return value
    return re.sub(r"[^\w-]+", "_", re.sub(r"[\[\]]", "", value)).lower()[:_LABEL_LENGTH]


def without_tokens(value: Any, at: Pointer = ()) -> Iterator[Edit]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from without_tokens(item, (*at, index))
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _TOKENS and item:
                yield (*at, key), [] if isinstance(item, list) else None
            elif key in ("choices", "candidates", "response", "output", "item", "content", "part"):
                yield from without_tokens(item, (*at, key))


class ValueMasks:
    """`gap` is what a reader puts between a turn's blocks. `known` keeps a stream's repeats from counting again."""

    def __init__(self, tally: Tally, document: Json, *, gap: str = "", known: Known | None = None) -> None:
        self._tally, self._document, self._gap, self._known = tally, document, gap, known

    def edits(self, parts: list[Part], places: Callable[[Part], Sequence[Where]], *, is_new: bool = True) -> list[Edit]:
        """For the parts of one turn. Only what is new is shown in a record."""
        groups: dict[tuple[Cover, int], list[_Value]] = {}
        for part in parts:
            if not (cover := self._tally.cover(part, places(part))):
                continue
            if part.kind == "media":
                self._tally.media(cover, part.text, is_new=is_new)
                continue
            joins = part.is_prose or (self._gap and part.kind == "text")
            for piece in part.pieces or [part]:
                if piece.kind == "unreadable" or (piece.text and piece.at is None):
                    raise self._tally.unreadable(cover)
                if piece.text and piece.at is not None:
                    groups.setdefault((cover, 0 if joins else id(part)), []).append(self._value(piece, piece.at))
        return [edit for (cover, _), values in groups.items() for edit in self._group(cover, values, is_new)]

    def _value(self, part: Part, at: Pointer) -> _Value:
        given = value_at(self._document, at)
        given = {key: given[key] for key in part.keys} if part.keys else given
        return _Value(part, at, given, given if isinstance(given, str) else json.dumps(given, ensure_ascii=False))

    def _group(self, cover: Cover, values: list[_Value], is_new: bool) -> Iterator[Edit]:
        texts, known = [value.text for value in values], self._known
        if known is not None and all((cover, text) in known for text in texts):
            masked = [known[cover, text] for text in texts]
        else:
            masked = masked_blocks(self._tally, cover, texts, self._gap)
            if is_new:
                self._tally.show(cover, self._gap.join(masked))
            if known is not None:
                known.update(((cover, text), after) for text, after in zip(texts, masked, strict=True))
        for value, text in zip(values, masked, strict=True):
            if text != value.text:
                yield from self._edit(cover, value, text)

    def _edit(self, cover: Cover, value: _Value, text: str) -> list[Edit]:
        # The sound beside a transcript says the same.
        if value.part.signed or value.at[-1:] == ("transcript",):
            raise self._tally.uneditable(cover)
        try:
            new = json.loads(text, object_pairs_hook=_distinct) if isinstance(value.given, dict | list) else text
        except ValueError:
            raise self._tally.uneditable(cover) from None
        if not value.part.keys:
            return [(value.at, new)]
        if not isinstance(new, dict) or new.keys() != value.given.keys():
            raise self._tally.uneditable(cover)
        return [((*value.at, key), item) for key, item in new.items() if item != value.given[key]]


def masked_blocks(tally: Tally, cover: Cover, texts: list[str], gap: str = "") -> list[str]:
    masker, ends = tally.masker(cover, in_blocks=len(texts) > 1), list(accumulate(map(len, texts)))
    masked: list[list[str]] = [[]]

    def take() -> None:
        """As it comes, since what a masker holds of many matches is many times their size."""
        masked[-1].append(masker.take(ends[len(masked) - 1]))
        while len(masked) < len(ends) and masker.settled >= ends[len(masked) - 1]:
            masked.append([masker.take(ends[len(masked)])])

    for index, text in enumerate(texts):
        if index:
            masker.end_block(gap)
        tally.add(cover, masker, text, last=index == len(texts) - 1, each=take)
    tally.count(cover, masker)
    return ["".join(pieces) for pieces in masked]


def _distinct(pairs: list[tuple[str, Any]]) -> Json:
    """Two keys may have been masked alike, and neither value must be lost."""
    fields: Json = {}
    for key, value in pairs:
        fields[f"{key} {len(fields) + 1}" if key in fields else key] = value
    return fields
