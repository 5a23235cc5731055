"""A streamed reply of Gemini's. Each chunk has the shape of a whole one, and continues the candidates that it names."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from judgeguard.api.base import Json
from judgeguard.wire import content
from judgeguard.wire.content import fields, string
from judgeguard.wire.conversation import Part, Pointer
from judgeguard.wire.draft import Draft, index_of
from judgeguard.wire.formats.gemini import parts
from judgeguard.wire.formats.gemini.spelling import both, each, keys_of, value_of
from judgeguard.wire.framing import Framing

_PARTIAL_ARGS = both("partialArgs")
_NO_VALUE = both("jsonPath willContinue")


class OpenCall(NamedTuple):
    """A call whose arguments come in pieces, as Vertex AI sends them under `streamFunctionCallArguments`."""

    number: int
    tool: str


class Argument(NamedTuple):
    path: str
    value: Any
    at: Pointer
    goes_on: bool


class Step(NamedTuple):
    """What one part of a chunk adds to its candidate."""

    at: Pointer
    text: str
    is_thought: bool
    call: OpenCall | None
    arguments: list[Argument]
    wholes: list[Part]
    ends_call: bool = False


def choice_of(candidate: Json) -> int:
    # Protobuf leaves a zero out.
    return index_of(candidate.get("index")) or 0


def is_finished(candidate: Any) -> bool:
    return value_of(candidate, "finishReason") not in (None, "", 0, "FINISH_REASON_UNSPECIFIED")


class Steps:
    def __init__(self) -> None:
        self._open: dict[int, OpenCall] = {}
        self._calls = 0

    def of(self, candidate: Json, choice: int, at: Pointer) -> Iterator[Step]:
        message, inside = fields(candidate.get("content")), (*at, "content")
        for part, place in each(message, "parts", inside):
            yield self._step(part, choice, place)
        if beside := parts.beside_parts(message, inside) + parts.beside_content(candidate, at):
            yield Step(at, "", False, None, [], beside)

    def _step(self, part: Json, choice: int, at: Pointer) -> Step:
        text, call, arguments = string(part.get("text")), None, []
        rest = part | {"text": None} if text else dict(part)
        for key in keys_of(part, "functionCall")[:1]:
            given = fields(part[key])
            if call := self._continued(given, choice):
                arguments = [found for placed in each(given, "partialArgs", (*at, key)) for found in _values(*placed)]
                whole = {name: value for name, value in given.items() if name not in _PARTIAL_ARGS}
                rest[key] = whole | {"name": call.tool}
        wholes = parts.of_part(rest, at)
        if call:
            wholes = [whole for whole in wholes if whole.text or whole.tool != call.tool]
        return Step(at, text, parts.is_thought(part), call, arguments, wholes, bool(call) and choice not in self._open)

    def _continued(self, given: Json, choice: int) -> OpenCall | None:
        tool, goes_on, call = string(given.get("name")), value_of(given, "willContinue"), self._open.pop(choice, None)
        if call is None or tool not in ("", call.tool):
            if not goes_on and _PARTIAL_ARGS.isdisjoint(given):
                return None
            self._calls += 1
            call = OpenCall(self._calls, tool)
        if goes_on:
            self._open[choice] = call
        return call


def _values(argument: Json, at: Pointer) -> Iterator[Argument]:
    path, goes_on = string(value_of(argument, "jsonPath")), bool(value_of(argument, "willContinue"))
    for key, value in argument.items():
        if key not in _NO_VALUE and value is not None:
            yield Argument(path, value, (*at, key), goes_on)


class GenerateDraft(Draft):
    def __init__(self, framing: type[Framing]) -> None:
        super().__init__(framing)
        self._steps = Steps()
        self._unfinished: set[int] = set()
        # For the slot of each call that comes in pieces, those of each of its arguments.
        self._arguments: dict[Hashable, dict[str, list[Any]]] = {}

    def departs(self, name: str, data: Json) -> bool:
        return any(choice_of(candidate) != place for place, (candidate, _) in enumerate(each(data, "candidates")))

    def accumulate(self, name: str, data: Json) -> None:
        """The SDK's `text` and its chats take a chunk's first candidate, whatever index that has."""
        by_place = [candidate | {"index": place} for place, (candidate, _) in enumerate(each(data, "candidates"))]
        self.event(name, data | {"candidates": by_place})

    def event(self, name: str, data: Json) -> None:
        for candidate, at in each(data, "candidates"):
            choice = choice_of(candidate)
            for step in self._steps.of(candidate, choice, at):
                self._take(step, choice)
            if is_finished(candidate):
                self._unfinished.discard(choice)
                self.ended = not self._unfinished
            elif candidate.get("content") and not self.ended:
                self._unfinished.add(choice)
        self.add(content.unknown(data, parts.REPLY_FIELDS))
        if data.get("error") or value_of(value_of(data, "promptFeedback"), "blockReason"):
            self.ended = True

    def _take(self, step: Step, choice: int) -> None:
        if step.text:
            self.append((choice, step.is_thought), Part("text", step.text, is_prose=not step.is_thought), choice)
        if step.call:
            self.append(step.call, Part("call", "", step.call.tool), choice)
        for path, value, _, _ in step.arguments:
            self._arguments.setdefault(step.call, {}).setdefault(path.removeprefix("$."), []).append(value)
            self.keeps(path + content.dump(value))
        self.add(step.wholes, choice)

    def parts(self) -> Iterator[tuple[int, Part]]:
        for key, (choice, part) in zip(self.slots, super().parts(), strict=True):
            arguments = {path: _joined(pieces) for path, pieces in self._arguments.get(key, {}).items()}
            yield choice, replace(part, text=content.dump(arguments)) if arguments else part


def _joined(pieces: list[Any]) -> Any:
    return pieces[0] if len(pieces) == 1 else "".join(map(content.dump, pieces))
