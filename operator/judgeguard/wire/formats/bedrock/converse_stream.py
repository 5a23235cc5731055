"""The events of ConverseStream. AWS's SDKs leave it to the agent to put them together."""

from collections import defaultdict
from collections.abc import Hashable, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from judgeguard.api.base import Json
from judgeguard.wire import content
from judgeguard.wire.content import fields, names, objects, string
from judgeguard.wire.conversation import Part, Pointer
from judgeguard.wire.draft import Draft, Slot, StreamProgress, index_of
from judgeguard.wire.formats.bedrock import frames
from judgeguard.wire.formats.bedrock.blocks import Blocks, quotes

INDEX = "contentBlockIndex"
START, DELTA, STOP = "contentBlockStart", "contentBlockDelta", "contentBlockStop"
ENDS = ("messageStop", frames.FAILURE[0])
# `p` pads an event, to hide its length.
_EVENT_FIELDS = names("p type role") | {INDEX}
_REPLY_FIELDS = names("stopReason usage metrics performanceConfig serviceTier trace")


def beside_message(reply: Json, known: Set[str]) -> list[Part]:
    """What a reply or an event says outside its blocks."""
    return [*quotes(reply.get("trace"), ("trace",)), *content.unknown(reply, _REPLY_FIELDS | known)]


class Growth(NamedTuple):
    # The member of a delta that it came in.
    kind: str
    part: Part
    at: Pointer


@dataclass(slots=True)
class Event:
    index: int | None
    growths: list[Growth] = field(default_factory=list)
    wholes: list[Part] = field(default_factory=list)
    # It holds the signature of its block's reasoning.
    signs: bool = False


class EventReader:
    """Reads the events of one stream, in order. Raises ValueError."""

    def __init__(self) -> None:
        self._blocks = Blocks()
        # The call or result that each index has begun, without text.
        self._started: dict[int | None, Part] = {}

    def read(self, name: str, data: Json) -> Event:
        event, member = Event(index_of(data.get(INDEX))), {START: "start", DELTA: "delta"}.get(name)
        if member:
            (self._start if name == START else self._delta)(event, fields(data.get(member)))
        event.wholes += beside_message(data, _EVENT_FIELDS | {member} if member else _EVENT_FIELDS)
        return event

    def _start(self, event: Event, start: Json) -> None:
        if event.index in self._started:
            raise ValueError("two blocks have one index")
        if use := fields(start.get("toolUse")):
            call = self._blocks.call(use, ("start", "toolUse"))
            self._started[event.index] = Part("call", "", call.tool, call.hosted)
            event.wholes += [call] if call.text else []
        elif result := fields(start.get("toolResult")):
            tool = self._blocks.calls.answered(string(result.get("toolUseId")))
            self._started[event.index] = Part("result", "", tool)
            event.wholes += content.result(tool, self._blocks.read(result, ("start", "toolResult")), ("start",))
        event.wholes += self._blocks.read(start | {"toolUse" if use else "toolResult": None}, ("start",))

    def begun(self, index: int | None, kind: str = "call") -> Part | None:
        part = self._started.get(index)
        return replace(part) if part and part.kind == kind else None

    def _delta(self, event: Event, delta: Json) -> None:
        rest = dict(delta)
        if isinstance(delta.get("text"), str):
            event.growths.append(Growth("text", Part("text", rest.pop("text"), is_prose=True), ("delta", "text")))
        if use := fields(rest.pop("toolUse", None)):
            call, at = self.begun(event.index) or Part("call", "", ""), ("delta", "toolUse")
            if isinstance(text := use.get("input"), str):
                event.growths.append(Growth("toolUse", replace(call, text=text), (*at, "input")))
            others = content.unknown(use, {"input"} if isinstance(text, str) else set(), at)
            event.wholes += [replace(call, text=part.text, at=part.at, keys=part.keys) for part in others]
        if isinstance(text := (reasoning := fields(delta.get("reasoningContent"))).get("text"), str):
            event.growths.append(Growth("reasoningContent", Part("text", text), ("delta", "reasoningContent", "text")))
            rest["reasoningContent"] = reasoning | {"text": None}
        event.signs = bool(reasoning.get("signature"))
        for number, item in enumerate(objects(rest.pop("toolResult", None), "toolResult")):
            self._result(event, item, ("delta", "toolResult", number))
        event.wholes += self._blocks.read(rest, ("delta",))

    def _result(self, event: Event, item: Json, at: Pointer) -> None:
        result = self.begun(event.index, "result") or Part("result", "", "")
        if isinstance(text := item.get("text"), str):
            event.growths.append(Growth("toolResult", replace(result, text=text), (*at, "text")))
            item = item | {"text": None}
        event.wholes += content.result(result.tool or "", self._blocks.read(item, at), at)


class ConverseDraft(Draft):
    """Some agents join deltas by their index, and others as they come. Where that differs, both are judged."""

    def __init__(self) -> None:
        super().__init__(frames.Events)
        self._reader = EventReader()
        # For each kind, the texts that an agent of the second sort takes for one.
        self._runs: defaultdict[str, list[Slot]] = defaultdict(list)
        self._calls = 0

    def event(self, name: str, data: Json) -> None:
        event = self._reader.read(name, data)
        if name == START and (call := self._reader.begun(event.index)):
            self._calls += 1
            self._runs["toolUse"] = [self.append((event.index, "toolUse"), call)]
        for kind, part, _ in event.growths:
            if part.text:
                self._grow((event.index, kind), kind, part)
        self.add(event.wholes)
        if name in (START, DELTA):
            number = event.index or 0
            self.progress = StreamProgress(blocks=max(self.progress.blocks, number + 1), closers=({INDEX: number},))
        elif name == STOP:
            self.progress = self.progress._replace(closers=())
        elif name in ENDS:
            self.ended = True

    def _grow(self, key: Hashable, kind: str, part: Part) -> None:
        run, slot, is_call = self._runs[kind], self.slots.get(key), part.kind == "call"
        as_it_came = ("as it came", kind, self._calls * is_call)
        if as_it_came not in self.slots and run and slot is not run[-1] and (slot or is_call):
            self.append(as_it_came, replace(run[-1].part, text="".join(each.text() for each in run), is_prose=False))
        if as_it_came in self.slots:
            self.append(as_it_came, part)
        grown = self.append(key, part)
        if slot is None and not (is_call and run):
            run.append(grown)
