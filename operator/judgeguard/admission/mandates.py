"""The pods that a mandate refuses, and what the authors of mandates and bindings should know as they apply them."""

from collections.abc import Iterator

from judgeguard import clock
from judgeguard.admission.denial import Denied
from judgeguard.admission.lookup import Lookup
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.policy import JudgePolicy


async def check_unbound(lookup: Lookup, namespace: str, pod: Json) -> None:
    """For a pod that no binding selects."""
    pod_labels = pod["metadata"].get("labels", {})
    if await lookup.may_require_binding(pod_labels):
        requiring = [mandate for mandate in await lookup.mandates() if mandate.requires_binding(pod_labels)]
        labels, now = await lookup.namespace_labels(namespace), clock.now()
        if mandate := next((each for each in requiring if each.applies(namespace, labels, now)), None):
            raise Denied(
                f"JudgeMandate {mandate.name} requires this pod to be guarded, but no JudgeBinding selects it. "
                "Apply a binding whose podSelector matches it."
            )


async def binding_warnings(lookup: Lookup, binding: JudgeBinding, labels: dict[str, str]) -> list[str]:
    routes, now = [route for upstream in binding.spec.upstreams for route in upstream.unjudged_routes], clock.now()
    return [
        f"JudgeMandate {mandate.name} keeps {closed} closed, unless its allowedUnjudgedRoutes comes to list it"
        for mandate in (await lookup.mandates() if routes else [])
        if mandate.applies(binding.namespace, labels, now)
        and (closed := next((route for route in routes if not mandate.allows_unjudged(route)), None))
    ]


async def mandate_warnings(lookup: Lookup, mandate: JudgeMandate) -> list[str]:
    """None of it is refused: GitOps applies in any order, and applies an exemption again after its end."""
    policies = {
        names.qualified(home, policy.name): policy
        for home in {entry.namespace for entry in mandate.spec.policies}
        for policy in await lookup.policies(home, {e.name for e in mandate.spec.policies if e.namespace == home})
    }
    warnings = [text for entry in mandate.spec.policies for text in _of_policy(entry.key, policies.get(entry.key))]
    if ended := [each.namespace for each in mandate.spec.exemptions if each.seconds_left(clock.now()) <= 0]:
        warnings.append(f"{len(ended)} of the exemptions have ended and can be removed, such as that of {ended[0]}")
    return warnings


def _of_policy(name: str, policy: JudgePolicy | None) -> Iterator[str]:
    if policy is None:
        yield f"JudgePolicy {name} does not exist yet"
    elif policy.spec.judge and policy.spec.on_error == "Allow":
        yield f"{name} has onError: Allow, so calls pass where a tenant cuts pods off from the judge"
