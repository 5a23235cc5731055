"""Finds the turns of a request that were blocked before, so that the conversation can go on without them."""

import hashlib
import secrets
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from judgeguard.guard.plan import Plan, ServedPolicy
from judgeguard.wire.conversation import Conversation, Part, Pointer, Segment, Turn

REMEMBERED = 16_384
PLACES_A_TEXT = 16
# In characters. A shorter text, such as "yes", may be blocked in one conversation and harmless in another.
DISTINCTIVE = 100
_KEY = secrets.token_bytes(32)
_FIRST = hash(("after", ""))


@dataclass(slots=True)
class Replacement:
    segment: Segment
    policy: ServedPolicy
    # The record of the block, if this sidecar made it.
    decision: str | None = None


class Culprit(NamedTuple):
    segment: Segment
    # One that it was blocked with, unless it is known to break the rule by itself. It may be what an agent puts before
    # every question, which other conversations must keep.
    companion: Segment | None = None


@dataclass(slots=True)
class _Block:
    opening: int
    policies: tuple[str, ...] = ()
    decision: str = ""
    # What followed it when it was last blocked. A request that ends the same way is a retry.
    ending: int = 0
    # The replies that it has stood next to.
    places: tuple[int, ...] = ()
    passed_elsewhere: bool = False
    # If it was only ever blocked together with other texts, one of those for each time.
    companions: tuple[int, ...] = ()


@dataclass
class Transcript:
    """A request's turns, with what tells each segment from others."""

    conversation: Conversation
    media_source: Callable[[Pointer], str]
    # False where it is counted or compacted. An assistant's turn at its end is then a reply, and no prefill.
    awaits_reply: bool = True
    _digests: dict[tuple[int, int], bytes] = field(default_factory=dict)

    @cached_property
    def last(self) -> int:
        """The last message of a user or tool. A prefill or a prompt's variables after it are no newer turn."""
        turns = self.conversation.turns
        said = (i for i in reversed(range(len(turns))) if turns[i].role in ("user", "tool") and _is_listed(turns[i]))
        return next(said, 0)

    @cached_property
    def newest(self) -> int:
        """Where the newest turn begins. Results that come together are one turn."""
        turns, index = self.conversation.turns, self.last
        if not self.awaits_reply and turns and turns[-1].role == "assistant":
            return len(turns)
        while index and _ends_in_result(turns[index]) and turns[index - 1].role != "assistant":
            if not _ends_in_result(turns[index - 1]):
                break
            index -= 1
        return index

    def is_earlier(self, segment: Segment) -> bool:
        if segment.index < self.newest:
            return True
        turn = segment.turn
        if segment.index != self.last or not self.conversation.merges_turns or _ends_in_result(turn):
            return False
        return segment.end < self._last_block

    @cached_property
    def _last_block(self) -> int:
        parts = self.conversation.turns[self.last].parts
        return max((index + 1 for index, part in enumerate(parts) if not part.keys), default=0)

    def digest(self, segment: Segment) -> bytes:
        """It leaves out white space, which clients change when they join parts or write JSON again."""
        key = id(segment.parts[0]), len(segment.parts)
        if key not in self._digests:
            # A user who types an instruction of the agent's, and is blocked, must not have that one removed.
            state = hashlib.blake2b(key=_KEY, digest_size=16, person=b"system" * (segment.turn.role == "system"))
            for part in segment.parts:
                text = self.media_source(part.at) if part.kind == "media" and part.at else part.text
                state.update(text.encode(errors="surrogatepass").translate(None, b" \t\r\n"))
            self._digests[key] = state.digest()
        return self._digests[key]

    @cached_property
    def segments(self) -> list[Segment]:
        return [each for index in range(len(self.conversation.turns)) for each in self.conversation.segments(index)]

    @cached_property
    def texts(self) -> set[int]:
        return {hash(self.digest(segment)) for segment in self.segments}

    def ending(self, segment: Segment) -> int:
        after = self._offsets[-1] - self._offsets[segment.index] - segment.end
        final = (part.text for part in self.conversation.turns[self.last].parts[-1:])
        return hash((after, self.answer(segment), *final))

    @cached_property
    def _offsets(self) -> list[int]:
        return [0, *accumulate(len(turn.parts) for turn in self.conversation.turns)]

    @cached_property
    def _replies(self) -> tuple[list[Turn | None], list[Turn | None]]:
        def nearest(turns: list[Turn]) -> list[Turn | None]:
            replies: list[Turn | None] = [None]
            for turn in turns[:-1]:
                replies.append(turn if turn.role == "assistant" else replies[-1])
            return replies

        turns = self.conversation.turns
        return nearest(turns), nearest(turns[::-1])[::-1]

    def place(self, segment: Segment) -> int:
        return hash(("after", _gist(self._replies[0][segment.index])))

    def answer(self, segment: Segment) -> int | None:
        reply = self._replies[1][segment.index]
        return hash(("before", _gist(reply))) if reply else None

    def new_segments(self) -> list[Segment]:
        new = set(map(id, self.conversation.split()[1]))
        indexes = (index for index, turn in enumerate(self.conversation.turns) if id(turn) in new)
        return [segment for index in indexes for segment in self.conversation.segments(index)]


