"""What is enforced, what waits, and which pods were refused."""

from typing import NamedTuple

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.mandate import STAND_IN_PREFIX, JudgeMandate
from judgeguard.api.policy import JudgePolicy
from judgeguard.changes.revisions import mandates_from
from judgeguard.kube import kinds
from judgeguard.kube.client import tolerate
from judgeguard.kube.connection import Connection


class Overview(NamedTuple):
    bindings: list[JudgeBinding]
    unbound: list[JudgePolicy]
    refused: list[Json]
    # Those whose policies are kept here.
    mandates: list[JudgeMandate]

    @property
    def stalled(self) -> bool:
        listed = self.bindings, self.unbound, self.mandates
        return any(r.status.health(r.metadata).state == "Stalled" for kind in listed for r in kind)


def read_overview(cluster: Connection, namespace: str, binding: str | None) -> Overview:
    if binding and binding.startswith(STAND_IN_PREFIX):
        return Overview([], [], [], [cluster.one(JudgeMandate, "", binding.removeprefix(STAND_IN_PREFIX))])
    refused = refused_pods(cluster, namespace)
    if binding:
        return Overview([cluster.one(JudgeBinding, namespace, binding)], [], refused, [])
    bindings, mandates = cluster.all(JudgeBinding, namespace), mandates_from(cluster, namespace)
    bound = {(b.namespace, entry.name) for b in bindings for entry in b.spec.policies}
    bound |= {names.home_of(name) for mandate in mandates for name in mandate.policy_names()}
    unbound = [policy for policy in cluster.all(JudgePolicy, namespace) if (policy.namespace, policy.name) not in bound]
    return Overview(bindings, unbound, refused, mandates)


def refused_pods(cluster: Connection, namespace: str, *, by_anyone: bool = False) -> list[Json]:
    """A pod that admission refuses never exists. Its only trace is an Event on the workload that wanted it."""
    latest: dict[str, Json] = {}
    with tolerate(403):
        for reason in ("SuccessfulCreate", "FailedCreate"):
            for event in cluster.items(kinds.EVENTS, namespace, fields=f"reason={reason}"):
                known = latest.setdefault(event["involvedObject"].get("uid", ""), event)
                if (event.get("lastTimestamp") or "") > (known.get("lastTimestamp") or ""):
                    latest[event["involvedObject"].get("uid", "")] = event
    return [
        {
            "namespace": event["metadata"]["namespace"],
            "workload": f"{event['involvedObject']['kind']}/{event['involvedObject']['name']}",
            "time": event.get("lastTimestamp"),
            "message": event.get("message", "").rpartition("denied the request: ")[2],
        }
        for event in latest.values()
        if event["reason"] == "FailedCreate" and (by_anyone or _is_ours(event.get("message", "")))
    ]


def _is_ours(refusal: str) -> bool:
    return f".{names.GROUP}" in refusal or "JudgeMandate " in refusal
