"""Compares a candidate's verdicts with those of the active revision."""

from collections import defaultdict
from dataclasses import replace
from itertools import zip_longest

from judgeguard.guard.decision import Decision, ShadowPair
from judgeguard.guard.plan import ServedPolicy
from judgeguard.judge.check import Subject


def pair_up(decisions: list[Decision], candidate: ServedPolicy) -> None:
    """Gives one pair to each subject that either revision is about to judge."""
    assert candidate.trial
    named = [decision for decision in decisions if decision.check.policy.name == candidate.name]
    # A revision that gave up on the text may have covered subjects for which it has no check.
    if any(decision.check.skip not in (None, "Media") for decision in named):
        return
    sides: defaultdict[Subject, tuple[list[Decision], list[Decision]]] = defaultdict(lambda: ([], []))
    for decision in named:
        policy = decision.check.policy
        if not decision.check.skip and (policy is candidate or not policy.trial):
            # The revisions may differ in the sources that they show.
            sides[replace(decision.check.subject, sources=())][policy is candidate].append(decision)
    for active, shadow in sides.values():
        for both in zip_longest(active, shadow):
            present = [decision for decision in both if decision]
            pair = ShadowPair(candidate.trial.id, awaited=len(present))
            for decision in present:
                decision.pair = pair


def conclude(pair: ShadowPair, decision: Decision) -> bool | None:
    """Takes in one side. Once both are in, says whether they disagree, if they can be compared."""
    pair.awaited -= 1
    if not decision.check.policy.trial:
        pair.active = decision.outcome
    elif decision.error_kind in ("Cancelled", "Withdrawn"):
        # Neither says anything of how the candidate judges.
        pair.candidate = "skipped"
    else:
        pair.candidate = decision.outcome
    if pair.awaited or pair.active in ("error", "skipped") or pair.candidate == "skipped":
        return None
    return pair.active != pair.candidate
