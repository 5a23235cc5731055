"""The candidate exists, its judge is approved, and it has passed its evaluation without regressing."""

from judgeguard.api import names
from judgeguard.api.resource import NOT_OBSERVED
from judgeguard.api.rules import floors
from judgeguard.api.rules.allowlist import ModelReason
from judgeguard.api.status.reasons import Reason
from judgeguard.controller.binding.gates.candidate import Candidate, Cause, Hold

REVISION_NOT_FOUND = Cause("Revision", "Stalled", "RevisionNotFound")
POLICY_NOT_FOUND = Cause("Policy", "Reconciling", "PolicyNotFound")
RESOLVING = Cause("Policy", "Reconciling", "Resolving")
NOT_EVALUATED = Cause("Evaluation", "Stalled", "NotEvaluated")
NO_CASES = Cause("Evaluation", "Stalled", "NoCases")
EVALUATING = Cause("Evaluation", "Reconciling", Reason.EVALUATING)
COMPARING = Cause("Regressions", "Reconciling", "Comparing")
NOT_COMPARED = Cause("Regressions", "Stalled", "NotCompared")
REGRESSED = Cause("Regressions", "Stalled", "Regressed")


def resolution(candidate: Candidate) -> Hold | None:
    name, policy = candidate.entry.name, candidate.policy
    if candidate.revision:
        return None
    if pinned := candidate.entry.digest:
        message = f"It has no revision {names.short(pinned)}. Pin one of: kubectl get judgerevisions -o wide"
        return REVISION_NOT_FOUND.hold(message)
    if policy is None:
        return POLICY_NOT_FOUND.hold(f"JudgePolicy {name} does not exist. Apply it.")
    health = policy.status.health(policy.metadata)
    if health != NOT_OBSERVED and health.state != "Ready":
        return Hold("Model" if health.reason in list(ModelReason) else "Policy", health)
    return RESOLVING.hold("It is being resolved to a revision.")


def model(candidate: Candidate) -> Hold | None:
    if refusal := candidate.refusal:
        of_screen = candidate.resolved and not candidate.resolved.withdrawn
        fix = (
            "Remove the screen, or tune one with another embedder" if of_screen else "Point the policy at another judge"
        )
        return Cause("Model", "Stalled", refusal.reason).hold(f"{refusal.message}. {fix}.")
    return None


def evaluation(candidate: Candidate) -> Hold | None:
    if not _evaluation_required(candidate) or candidate.revision is None:
        return None
    result = candidate.revision.status.settled()
    if candidate.entry.digest and result and result.phase == "Passed":
        return None
    if not (candidate.is_current and candidate.policy):
        if candidate.entry.digest and not candidate.is_new:
            return None
        message = f"Revision {names.short(candidate.digest or '')} has not passed an evaluation. Pin one that has."
        return NOT_EVALUATED.hold(message)
    if candidate.policy.spec.evaluation is None:
        fix = "Add spec.evaluation to the policy"
        if not floors.requires_evaluation(candidate.namespace_labels):
            fix += ", or set rollout.requireEvaluation to false"
        return NO_CASES.hold(f"It has no cases to be evaluated on. {fix}.")
    health, run = candidate.policy.status.health(), candidate.revision.status.evaluation
    # A recheck is of a revision that is in force. A new one may be the very cure for it.
    if health.state != "Ready" and not (candidate.is_new and health.reason == Reason.COULD_NOT_RECHECK):
        return Hold("Evaluation", health)
    if run is None or run.phase != "Passed":
        return EVALUATING.hold("It is being evaluated.")
    return None


def regressions(candidate: Candidate) -> Hold | None:
    active = candidate.state.active_digest
    run = candidate.revision.status.settled() if candidate.revision else None
    if not (_evaluation_required(candidate) and active and candidate.is_new and run) or candidate.is_rollback:
        return None
    if run.marks is None or run.marks.max_regressions is None:
        return None
    comparison = next((comparison for comparison in run.comparisons if comparison.digest == active), None)
    if comparison is None and candidate.is_current:
        return COMPARING.hold("It is being compared with the active revision.")
    if comparison is None:
        message = "The pinned revision was never compared with the active one. Apply its policy and remove the pin."
        return NOT_COMPARED.hold(message)
    if not comparison.compared:
        message = (
            "The active revision has no stored result for these cases, so maxRegressions cannot be applied. "
            f"Evaluate it on them first, by applying its policy with a new {names.RERUN_ANNOTATION} annotation, "
            "or remove the mark."
        )
        return NOT_COMPARED.hold(message)
    if comparison.regressions <= run.marks.max_regressions:
        return None
    message = (
        f"Revision {names.short(candidate.digest or '')} gets {comparison.regressions} of {comparison.compared} cases "
        f"wrong that the active one gets right, and maxRegressions is {run.marks.max_regressions} "
        f"({', '.join(comparison.examples)}). See them with: judgeguard report {candidate.entry.name}"
    )
    return REGRESSED.hold(message)


def _evaluation_required(candidate: Candidate) -> bool:
    return candidate.binding.spec.rollout.require_evaluation or floors.requires_evaluation(candidate.namespace_labels)
