"""The same digest has passed, and has been active for the soak time, in another namespace."""

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.base import seconds
from judgeguard.api.rules.differences import differences
from judgeguard.api.status.binding import PolicyState
from judgeguard.controller.binding.gates.candidate import Candidate, Cause, Hold

NOT_PROMOTED = Cause("Promotion", "Reconciling", "NotPromoted")
NOT_EVALUATED_UPSTREAM = Cause("Promotion", "Reconciling", "NotEvaluatedUpstream")
SOAKING = Cause("Promotion", "Reconciling", "Soaking")


def promotion(candidate: Candidate) -> Hold | None:
    source = candidate.binding.spec.rollout.promoted_from
    if source is None or not candidate.is_new or candidate.is_rollback:
        return None
    digest, soak = names.short(candidate.digest or ""), seconds(source.soak)
    states = [state for binding in candidate.source_bindings for state in binding.status.own_policies]
    active = [state.active_since for state in states if state.active_digest == candidate.digest and state.active_since]
    soaked_before = any(_soaked_before(state, candidate.digest, soak) for state in states)
    if not active and not soaked_before:
        contrast = _contrast(candidate, states)
        message = f"Revision {digest} has not been active in {source.namespace} for {source.soak}. {contrast}"
        return NOT_PROMOTED.hold(message)
    results = [r.status.settled() for r in candidate.source_revisions if r.spec.digest == candidate.digest]
    if not any(result and result.phase == "Passed" for result in results):
        message = (
            f"Revision {digest} has not passed an evaluation in {source.namespace}. Give it cases that it passes there."
        )
        return NOT_EVALUATED_UPSTREAM.hold(message)
    wait = 0 if soaked_before else soak - clock.since(min(active), candidate.now)
    if wait <= 0:
        return None
    message = (
        f"Revision {digest} has been active in {source.namespace} since {min(active)}, and must soak for {source.soak}."
    )
    return SOAKING.hold(message, wait)


def _soaked_before(state: PolicyState, digest: str | None, soak: float) -> bool:
    """It served its time and was then superseded. One that was rolled back from does not count."""
    order = [state.active_digest, *(past.digest for past in state.history)]
    for position, past in enumerate(state.history, start=1):
        if past.digest == digest:
            rolled_back = order[position - 1] in order[position + 1 :]
            return not rolled_back and clock.between(past.since, past.until) >= soak
    return False


def _contrast(candidate: Candidate, states: list[PolicyState]) -> str:
    name = candidate.entry.name
    active = {state.active_digest for state in states if state.name == name}
    there = next((revision for revision in candidate.source_revisions if revision.spec.digest in active), None)
    if there is None or candidate.revision is None:
        return f"No binding there enforces {name}. Apply it there first."
    # Names only: the other namespace's values are not this one's to read.
    fields = [
        difference.field for difference in differences(there.spec.configuration, candidate.revision.spec.configuration)
    ]
    same_rule = "rule" not in fields and any(field.startswith("judge.") for field in fields)
    return (
        f"It differs from {names.short(there.spec.digest)}, which is active there, in: {', '.join(fields)}"
        f"{' (same rule, different judge)' if same_rule else ''}. Apply the same change there first."
    )
