"""Counts the bindings that a mandate covers, from what each says of itself."""

import heapq
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple, get_args

from judgeguard.api.binding import JudgeBinding
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.resource import Finding
from judgeguard.api.status.binding import Coverage
from judgeguard.api.status.mandate import MAX_GAPS, Gap, JudgeMandateStatus
from judgeguard.controller.binding.census import list_pods
from judgeguard.controller.runtime.store import Store

MAX_MESSAGE = 400
_Digests = dict[str, str | None]
_NO_BINDING = "No JudgeBinding is here, so no pod is guarded. Apply one, or exempt the namespace."
_ON_ITS_WAY = "The binding has not taken up the active revisions yet."


class _Place(NamedTuple):
    """A Gap, but cheap enough to make for every binding."""

    namespace: str
    binding: str | None
    state: Coverage
    reason: str = ""
    message: str = ""


def counted(store: Store, mandate: JudgeMandate, now: datetime) -> JudgeMandateStatus:
    active = {name: mandate.status.policy(name).active_digest for name in mandate.policy_names()}
    places = [place for name in _selected(store, mandate) for place in _within(store, mandate, active, name, now)]
    counts = Counter(place.state for place in places)
    short = (place for place in places if place.state in ("Uncovered", "Pending"))
    first = heapq.nsmallest(MAX_GAPS, short, key=lambda p: (p.state == "Pending", p.namespace, p.binding or ""))
    gaps = [Gap(**place._replace(message=place.message[:MAX_MESSAGE])._asdict()) for place in first]
    fields = {state.lower(): counts[state] for state in get_args(Coverage)}
    return mandate.status.model_copy(update=fields | {"gaps": gaps})


def finding(status: JudgeMandateStatus) -> Finding:
    if status.uncovered:
        gap = status.gaps[0]
        where = "/".join(filter(None, (gap.namespace, gap.binding)))
        message = f"{status.uncovered} uncovered, which status.gaps lists. {where}: {gap.message}"
        return Finding("NoGaps", False, "Uncovered", message)
    if not (status.covered or status.pending or status.exempt):
        message = "No namespace matches namespaceSelector. Compare it with: kubectl get namespaces --show-labels"
        return Finding("NoGaps", False, "NoNamespacesSelected", message)
    return Finding("NoGaps", True, "NoneUncovered", "Every selected namespace is covered, pending or exempt.")


def _selected(store: Store, mandate: JudgeMandate) -> Iterator[str]:
    for view in store.namespaces:
        if not view.terminating and mandate.spec.namespace_selector.matches(view.labels):
            yield view.labels["kubernetes.io/metadata.name"]


def _within(store: Store, mandate: JudgeMandate, active: _Digests, namespace: str, now: datetime) -> Iterator[_Place]:
    bindings = store.bindings.within(namespace)
    if mandate.exemption(namespace, now):
        yield from [_Place(namespace, None, "Exempt")] * max(len(bindings), 1)
        return
    yield from (_of_binding(mandate.name, active, binding) for binding in bindings)
    if not bindings:
        yield _Place(namespace, None, "Uncovered", "NoBinding", _NO_BINDING)
    elif mandate.spec.pod_selector:
        # They started before the mandate, or their binding has let them go since.
        required = (pod for pod in store.pods.within(namespace) if pod.live and mandate.requires_binding(pod.labels))
        if unbound := [pod for pod in required if not store.bindings.selecting(namespace, pod.labels)]:
            message = f"No JudgeBinding selects {list_pods(unbound)}. Widen a binding's podSelector, or add a binding."
            yield _Place(namespace, None, "Uncovered", "UnboundPods", message)


def _of_binding(mandate: str, active: _Digests, binding: JudgeBinding) -> _Place:
    status, where = binding.status, (binding.namespace, binding.name)
    standing = next((each for each in status.mandates or () if each.name == mandate), None)
    if standing and standing.state in ("Uncovered", "Pending"):
        return _Place(*where, standing.state, standing.reason, standing.message)
    enforced = {state.name: state.active_digest for state in status.policies}
    current = all(active.values()) and active.items() <= enforced.items()
    if standing and standing.state == "Covered" and current and status.describes(binding.metadata):
        return _Place(*where, "Covered")
    return _Place(*where, "Pending", "Publishing", _ON_ITS_WAY)
