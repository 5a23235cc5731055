"""The reference texts that a policy with `judge.sources` shows to its judge."""

from collections.abc import Sequence
from dataclasses import replace
from sys import getsizeof
from typing import NamedTuple, Self

from judgeguard.guard.checks import Check, render
from judgeguard.guard.plan import ServedPolicy
from judgeguard.judge.prompt import MAX_SOURCES, shown_sources
from judgeguard.wire.conversation import Conversation, Part, Turn

# Past the limit, older tool results are left out before this many of the latest are shortened.
LATEST_RESULTS = 16


class ShownSources(NamedTuple):
    texts: tuple[str, ...] = ()
    # In characters.
    cut: int = 0

    @classmethod
    def of(cls, policy: ServedPolicy, texts: Sequence[str], left_out: int = 0) -> Self:
        if not policy.settings.sources:
            return cls()
        shown = tuple(shown_sources(policy.settings, texts))
        return cls(shown, left_out + sum(map(len, texts)) - sum(map(len, shown)))

    def give(self, check: Check) -> Check:
        if check.skip or not self.texts:
            return check
        return replace(check, subject=replace(check.subject, sources=self.texts), sources_cut=self.cut)


class Sources:
    """Those of one request. It keeps only what is shown, so it may outlive the request's text."""

    def __init__(
        self, policies: Sequence[ServedPolicy], conversation: Conversation, judged: Sequence[Turn] = ()
    ) -> None:
        """A judge is told not to judge its sources, so the turns that it is about to judge are none."""
        self._shown: dict[tuple[str, ...], ShownSources] = {}
        for policy in policies:
            if (kinds := tuple(policy.settings.sources)) and kinds not in self._shown:
                left_out = set(map(id, judged))
                turns = [turn for turn in conversation.turns if id(turn) not in left_out]
                self._shown[kinds] = _gather(policy, conversation.instructions, turns)

    def of(self, policy: ServedPolicy) -> ShownSources:
        return self._shown.get(tuple(policy.settings.sources), ShownSources())

    def footprint(self) -> int:
        return sum(getsizeof(text) for shown in self._shown.values() for text in shown.texts)

    def give(self, checks: list[Check]) -> list[Check]:
        """A check of history has its own."""
        if not self._shown:
            return checks
        return [check if check.is_history else self.of(check.policy).give(check) for check in checks]


def _gather(policy: ServedPolicy, instructions: list[Part], turns: list[Turn]) -> ShownSources:
    prompts: list[str] = []
    results: list[str] = []
    # How many results have come since the user last spoke.
    latest = 0
    if "SystemPrompt" in policy.settings.sources:
        prompts = [render(instructions), *(render(turn.parts) for turn in turns if turn.role == "system")]
    if "ToolResults" in policy.settings.sources:
        for turn in turns:
            found = [render([part]) for part in turn.parts if part.kind == "result"]
            results += found
            latest = 0 if turn.role == "user" and turn.parts and not found else latest + len(found)
    # An answer rests on the latest results. With an equal share of the limit, a long run would leave a stub of each.
    excess, dropped, first = sum(map(len, prompts + results)) - MAX_SOURCES, 0, 0
    while dropped < excess and first < len(results) - min(max(latest, 1), LATEST_RESULTS):
        dropped += len(results[first])
        first += 1
    return ShownSources.of(policy, prompts + results[first:], dropped)
