"""Compares a candidate's verdicts with those of the active revision."""

from collections import defaultdict
from itertools import zip_longest

from judgeguard.guard.decision import Comparison, Decision
from judgeguard.guard.plan import Rule
from judgeguard.judge.check import Subject


def pair_up(decisions: list[Decision], candidate: Rule) -> None:
    """Gives one comparison to each subject that either revision is about to judge."""
    assert candidate.trial
    named = [decision for decision in decisions if decision.check.rule.name == candidate.name]
    # A revision that gave up on the text may have covered subjects for which it has no check.
    if any(decision.check.skip not in (None, "Media") for decision in named):
        return
    sides: defaultdict[Subject, tuple[list[Decision], list[Decision]]] = defaultdict(lambda: ([], []))
    for decision in named:
        rule = decision.check.rule
        if not decision.check.skip and (rule is candidate or not rule.trial):
            sides[decision.check.subject][rule is candidate].append(decision)
    for active, shadow in sides.values():
        for pair in zip_longest(active, shadow):
            present = [decision for decision in pair if decision]
            comparison = Comparison(candidate.trial.id, awaited=len(present))
            for decision in present:
                decision.comparison = comparison


def conclude(comparison: Comparison, decision: Decision) -> bool | None:
    """Takes in one side. Once both are in, says whether they disagree, if they can be compared."""
    comparison.awaited -= 1
    if not decision.check.rule.trial:
        comparison.active = decision.outcome
    elif decision.error_kind in ("Cancelled", "Withdrawn"):
        # Neither says anything of how the candidate judges.
        comparison.candidate = "skipped"
    else:
        comparison.candidate = decision.outcome
    if comparison.awaited or comparison.active in ("error", "skipped") or comparison.candidate == "skipped":
        return None
    return comparison.active != comparison.candidate
