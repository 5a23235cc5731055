"""The candidate has judged live traffic beside the active revision, and has not differed too often."""

from judgeguard.api import names
from judgeguard.api.base import content_hash
from judgeguard.api.status.binding import ShadowState
from judgeguard.controller.binding.gates.candidate import Candidate, Cause, Hold


class Shadowing(Hold):
    """The trial needs more checks, so the sidecars must run it."""


SHADOWING = Cause("Shadow", "Reconciling", "Shadowing", Shadowing)
SHADOW_DISAGREED = Cause("Shadow", "Stalled", "ShadowDisagreed")


def trial_of(candidate: Candidate) -> ShadowState | None:
    """The trial that the candidate needs, with what has been counted so far. A first revision has nothing to shadow."""
    binding, active = candidate.binding, candidate.state.active_digest
    wanted = binding.spec.rollout.shadow
    if not (wanted and active and candidate.digest and candidate.is_new) or candidate.is_rollback:
        return None
    id = content_hash([candidate.entry.name, candidate.digest, active, candidate.state.active_since, binding.rerun])[
        -16:
    ]
    fresh = ShadowState(id=id, policy=candidate.entry.name, digest=candidate.digest, min_checks=wanted.min_checks)
    trial = next((trial for trial in binding.status.shadows if trial.id == id), fresh)
    return trial.model_copy(update={"min_checks": wanted.min_checks})


def shadow(candidate: Candidate) -> Hold | None:
    trial, wanted = trial_of(candidate), candidate.binding.spec.rollout.shadow
    if trial is None or wanted is None:
        return None
    digest = names.short(trial.digest)
    if trial.checks < trial.min_checks:
        message = f"Revision {digest} is shadowing live traffic until {trial.min_checks} checks are compared."
        return SHADOWING.hold(message)
    if trial.disagreements / trial.checks <= wanted.max_disagreement_rate:
        return None
    message = (
        f"Revision {digest} differed from the active one on {trial.disagreements} of {trial.checks} live checks, and "
        f"maxDisagreementRate is {wanted.max_disagreement_rate:g}. Read the decision records with purpose shadow, "
        f"then change the policy or the rate, or set the binding's annotation {names.RERUN_ANNOTATION} to try again."
    )
    return SHADOW_DISAGREED.hold(message)
