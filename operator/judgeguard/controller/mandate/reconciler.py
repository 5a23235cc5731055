"""Puts a mandate's policies through the gates of their own namespace. Bindings enforce what its status then says."""

from datetime import datetime

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.mandate import JudgeMandate, MandatedPolicy
from judgeguard.api.resource import Finding, Health
from judgeguard.api.status.binding import PolicyState
from judgeguard.controller import revisions
from judgeguard.controller.binding import activation, capacity, gates, sidecar_config, suspensions
from judgeguard.controller.binding.gates.candidate import Ruling
from judgeguard.controller.judges import callable_policy
from judgeguard.controller.mandate import tally
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.conditions import conditions, worst
from judgeguard.controller.runtime.queue import Key
from judgeguard.controller.runtime.store import Store
from judgeguard.kube.client import REFUSALS, tolerate


async def reconcile_mandate(cluster: Cluster, key: Key) -> None:
    store, now = cluster.store, clock.now()
    if (mandate := store.mandates.get("", key.name)) is None:
        return
    troubles = await _restore_revisions(cluster, mandate)
    rulings = {entry.key: _rule(store, mandate, entry, now) for entry in mandate.spec.policies}
    listed = [activation.next_state(ruling, now).model_copy(update={"name": name}) for name, ruling in rulings.items()]
    states = activation.with_leaving(listed, mandate.status.policies)
    decided = mandate.model_copy(update={"status": mandate.status.model_copy(update={"policies": states})})
    status, generation = tally.counted(store, decided, now), mandate.metadata.generation
    health = worst([*troubles, *(activation.health(ruling, name) for name, ruling in rulings.items())])
    suspended = suspensions.of_policies(store, "", (state.name for state in states if state.active_digest), now)
    spans = suspensions.next_spans(mandate.status.suspensions, suspended, now)
    findings = [tally.finding(status), *_drift(store, states), *suspensions.findings(spans)]
    found = conditions(status, health, findings, generation=generation, now=now)
    fields = {"suspensions": spans, "observed_generation": generation, "conditions": found}
    await cluster.set_status(store.mandates, mandate, status.model_copy(update=fields))
    for state in states:
        if state.active_digest and state.active_digest != mandate.status.policy(state.name).active_digest:
            await cluster.event(mandate, "RevisionActivated", f"{state.name} is now at {state.active_digest}.")
    for suspension in suspended.values():
        cluster.queue.add_after(key, (suspension.ends - now).total_seconds())
    if waits := [left for each in mandate.spec.exemptions if (left := each.seconds_left(now)) > 0]:
        cluster.queue.add_after(key, min(waits))


def _rule(store: Store, mandate: JudgeMandate, entry: MandatedPolicy, now: datetime) -> Ruling:
    stand_in = mandate.stand_in(entry.namespace)
    own = next(each for each in stand_in.spec.policies if each.name == entry.name)
    candidate = activation.gather(store, stand_in, own, now)
    (ruling,) = capacity.hold_unservable(stand_in, [(candidate, gates.first_hold(candidate))], [])
    return ruling


async def _restore_revisions(cluster: Cluster, mandate: JudgeMandate) -> list[Health]:
    """Makes a deleted active revision again, from the copy that any sidecar was given. Returns what is lost."""
    store, troubles = cluster.store, []
    for state in mandate.status.policies:
        (home, name), digest = names.home_of(state.name), state.active_digest
        if not digest or store.revision(home, name, digest):
            continue
        files = (sidecar_config.text_of(view) for view in store.config_maps)
        configs = filter(None, (sidecar_config.read(text) for text in files if state.name in text))
        if configuration := next(filter(None, (config.copy_of(digest) for config in configs)), None):
            policy, _ = callable_policy(store, home, name, configuration, judge=state.judge, embedder=state.embedder)
            # Its namespace may be gone too.
            with tolerate(404, *REFUSALS):
                await revisions.ensure(cluster, home, policy, author=None)
        if not store.revision(home, name, digest):
            message = (
                f"{state.name}: its active revision is lost, so the pods of bindings that do not have it yet refuse "
                "all calls. Apply a policy that passes."
            )
            troubles.append(Health("Stalled", "RevisionLost", message))
    return troubles


def _drift(store: Store, states: list[PolicyState]) -> list[Finding]:
    active = {s.name: store.revision(*names.home_of(s.name), s.active_digest) for s in states if s.active_digest}
    drifts = [f"{name}: {each.status.drift}" for name, each in active.items() if each and each.status.drift]
    return [Finding("Drifted", True, "JudgeDrifted", " ".join(drifts))] if drifts else []
