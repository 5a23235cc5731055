"""The candidate exists, its judge is approved, and it has passed its evaluation without regressing."""

from judgeguard.api import floors, names
from judgeguard.api.allowlist import ModelReason
from judgeguard.api.resource import NOT_OBSERVED, Health
from judgeguard.api.status.reasons import Reason
from judgeguard.controller.binding.gates.candidate import Candidate, Hold


def resolution(candidate: Candidate) -> Hold | None:
    name, policy = candidate.entry.name, candidate.policy
    if candidate.revision:
        return None
    if pinned := candidate.entry.digest:
        message = f"It has no revision {names.short(pinned)}. Pin one of: kubectl get judgerevisions -o wide"
        return Hold("Revision", Health("Stalled", "RevisionNotFound", message))
    if policy is None:
        return Hold("Policy", Health("Reconciling", "PolicyNotFound", f"JudgePolicy {name} does not exist. Apply it."))
    health = policy.status.health(policy.metadata)
    if health != NOT_OBSERVED and health.state != "Ready":
        return Hold("Model" if health.reason in list(ModelReason) else "Policy", health)
    return Hold("Policy", Health("Reconciling", "Resolving", "It is being resolved to a revision."))


def model(candidate: Candidate) -> Hold | None:
    if refusal := candidate.refusal:
        return Hold(
            "Model", Health("Stalled", refusal.reason, f"{refusal.message}. Point the policy at another judge.")
        )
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
        return Hold("Evaluation", Health("Stalled", "NotEvaluated", message))
    if candidate.policy.spec.evaluation is None:
        fix = "Add spec.evaluation to the policy"
        if not floors.requires_evaluation(candidate.namespace_labels):
            fix += ", or set rollout.requireEvaluation to false"
        return Hold("Evaluation", Health("Stalled", "NoCases", f"It has no cases to be evaluated on. {fix}."))
    health, run = candidate.policy.status.health(), candidate.revision.status.evaluation
    # A recheck is of a revision that is in force. A new one may be the very cure for it.
    if health.state != "Ready" and not (candidate.is_new and health.reason == Reason.COULD_NOT_RECHECK):
        return Hold("Evaluation", health)
    if run is None or run.phase != "Passed":
        return Hold("Evaluation", Health("Reconciling", "Evaluating", "It is being evaluated."))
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
        return Hold("Regressions", Health("Reconciling", "Comparing", "It is being compared with the active revision."))
    if comparison is None:
        message = "The pinned revision was never compared with the active one. Apply its policy and remove the pin."
        return Hold("Regressions", Health("Stalled", "NotCompared", message))
    if not comparison.compared:
        message = (
            "The active revision has no stored result for these cases, so maxRegressions cannot be applied. "
            f"Evaluate it on them first, by applying its policy with a new {names.RERUN_ANNOTATION} annotation, "
            "or remove the mark."
        )
        return Hold("Regressions", Health("Stalled", "NotCompared", message))
    if comparison.regressions <= run.marks.max_regressions:
        return None
    message = (
        f"Revision {names.short(candidate.digest or '')} gets {comparison.regressions} of {comparison.compared} cases "
        f"wrong that the active one gets right, and maxRegressions is {run.marks.max_regressions} "
        f"({', '.join(comparison.examples)}). See them with: judgeguard report {candidate.entry.name}"
    )
    return Hold("Regressions", Health("Stalled", "Regressed", message))


def _evaluation_required(candidate: Candidate) -> bool:
    return candidate.binding.spec.rollout.require_evaluation or floors.requires_evaluation(candidate.namespace_labels)
