"""The pieces of Gemini's chunks."""

from collections import Counter
from collections.abc import Hashable
from functools import partial

from judgeguard.api.base import Json
from judgeguard.wire import content
from judgeguard.wire.base import WireFormat
from judgeguard.wire.conversation import Part
from judgeguard.wire.formats.gemini import parts
from judgeguard.wire.formats.gemini.chunks import Step, Steps, choice_of, is_finished
from judgeguard.wire.formats.gemini.generate import Generate
from judgeguard.wire.formats.gemini.spelling import each
from judgeguard.wire.pieces.base import Piece, PieceReader, Reading


class GeminiPieces(PieceReader):
    """No chunk says that a text is over. What follows it does, and its held end must go out before that."""

    def __init__(self, wire: WireFormat) -> None:
        super().__init__(wire)
        assert isinstance(wire, Generate)
        self._chunk = wire.framing.chunk
        self._steps = Steps()
        # How many texts of each name have ended. The name and that count are the key of the one that is open.
        self._ended: Counter[Hashable] = Counter()
        self._open: dict[int, set[Hashable]] = {}

    def read(self, name: str, data: Json) -> Reading:
        closed: set[Hashable] = set()
        reading = Reading(closes=closed.__contains__, ends=bool(data.get("error")))
        for candidate, at in each(data, "candidates"):
            choice = choice_of(candidate)
            for step in self._steps.of(candidate, choice, at):
                self._take(step, choice, reading, closed)
            if is_finished(candidate):
                # These keep their keys, so that text which comes after its end is refused.
                closed.update((text, self._ended[text]) for text in self._open.pop(choice, ()))
        reading.wholes += content.unknown(data, parts.REPLY_FIELDS - {"error"})
        return reading

    def _take(self, step: Step, choice: int, reading: Reading, closed: set[Hashable]) -> None:
        opened, thought, prose = self._open.setdefault(choice, set()), (choice, True), (choice, False)

        def add(text: Hashable, piece: Piece) -> None:
            opened.add(text)
            reading.pieces.append(piece._replace(key=(text, self._ended[text])))

        def end(*texts: Hashable) -> None:
            for text in opened.intersection(texts):
                opened.remove(text)
                closed.add((text, self._ended[text]))
                self._ended[text] += 1

        if step.text:
            more = partial(self._more_text, choice, step.is_thought)
            add((choice, step.is_thought), Piece(None, Part("text", step.text), (*step.at, "text"), more))
            if not step.is_thought:
                end(thought)
        if step.call or any(whole.kind == "call" and whole.tool != parts.GROUNDING for whole in step.wholes):
            end(thought, prose)
        for path, value, at, goes_on in step.arguments:
            assert step.call
            if isinstance(value, str):
                more = partial(self._more_argument, choice, path)
                add((step.call, path), Piece(None, Part("call", value, step.call.tool), at, more))
                if not goes_on:
                    end((step.call, path))
            else:
                # A number's field cannot hold a mask.
                reading.wholes.append(Part("call", content.dump(value), step.call.tool, at=at, signed=True))
        if step.ends_call:
            end(*(opened - {thought, prose}))
        reading.wholes += step.wholes

    def _more_text(self, choice: int, is_thought: bool, text: str) -> bytes:
        return self._more(choice, {"text": text} | ({"thought": True} if is_thought else {}))

    def _more_argument(self, choice: int, path: str, text: str) -> bytes:
        argument = {"jsonPath": path, "stringValue": text, "willContinue": True}
        return self._more(choice, {"functionCall": {"partialArgs": [argument], "willContinue": True}})

    def _more(self, choice: int, part: Json) -> bytes:
        return self._chunk({"candidates": [{"content": {"role": "model", "parts": [part]}, "index": choice}]})
