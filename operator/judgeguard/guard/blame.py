"""Works out which turns of a blocked request were the cause, as several may have been judged as one text."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from judgeguard.guard.blocked_turns import BlockedTurns, Culprit, Transcript
from judgeguard.guard.checks import Check, render
from judgeguard.guard.decision import Decision
from judgeguard.wire.conversation import Segment

# Suspects are judged in this many groups, and a group that is blocked is divided again.
GROUPS = 8
# For one request. Past it, a whole group takes the blame.
NARROWING_CHECKS = 48
Ask = Callable[[list[Check]], Awaitable[list[Decision]]]


class Blame:
    def __init__(self, transcript: Transcript, ask: Ask) -> None:
        self._transcript = transcript
        self._ask = ask
        self._checks_left = NARROWING_CHECKS

    async def assign(self, decisions: list[Decision], memory: BlockedTurns) -> bool:
        """Has the memory note the causes. Returns whether one of them came before the newest turn."""
        transcript, conversation = self._transcript, self._transcript.conversation
        by_place = {part.at: segment for segment in transcript.segments for part in segment.parts}
        causes: dict[int, Segment] = {}
        for decision in (decision for decision in decisions if decision.is_block):
            suspects = {id(by_place[at]): by_place[at] for at in decision.check.at if at in by_place}
            for cause in await self._narrow(decision, list(suspects.values())):
                segment, companion = cause
                causes[id(segment.parts[0])] = segment
                memory.remember(transcript, cause, decision.check.policy, decision.id)
                if whole := conversation.whole(segment.index):
                    outside = companion if companion and companion.index != segment.index else None
                    memory.remember(transcript, Culprit(whole, outside), decision.check.policy, decision.id)
        # After a judge's error, the rest is not known to be harmless.
        if all(decision.is_block or decision.is_settled for decision in decisions):
            judged = {at for decision in decisions for at in decision.check.at}
            others = (segment for segment in transcript.new_segments() if id(segment.parts[0]) not in causes)
            memory.clear(transcript, [segment for segment in others if segment.parts[0].at in judged])
        # What the provider has signed is in no segment.
        in_history = any(decision.is_block and decision.check.is_history for decision in decisions)
        return in_history or any(map(transcript.is_earlier, causes.values()))

    async def _narrow(self, block: Decision, suspects: list[Segment]) -> list[Culprit]:
        size = -(-len(suspects) // GROUPS)
        if len(suspects) < 2 or block.check.skip:
            return list(map(Culprit, suspects))
        if self._checks_left < min(len(suspects), GROUPS):
            return _jointly(suspects, suspects)
        groups = [suspects[start : start + size] for start in range(0, len(suspects), size)]
        self._checks_left -= len(groups)
        subject = block.check.subject
        texts = [render(part for segment in group for part in segment.parts) for group in groups]
        checks = [replace(block.check, subject=replace(subject, content=text), narrows=block.id) for text in texts]
        found = list(zip(groups, await self._ask(checks), strict=True))
        # A text that breaks the rule only as a whole is blamed as a whole.
        if all(decision.outcome != "violated" for _, decision in found):
            return _jointly(suspects, suspects)
        causes = []
        for group, decision in found:
            if decision.outcome == "violated":
                causes += await self._narrow(block, group)
            elif decision.outcome != "passed":
                causes += _jointly(group, suspects)
        return causes


def _jointly(blamed: list[Segment], suspects: list[Segment]) -> list[Culprit]:
    """The agent's own instructions take no share of the blame."""
    said = [segment for segment in suspects if segment.turn.role != "system"]
    last = said[-1] if said else suspects[-1]
    other = next(segment for segment in suspects if segment is not last)
    return [Culprit(each, other if each is last else last) for each in blamed if each.turn.role != "system" or not said]
