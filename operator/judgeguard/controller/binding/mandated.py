"""What mandates add to a binding, and which of its settings they override.

All of it follows from the mandates' own status. Nothing in the binding's namespace is consulted but its labels.
"""

from collections.abc import Iterable
from datetime import datetime

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.status.binding import JudgeBindingStatus, PolicyState
from judgeguard.controller.runtime.store import Store
from judgeguard.protocol.sidecar_config import Embedder, ResolvedPolicy, SidecarConfig


def applying(store: Store, namespace: str, now: datetime) -> list[JudgeMandate]:
    return [each for each in store.mandates_of(namespace) if not each.exemption(namespace, now)]


def imposed(mandates: Iterable[JudgeMandate]) -> dict[str, PolicyState]:
    """The active revisions, by name. Where mandates differ on one policy, the first one's is enforced."""
    found: dict[str, PolicyState] = {}
    for mandate in mandates:
        for state in mandate.status.policies:
            if state.active_digest and state.name not in found:
                found[state.name] = state.model_copy(update={"mandate": mandate.name})
    return found


def states(mandates: list[JudgeMandate], status: JudgeBindingStatus, now: datetime) -> list[PolicyState]:
    """As a binding lists them. What waits and what went before are in the mandate's status alone."""
    listed = []
    for state in imposed(mandates).values():
        before = status.policy(state.name)
        since = before.active_since if before.active_digest == state.active_digest else clock.stamp(now)
        blank: Json = {"candidate_digest": None, "gate": None, "message": None, "history": []}
        listed.append(state.model_copy(update=blank | {"active_since": since}))
    return listed


def impose(
    store: Store, mandates: list[JudgeMandate], config: SidecarConfig, last: SidecarConfig | None
) -> SidecarConfig:
    """With the mandates' active revisions in place of any that it had. Their judges are still to be resolved."""
    if config.waiting:
        return config
    active, policies = imposed(mandates), []
    for state in active.values():
        digest = state.active_digest or ""
        revision = store.revision(*names.home_of(state.name), digest)
        configuration = revision.spec.configuration if revision else last and last.copy_of(digest)
        if configuration is None:
            return config.refusing(f"JudgeMandate {state.mandate} has lost the active revision of {state.name}")
        policy = ResolvedPolicy(name=state.name, configuration=configuration, model_name=state.judge or "")
        policies.append(policy.screened_by(Embedder(name=state.embedder) if state.embedder else None))
    own = [policy for policy in config.policies if not names.is_mandated(policy.name)]
    sources = {name: state.mandate for name, state in active.items()}
    # First, so that they mask before the binding's own do, and a refusal is theirs.
    return config.model_copy(update={"policies": policies + own, "mandates": sources})


def tighten(mandates: list[JudgeMandate], config: SidecarConfig) -> SidecarConfig:
    """Without the settings that would let a text past a mandated policy. The sidecar sees to budgets and keys."""
    if not config.mandates:
        return config
    active = [mandate for mandate in mandates if imposed([mandate])]
    blocks = any(p.name in config.mandates and p.configuration.action.type != "Log" for p in config.policies)
    # DuringCall shows the provider a prompt that is then blocked, and Keep does so at the next turn.
    waits = {"pre_check": "BeforeCall"} if blocks else {}
    upstreams = []
    for upstream in config.upstreams:
        routes = [route for route in upstream.unjudged_routes if all(m.allows_unjudged(route) for m in active)]
        upstreams.append(upstream.model_copy(update=waits | {"unjudged_routes": routes}))
    turns = "Replace" if blocks else config.blocked_turns
    return config.model_copy(update={"upstreams": upstreams, "blocked_turns": turns})
