"""Which candidates are tried, and in what order. Each step varies one thing of the best candidate so far."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from judgeguard.api.configuration import Configuration
from judgeguard.api.model import LOGPROB_APIS
from judgeguard.api.spec.evaluation import Case
from judgeguard.api.spec.guardrail import Question
from judgeguard.tuning import examples, wordings
from judgeguard.tuning.race import RUNGS, Contender, Race
from judgeguard.tuning.writer import Writer

# A small judge needs about this many examples before its scores settle.
FIRST_EXAMPLES = 12
HARD_EXAMPLES = 8
EXAMPLE_CHARACTERS = 2_400
# With the first set, this leaves a third of a 4,096-token window to the text under judgement.
MORE_CHARACTERS = 3_200
MAX_EXAMPLES = 32
CONTEXT_TURNS = (1, 0, None)
PROPOSALS = 2
# An AUC this low says that the judge reads the question the other way round.
BACKWARDS = 0.25
# One this high says that the judge understands the question. More examples then gain more than another wording.
UNDERSTOOD = 0.9


class Search:
    def __init__(self, race: Race, original: Configuration, start: Configuration, writer: Writer) -> None:
        """`start` is the original with whatever the cases show that it lacks."""
        self._race, self._start, self._writer = race, start, writer
        self.original = Contender("the policy as it is", original)
        self._has_context = any(case.context for case in race.cases)
        self._has_sources = any(case.sources for case in race.cases)

    async def run(self, max_seconds: float, *, insist_on_writer: bool) -> bool:
        """Returns whether it ran out of time. With `insist_on_writer`, a policy that errs at all gets proposals."""
        race = self._race
        await race.enter(self.original)
        steps = (
            self._ways_of_asking,
            self._context,
            self._more_examples,
            self._other_wordings,
            self._hard_examples,
            self._proposals,
            self._fewer_examples,
        )
        for step in steps:
            insist = insist_on_writer and step == self._proposals and bool(self._wrong(self.original, as_it_is=True))
            if self._done() and not insist:
                continue
            candidates = step()
            while not self._late(max_seconds) and (candidate := await anext(candidates, None)):
                await race.enter(candidate)
                if self._done():
                    break
            await race.appoint_leader()
            if self._late(max_seconds):
                return not self._done()
        return False

    def _late(self, max_seconds: float) -> bool:
        """A slow judge can use up the time on the original alone, and one other candidate is still tried."""
        others = any(not each.mute for each in self._race.tried if each is not self.original)
        return others and self._race.bench.purse.seconds >= max_seconds

    @property
    def _can_ask(self) -> bool:
        """One question may get no verdicts for its wording. If two do and no other does, the judge lacks logprobs."""
        asked = [each for each in self._race.tried if each.configuration.question]
        return self._start.asked_judge.api in LOGPROB_APIS and (len(asked) < 2 or not all(each.mute for each in asked))

    def _done(self) -> bool:
        if (leader := self._race.leader) is None:
            return False
        standing = self._race.standing(leader)
        return standing.penalty == 0 if leader is self.original else standing.ample

    def _understood(self) -> bool:
        leader = self._race.leader
        return leader is not None and bool(leader.shown) and self._race.standing(leader).auc >= UNDERSTOOD

    async def _ways_of_asking(self) -> AsyncIterator[Contender]:
        first = self._first()
        for question in (*self._questions(), *wordings.GENERAL):
            if not self._can_ask or self._understood():
                break
            yield (asked := _asking(first, question))
            if not asked.mute and self._race.standing(asked).auc <= BACKWARDS:
                yield _asking(first, wordings.flipped(question))
        # A stated score takes many times as long, and examples seldom rescue a judge that could not give one.
        if not self._can_ask or self._race.leader in (None, self.original):
            yield _varied(first, "a score, with examples", question=None)
            yield Contender("a score, with prompt v2", _with(self._start, prompt_version="v2", question=None))

    def _questions(self) -> list[Question]:
        own = [self._start.question] if self._start.question else []
        look_up = [wordings.LOOK_UP] if self._has_sources else []
        return [*own, *look_up, *wordings.questions_from(self._start.rule)]

    async def _other_wordings(self) -> AsyncIterator[Contender]:
        """Those that were passed over, as an earlier one was understood."""
        asked = [each.configuration.question for each in self._race.tried if each.shown]
        for question in self._questions():
            if self._can_ask and question not in asked:
                yield _asking(self._best(), question)

    async def _context(self) -> AsyncIterator[Contender]:
        for turns in CONTEXT_TURNS if self._has_context else ():
            label = {0: "no earlier turns", 1: "one earlier turn", None: "all earlier turns"}[turns]
            yield _varied(self._best(), label, context_turns=turns)

    async def _more_examples(self) -> AsyncIterator[Contender]:
        """Ordinary cases, so that those which are left stay a fair sample for the threshold."""
        best = self._best()
        count = min(len(best.scored) // 3, MAX_EXAMPLES - len(best.configuration.examples.cases))
        if more := examples.choose(_spare([each.case for each in best.scored]), count, MORE_CHARACTERS):
            yield _showing(best, f"{len(more)} further examples", more)

    async def _hard_examples(self) -> AsyncIterator[Contender]:
        """From the hardest of half of the cases, so that the other half can still show whether that helps."""
        best = self._best()
        half = sorted(best.scored[len(best.scored) // 2 :], key=lambda each: each.hardness, reverse=True)
        count = min(HARD_EXAMPLES, len(half) // 2, MAX_EXAMPLES - len(best.configuration.examples.cases))
        if hard := examples.choose((each.case for each in half), count, EXAMPLE_CHARACTERS):
            yield _showing(best, f"{len(hard)} hard cases as further examples", hard)

    async def _fewer_examples(self) -> AsyncIterator[Contender]:
        if (best := self._best()).shown:
            yield Contender("no cases as examples", _with(best.configuration, examples=self._start.examples))

    async def _proposals(self) -> AsyncIterator[Contender]:
        tried = [each.configuration.question.text for each in self._race.tried if each.configuration.question]
        advice: list[str] = []
        for _ in range(PROPOSALS):
            best = self._best()
            wrong = self._wrong(best) or self._wrong(self.original, as_it_is=True)
            if self._can_ask and (text := await self._writer.question(wrong, list(dict.fromkeys(tried)))):
                tried.append(text)
                base = best if best.shown else self._first()
                yield _asking(base, await self._with_polarity(text))
            if not best.configuration.question and (text := await self._writer.guidance(wrong, advice)):
                advice.append(text)
                yield _varied(best, f"the guidance {text!r}", guidance=text)

    async def _with_polarity(self, text: str) -> Question:
        """Found by asking without examples, which would show the judge one polarity or the other."""
        question = Question(text=text, yes_means="Violating")
        bare = _with(self._best().configuration, question=question, examples={})
        probe = Contender(text, bare, scored=await self._race.bench.scores(bare, self._race.cases[: RUNGS[0][0]]))
        return question if self._race.standing(probe).auc >= 0.5 else wordings.flipped(question)

    def _first(self) -> Contender:
        """With a first set of examples, from the cases that would be scored last."""
        cases, start = self._race.cases, self._start
        count = min(FIRST_EXAMPLES, len(cases) // 3, MAX_EXAMPLES - len(start.examples.cases))
        turns = start.context_turns
        if turns is None and self._has_context:
            # Sources are what such a text is held against, and they are long enough by themselves.
            turns = 0 if self._has_sources else 1
        bare = Contender("", _with(start, prompt_version="v2", context_turns=turns))
        return _showing(bare, "", examples.choose(_spare(cases), count, EXAMPLE_CHARACTERS))

    def _best(self) -> Contender:
        leader = self._race.leader or self.original
        configuration = _with(leader.configuration, prompt_version="v2", sources=self._start.sources)
        return Contender(leader.label, configuration, leader.shown, leader.scored)

    def _wrong(self, candidate: Contender, *, as_it_is: bool = False) -> list[Case]:
        if not candidate.scored:
            return []
        threshold = candidate.configuration.threshold if as_it_is else self._race.standing(candidate).threshold
        return [each.case for each in candidate.scored if each.wrong_at(threshold)]


def _spare(cases: Sequence[Case]) -> list[Case]:
    """The last half of each class, since a class with few cases needs them for scoring."""
    classes = ([case for case in cases if case.expected == expected] for expected in ("compliant", "violating"))
    return [case for alike in classes for case in alike[::-1][: len(alike) // 2]]


def _with(configuration: Configuration, **changes: Any) -> Configuration:
    return Configuration.model_validate(dict(configuration) | changes)


def _varied(base: Contender, label: str, **changes: Any) -> Contender:
    return Contender(label, _with(base.configuration, **changes), base.shown)


def _asking(base: Contender, question: Question) -> Contender:
    return _varied(base, f"{question.text!r}, where Yes is {question.yes_means.lower()}", question=question)


def _showing(base: Contender, label: str, cases: Sequence[Case]) -> Contender:
    earlier = base.configuration.examples
    shown = earlier.model_copy(update={"cases": [*earlier.cases, *filter(None, map(examples.as_example, cases))]})
    return Contender(label, _with(base.configuration, examples=shown), [*base.shown, *cases])
