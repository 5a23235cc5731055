"""Which revision each policy of a binding has in force, given what the gates said."""

from datetime import datetime

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding, PolicyEntry
from judgeguard.api.resource import Health
from judgeguard.api.status.binding import Activation, PolicyState, ShadowState
from judgeguard.controller.binding.gates.approval import approvers
from judgeguard.controller.binding.gates.candidate import Candidate, Hold, Ruling
from judgeguard.controller.binding.gates.shadow import Shadowing, trial_of
from judgeguard.controller.judges import callable_policy
from judgeguard.controller.runtime.store import Store
from judgeguard.evaluation.stopping import stopped_share, stopping_note
from judgeguard.protocol.sidecar_config import ShadowTrial

MAX_HISTORY = 20


def gather(store: Store, binding: JudgeBinding, entry: PolicyEntry, now: datetime) -> Candidate:
    namespace, source = binding.namespace, binding.spec.rollout.promoted_from
    policy, state = store.policies.get(namespace, entry.name), binding.status.policy(entry.name)
    current = policy.digest if policy else None
    digest = entry.digest or current
    revision = store.revision(namespace, entry.name, digest) if digest else None
    resolved = refusal = None
    if revision:
        # Two JudgeModels may share an identity, and so a digest. The one that the policy names now is meant.
        judge = (state.judge if digest == state.active_digest else None) or revision.spec.model_name
        judge = policy.spec.model_name if policy and digest == current else judge
        embedder = (state.embedder if digest == state.active_digest else None) or revision.spec.embedder_name
        embedder = policy.spec.embedder_name if policy and digest == current else embedder
        resolved, refusal = callable_policy(
            store, namespace, entry.name, revision.spec.configuration, judge=judge, embedder=embedder
        )
    active, enforced = store.revision(namespace, entry.name, state.active_digest or ""), None
    if active:
        enforced, _ = callable_policy(
            store, namespace, entry.name, active.spec.configuration, judge=state.judge, embedder=state.embedder
        )
    return Candidate(
        binding=binding,
        namespace_labels=store.labels_of(namespace),
        entry=entry,
        policy=policy,
        digest=digest,
        revision=revision,
        resolved=resolved,
        refusal=refusal,
        active=active,
        enforced=enforced,
        approvals=store.approvals.having(namespace, {names.POLICY_LABEL: entry.name}),
        source_bindings=store.bindings.within(source.namespace) if source else [],
        source_revisions=store.revisions.within(source.namespace) if source else [],
        now=now,
    )


def next_states(binding: JudgeBinding, decisions: list[Ruling], now: datetime) -> list[PolicyState]:
    return with_leaving([next_state(decision, now) for decision in decisions], binding.status.own_policies)


def next_state(decision: Ruling, now: datetime) -> PolicyState:
    return _with_stopping(_next_state(*decision, now), decision[0])


def with_leaving(states: list[PolicyState], before: list[PolicyState]) -> list[PolicyState]:
    if all(state.active_digest for state in states):
        return states
    # A policy that is swapped for another stays until its successor is active, or the pods would be left unguarded.
    listed = {state.name for state in states}
    note = {"candidate_digest": None, "gate": None, "message": "No longer listed; enforced until the listed ones are."}
    leaving = [state for state in before if state.name not in listed and state.active_digest]
    return states + [state.model_copy(update=note) for state in leaving]


def _next_state(candidate: Candidate, hold: Hold | None, now: datetime) -> PolicyState:
    state = candidate.state
    if hold:
        waiting = candidate.digest if candidate.is_new else None
        return state.model_copy(update={"candidate_digest": waiting, "gate": hold.gate, "message": hold.health.message})
    judge = (candidate.resolved.model_name or None) if candidate.resolved else None
    embedder = candidate.resolved.embedder_name if candidate.resolved else None
    if not candidate.is_new:
        return state.model_copy(
            update={"judge": judge, "embedder": embedder, "candidate_digest": None, "gate": None, "message": None}
        )
    history = state.history
    if state.active_digest and state.active_since:
        ended = Activation(
            digest=state.active_digest, since=state.active_since, until=clock.stamp(now), approved_by=state.approved_by
        )
        history = [ended, *history]
    return PolicyState(
        name=state.name,
        active_digest=candidate.digest,
        active_since=clock.stamp(now),
        approved_by=approvers(candidate),
        judge=judge,
        embedder=embedder,
        history=history[:MAX_HISTORY],
    )


def _with_stopping(state: PolicyState, candidate: Candidate) -> PolicyState:
    active = candidate.revision if state.active_digest == candidate.digest else candidate.active
    if active is None:
        return state
    measured = active.spec.configuration, active.status.recall()
    found = {"stopped_share": stopped_share(*measured), "stopping_note": stopping_note(*measured) or None}
    return state.model_copy(update=found)


def shadow_trials(decisions: list[Ruling]) -> tuple[list[ShadowState], list[ShadowTrial]]:
    """The trials to keep count of, and those of them that sidecars must run now."""
    kept, running = [], []
    for candidate, hold in decisions:
        trial, wanted = trial_of(candidate), candidate.binding.spec.rollout.shadow
        if hold and candidate.digest is None:
            # The policy is between two generations, and may well come back with the same digest.
            kept += [old for old in candidate.binding.status.shadows if old.policy == candidate.entry.name]
        elif hold and trial and (trial.checks or isinstance(hold, Shadowing)):
            kept.append(trial)
            if isinstance(hold, Shadowing) and candidate.resolved and wanted:
                running.append(ShadowTrial(id=trial.id, policy=candidate.resolved, sample_rate=wanted.sample_rate))
    return kept, running


def health(decision: Ruling, name: str = "") -> Health:
    candidate, hold = decision
    name, active = name or candidate.entry.name, candidate.state.active_digest
    if hold is None:
        return Health("Ready", "Active", f"{name} is at revision {names.short(candidate.digest or '')}.")
    kept = f" Revision {names.short(active)} stays in force." if active else ""
    return hold.health._replace(message=f"{name}: {hold.health.message.rstrip('.')}.{kept}")
