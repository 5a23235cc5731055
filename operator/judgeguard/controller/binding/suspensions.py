"""Which of a binding's policies are suspended, and what its status remembers of that."""

from collections.abc import Iterable
from datetime import datetime

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.resource import Finding
from judgeguard.api.status.suspension import SuspensionSpan
from judgeguard.api.suspension import JudgeSuspension, in_force
from judgeguard.controller.runtime.store import Store
from judgeguard.protocol.sidecar_config import SidecarConfig, Suspension

MAX_ENDED = 20


def of_policies(store: Store, namespace: str, policies: Iterable[str], now: datetime) -> dict[str, JudgeSuspension]:
    """Only one in a policy's own namespace counts, so a tenant cannot suspend a mandated `namespace/name`."""
    found = {}
    for policy in policies:
        home, name = names.home_of(policy, namespace)
        if lasting := in_force(store.suspensions.within(home), name, now):
            found[policy] = lasting[0]
    return found


def told(store: Store, namespace: str, config: SidecarConfig, now: datetime) -> SidecarConfig:
    """That configuration with the suspensions as they stand now."""
    found = of_policies(store, namespace, (policy.name for policy in config.policies), now)
    listed = [Suspension(policy=policy, name=each.name, until=each.ends) for policy, each in found.items()]
    return config.model_copy(update={"suspensions": listed})


def next_spans(known: list[SuspensionSpan], found: dict[str, JudgeSuspension], now: datetime) -> list[SuspensionSpan]:
    """Those in force, and then the latest that have ended."""
    stamp, lasting = clock.stamp(now), [span for span in known if not span.ended]
    current = []
    for policy, each in found.items():
        said = {"suspended_by": each.spec.suspended_by, "reason": each.spec.reason}
        new = SuspensionSpan(policy=policy, name=each.name, since=stamp, until=clock.stamp(each.ends), **said)
        current.append(next((old for old in lasting if old.model_copy(update={"since": stamp}) == new), new))
    ending = [
        span.model_copy(update={"ended": True, "until": min(span.until, stamp)})
        for span in lasting
        if span not in current
    ]
    return current + [*ending, *(span for span in known if span.ended)][:MAX_ENDED]


def findings(spans: list[SuspensionSpan]) -> list[Finding]:
    lasting = [f"{span.policy} only logs {span.words()}" for span in spans if not span.ended]
    return [Finding("Suspended", True, "PolicySuspended", "; ".join(lasting))] if lasting else []


def news(before: list[SuspensionSpan], after: list[SuspensionSpan]) -> list[tuple[str, str]]:
    """The reasons and messages of Events. The condition makes one only for the first suspension, and none at an end."""
    was, now = ({span.policy: span for span in spans if not span.ended} for spans in (before, after))
    more = [span for policy, span in now.items() if was and span != was.get(policy)]
    return [
        *(("PolicySuspended", f"{span.policy} only logs {span.words()}") for span in more),
        *(("SuspensionEnded", f"{policy} is no longer suspended.") for policy in was if policy not in now),
    ]