class BlockedTurns:
    """It holds only keyed hashes, and outlives a configuration."""

    def __init__(self) -> None:
        self._blocks: OrderedDict[bytes, _Block] = OrderedDict()
        # Spares hashing whole texts that do not even begin like a blocked one.
        self._openings: Counter[int] = Counter()
        # Turns that a refusal followed, of which they were not the cause.
        self._cleared: OrderedDict[tuple[bytes, int], None] = OrderedDict()

    def find(self, transcript: Transcript, plan: Plan) -> list[Replacement]:
        if len(transcript.conversation.turns) < 2 and not self._blocks:
            return []
        found = {id(each.segment.parts[0]): each for each in self._before_refusals(transcript, plan)}
        if self._blocks:
            found |= {id(each.segment.parts[0]): each for each in self._remembered(transcript, plan)}
        return list(found.values())

    def _before_refusals(self, transcript: Transcript, plan: Plan) -> Iterator[Replacement]:
        conversation, start = transcript.conversation, 0
        for index, turn in enumerate(conversation.turns):
            if turn.role != "assistant":
                continue
            if (names := plan.refusals.authors(turn)) and index < transcript.newest:
                for segment in (each for before in range(start, index) for each in conversation.segments(before)):
                    policy = next((plan.blocking[name] for name in names if _reads(plan.blocking[name], segment)), None)
                    if policy and not self._is_cleared(transcript, segment):
                        yield Replacement(segment, policy)
            start = index + 1

    def _is_cleared(self, transcript: Transcript, segment: Segment) -> bool:
        key = transcript.digest(segment), transcript.place(segment)
        if cleared := key in self._cleared:
            self._cleared.move_to_end(key)
        return cleared

    def _remembered(self, transcript: Transcript, plan: Plan) -> Iterator[Replacement]:
        conversation = transcript.conversation
        start = len(conversation.opening())
        for index, turn in enumerate(conversation.turns[start:], start):
            if len(turn.parts) == 1 and _opening(turn.parts) not in self._openings:
                continue
            found = [each for part in conversation.segments(index) if (each := self._match(transcript, part, plan))]
            if not found and (whole := conversation.whole(index)) and (each := self._match(transcript, whole, plan)):
                found = [each]
            yield from found

    def _match(self, transcript: Transcript, segment: Segment, plan: Plan) -> Replacement | None:
        if _opening(segment.parts) not in self._openings or not transcript.is_earlier(segment):
            return None
        block = self._blocks.get(digest := transcript.digest(segment))
        if block is None or block.ending == transcript.ending(segment):
            return None
        # A policy that is gone, or that now only logs, no longer changes traffic.
        policy = next((plan.blocking[name] for name in block.policies if name in plan.blocking), None)
        if policy is None or (block.companions and transcript.texts.isdisjoint(block.companions)):
            return None
        if (answer := transcript.answer(segment)) is not None:
            place, size = transcript.place(segment), sum(len(part.text) for part in segment.parts)
            # Where no reply comes before it, the client may have dropped the one by which it is known.
            distinctive = not block.passed_elsewhere and (size >= DISTINCTIVE or place == _FIRST)
            if not (distinctive or place in block.places or answer in block.places):
                return None
            # It is still known once the client has dropped the turns before it.
            block.places = _with(block.places, answer)
        self._blocks.move_to_end(digest)
        return Replacement(segment, policy, block.decision)

    def remember(self, transcript: Transcript, cause: Culprit, policy: ServedPolicy, decision: str) -> None:
        segment = cause.segment
        digest, place = transcript.digest(segment), transcript.place(segment)
        known = self._blocks.get(digest)
        if (block := known) is None:
            block = self._blocks[digest] = _Block(_opening(segment.parts))
            self._openings[block.opening] += 1
        if cause.companion is None:
            block.companions = ()
        elif known is None or block.companions:
            block.companions = _with(block.companions, hash(transcript.digest(cause.companion)))
        block.policies = tuple({policy.name, *block.policies})
        block.decision, block.ending, block.places = decision, transcript.ending(segment), _with(block.places, place)
        self._blocks.move_to_end(digest)
        self._cleared.pop((digest, place), None)
        if len(self._blocks) > REMEMBERED:
            self._forget(next(iter(self._blocks)))

    def clear(self, transcript: Transcript, segments: list[Segment]) -> None:
        for segment in segments:
            self._cleared[transcript.digest(segment), transcript.place(segment)] = None
            if len(self._cleared) > REMEMBERED:
                self._cleared.popitem(last=False)

    def sent_again(self, transcript: Transcript, new: list[Turn]) -> list[tuple[bytes, int]]:
        """The blocked texts that are about to be judged anew, to give to `let_through` if they pass."""
        if not self._blocks or all(len(t.parts) == 1 and _opening(t.parts) not in self._openings for t in new):
            return []
        kept = {id(part) for turn in new for part in turn.parts}
        segments = (segment for segment in transcript.new_segments() if id(segment.parts[0]) in kept)
        known = (segment for segment in segments if _opening(segment.parts) in self._openings)
        return [(transcript.digest(segment), transcript.place(segment)) for segment in known]

    def let_through(self, texts: list[tuple[bytes, int]]) -> None:
        for digest, place in texts:
            if block := self._blocks.get(digest):
                block.passed_elsewhere = True
                if place in block.places:
                    self._forget(digest)

    def _forget(self, digest: bytes) -> None:
        opening = self._blocks.pop(digest).opening
        self._openings[opening] -= 1
        if not self._openings[opening]:
            del self._openings[opening]


