"""Reconciles a JudgeModel: its status says whether it may be used, and who uses it."""

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.model import JudgeModelStatus
from judgeguard.api.resource import Finding, Health
from judgeguard.api.rules.allowlist import relies_on
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.conditions import conditions
from judgeguard.controller.runtime.queue import Key
from judgeguard.controller.runtime.store import Store

MAX_LISTED = 100
MAX_NAMED = 10


async def reconcile_model(cluster: Cluster, key: Key) -> None:
    model = cluster.store.models.get("", key.name)
    if model is None:
        return
    # Withdrawn is what its author asked for, so it must not fail a GitOps health check.
    health = (
        Health("Ready", "Approved", "Policies may use this judge.")
        if model.spec.approved
        else Health("Ready", "Withdrawn", "This judge is never called; policies that use it follow their onError.")
    )
    if model.spec.task == "Embeddings":
        withdrawn = "This embedder is never called; screens that use it hand every text to their judge."
        health = health._replace(message="Screens may use this embedder." if model.spec.approved else withdrawn)
    if model.spec.approved and (problems := model.problems()):
        health = Health("Stalled", "InvalidSpec", f"{' '.join(problems)} Delete this JudgeModel and make it anew.")
    findings = [] if model.spec.approved else [_unused(cluster.store, model.name)]
    generation = model.metadata.generation
    status = JudgeModelStatus(
        observed_generation=generation,
        conditions=conditions(model.status, health, findings, generation=generation, now=clock.now()),
        used_by=sorted(_users(cluster.store, model.name))[:MAX_LISTED],
    )
    await cluster.set_status(cluster.store.models, model, status)


def _unused(store: Store, model: str) -> Finding:
    """For those who withdraw a model from Git, and so never see admission's warning."""
    bindings = sorted(f"{each.namespace}/{each.name}" for each in store.bindings if relies_on(each, model))
    if not bindings:
        return Finding("Unused", True, "NotEnforced", "No binding has it in force, so it can be deleted.")
    named = ", ".join(bindings[:MAX_NAMED]) + (f" and {len(bindings) - MAX_NAMED:,} more" * (len(bindings) > MAX_NAMED))
    message = f"It is withdrawn, but still in force in: {named}. Approve it again, or move their policies to another."
    return Finding("Unused", False, "StillEnforced", message)


def _users(store: Store, model: str) -> set[str]:
    naming = {f"{p.namespace}/{p.name}" for p in store.policies if model in (p.spec.model_name, p.spec.embedder_name)}
    states = ((binding.namespace, state) for binding in store.bindings for state in binding.status.policies)
    homes = {names.home_of(s.name, namespace) for namespace, s in states if model in (s.judge, s.embedder)}
    return naming | {names.qualified(*home) for home in homes}
