"""Tries candidates one after another on more and more cases, and drops each as soon as it falls behind.

A candidate's calls stay together, so a server that keeps the shared beginning of its prompts reads that only once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from judgeguard.api.configuration import Configuration
from judgeguard.api.spec.evaluation import Case, PassMarks
from judgeguard.tuning.bench import Bench
from judgeguard.tuning.standing import Scored, Standing, best_standing

# After this many cases, a candidate is dropped if its AUC is this far below the leader's on the same cases.
RUNGS = ((12, 0.08), (32, 0.02))
# With no leader yet, a candidate below this AUC waits until the others have had their turn.
PROMISING = 0.85


@dataclass
class Contender:
    label: str
    configuration: Configuration
    # The cases that are among its examples. It has been shown their answers, so it is not scored on them.
    shown: list[Case] = field(default_factory=list)
    scored: list[Scored] = field(default_factory=list)

    @property
    def mute(self) -> bool:
        return all(each.score is None for each in self.scored)


class Lap(NamedTuple):
    """What came of a candidate, for those who watch."""

    label: str
    cases: int
    auc: float | None
    outcome: str


class Race:
    def __init__(
        self,
        bench: Bench,
        cases: Sequence[Case],
        held_out: Sequence[Case],
        marks: PassMarks,
        on_lap: Callable[[Lap], None],
    ) -> None:
        self.bench, self.cases, self._marks, self._on_lap = bench, cases, marks, on_lap
        # Only to be priced, so that units are left to measure the winner.
        self._held_out = held_out
        self.leader: Contender | None = None
        self.tried: list[Contender] = []

    def standing(self, candidate: Contender, like: Contender | None = None) -> Standing:
        """On the cases that `like` was scored on too."""
        shared = {id(each.case) for each in (like or candidate).scored}
        scored = [each for each in candidate.scored if id(each.case) in shared]
        return best_standing(candidate.configuration, scored or candidate.scored, self._marks)

    async def enter(self, candidate: Contender) -> None:
        if any(other.configuration == candidate.configuration for other in self.tried):
            return None
        self.tried.append(candidate)
        await self._score(candidate, 2)
        if candidate.mute:
            await self._score(candidate, 4)
        if candidate.mute:
            return self._on_lap(Lap(candidate.label, len(candidate.scored), None, "gets no verdicts"))
        for size, margin in RUNGS:
            await self._score(candidate, size)
            bar = self.standing(self.leader, candidate).auc - margin if self.leader else PROMISING
            if self.standing(candidate, self.leader).auc < bar:
                return self._report(candidate, "dropped")
        return await self._finish(candidate)

    async def appoint_leader(self) -> None:
        """Where none looked promising, the best of them leads."""
        if self.leader is None and (speaking := [each for each in self.tried if not each.mute]):
            await self._finish(min(speaking, key=lambda each: self.standing(each).loss))

    async def _finish(self, candidate: Contender) -> None:
        await self._score(candidate, len(self.cases))
        leader = self.leader
        if leader is None or self.standing(candidate, leader).loss < self.standing(leader, candidate).loss:
            self.leader = candidate
        self._report(candidate, "leads" if self.leader is candidate else "is no better")

    async def _score(self, candidate: Contender, count: int) -> None:
        shown = set(map(id, candidate.shown))
        cases = [case for case in self.cases if id(case) not in shown][len(candidate.scored) : count]
        if self.bench.purse.limit is not None:
            contenders = filter(None, (candidate, self.leader))
            self.bench.purse.reserve = max(self.bench.price(each.configuration, self._held_out) for each in contenders)
        candidate.scored += await self.bench.scores(candidate.configuration, cases)

    def _report(self, candidate: Contender, outcome: str) -> None:
        self._on_lap(Lap(candidate.label, len(candidate.scored), self.standing(candidate).auc, outcome))
