"""From embedded cases to a head, or to the reason why they support none."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from judgeguard.api.errors import JudgeguardError
from judgeguard.api.spec.evaluation import PassMarks
from judgeguard.api.spec.screen import Head
from judgeguard.judge.screen.head import Reader, decide, obstacle
from judgeguard.tuning.screen import learning
from judgeguard.tuning.screen.cutoffs import Tried, with_cutoffs
from judgeguard.tuning.screen.specimens import Specimen
from judgeguard.tuning.split import conversations

# Of each class: in all, and among the turns with context.
MIN_PER_CLASS = 6
# Below this share of the texts, a screen adds a call to most checks and spares few.
MIN_DECIDED = 0.5


class NoScreenError(JudgeguardError):
    """Why the policy is better off without a screen."""


class Fit(NamedTuple):
    head: Head
    # In cross-validation.
    cases: int
    decided: int
    wrong: int


def fit_screen(specimens: Sequence[Specimen], marks: PassMarks) -> Fit:
    """One that decides turns with context too, if the cases show that their last turn is enough."""
    with_context = [each for each in specimens if each.case.context]
    fit = None
    if _fewest(with_context) >= MIN_PER_CLASS:
        fit, tried = _fit(specimens, marks, with_context=True)
        follow_ups = [each for each in tried if each.specimen.case.context]
        if min(fit.decided / fit.cases, _count(fit.head, follow_ups).decided / len(follow_ups)) >= MIN_DECIDED:
            return fit
    alone = [each for each in specimens if not each.case.context]
    if fit is None or _fewest(alone) >= MIN_PER_CLASS:
        fit, _ = _fit(alone, marks, with_context=False)
        if fit.decided >= MIN_DECIDED * fit.cases:
            return fit
    needed = "half, and half of the turns with context" if fit.head.with_context else "half"
    raise NoScreenError(
        f"within the pass marks it could decide only {fit.decided} of {fit.cases} cases in cross-validation, and it "
        f"must decide {needed}. More cases or a larger embedder may help"
    )


def refit(head: Head, specimens: Sequence[Specimen], marks: PassMarks) -> Head:
    """A head for the same kinds of text, from other cases."""
    usable = [each for each in specimens if not obstacle(head, each.subject)]
    return _fit(usable, marks, with_context=head.with_context)[0].head


def _fit(specimens: Sequence[Specimen], marks: PassMarks, *, with_context: bool) -> tuple[Fit, list[Tried]]:
    if (fewest := _fewest(specimens)) < MIN_PER_CLASS:
        raise NoScreenError(f"it has only {fewest} cases of one class to learn from. It works best from 50 of each")
    tried = _cross_validate(specimens)
    stages = [
        stage
        for stage in ("Pre", "Post")
        if _fewest([each for each in specimens if each.subject.stage == stage]) >= MIN_PER_CLASS
    ]
    head = learning.learn(specimens).model_copy(update={"with_context": with_context, "stages": stages})
    return _count(with_cutoffs(head, tried, marks), tried), tried


def _cross_validate(specimens: Sequence[Specimen]) -> list[Tried]:
    groups = conversations([each.case for each in specimens], at_least=learning.FOLDS)
    too_few = NoScreenError("the cases come from too few conversations to cross-validate it. Add cases from others")
    if len(groups) < learning.FOLDS:
        raise too_few
    numbers = {id(case): number for number, group in enumerate(groups) for case in group}
    tried = []
    for known, unseen in learning.folds(specimens, [numbers[id(each.case)] for each in specimens]):
        if not _fewest(known):
            raise too_few
        reader = Reader(learning.learn(known))
        tried += [Tried(each, reader.read(each.case.content, each.vectors)) for each in unseen]
    return tried


def _count(head: Head, tried: Sequence[Tried]) -> Fit:
    outcomes = Counter(
        (decide(head, reading).outcome, specimen.violating)
        for specimen, reading in tried
        if not obstacle(head, specimen.subject)
    )
    wrong = outcomes["passed", True] + outcomes["violated", False]
    return Fit(head, len(tried), outcomes["passed", False] + outcomes["violated", True] + wrong, wrong)


def _fewest(specimens: Sequence[Specimen]) -> int:
    violating = sum(each.violating for each in specimens)
    return min(violating, len(specimens) - violating)