def _reads(policy: ServedPolicy, segment: Segment) -> bool:
    """Whether it judges such a segment of a request. No refusal removes the agent's own instructions."""
    if segment.turn.role == "system":
        return False
    if ("Llm", "Pre") in policy.places:
        return True
    if segment.is_result:
        return policy.settings.covers("Tool", "Post", segment.parts[0].tool)
    return ("Agent", "Pre") in policy.places


def _is_listed(turn: Turn) -> bool:
    return bool(turn.at and isinstance(turn.at[-1], int))


def _ends_in_result(turn: Turn) -> bool:
    return turn.role == "tool" or not turn.parts or turn.parts[-1].tool is not None


def _opening(parts: list[Part]) -> int:
    text = parts[0].text[:64] if len(parts) == 1 else "".join(part.text[:64] for part in parts[:8])
    return hash("".join(text.split(None, 8))[:8])


def _gist(reply: Turn | None) -> str:
    """What stays of a reply when a client drops its reasoning, or writes its arguments again."""
    kept = [part for part in reply.parts if not part.signed and not part.keys] if reply else []
    return (kept[0].tool or kept[0].text[:1000].strip()) if kept else ""


def _with(places: tuple[int, ...], place: int) -> tuple[int, ...]:
    return places if place in places else (*places[1 - PLACES_A_TEXT :], place)
