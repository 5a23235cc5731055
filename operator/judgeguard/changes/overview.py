"""What is enforced, what waits, and which pods were refused."""

from typing import NamedTuple

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.policy import JudgePolicy
from judgeguard.kube import kinds
from judgeguard.kube.client import tolerate
from judgeguard.kube.connection import Connection


class Overview(NamedTuple):
    bindings: list[JudgeBinding]
    unbound: list[JudgePolicy]
    refused: list[Json]

    @property
    def stalled(self) -> bool:
        return any(
            r.status.health(r.metadata).state == "Stalled" for kind in (self.bindings, self.unbound) for r in kind
        )


def read_overview(cluster: Connection, namespace: str, binding: str | None) -> Overview:
    refused = refused_pods(cluster, namespace)
    if binding:
        return Overview([cluster.one(JudgeBinding, namespace, binding)], [], refused)
    bindings = cluster.all(JudgeBinding, namespace)
    bound = {(b.namespace, entry.name) for b in bindings for entry in b.spec.policies}
    unbound = [policy for policy in cluster.all(JudgePolicy, namespace) if (policy.namespace, policy.name) not in bound]
    return Overview(bindings, unbound, refused)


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
        if event["reason"] == "FailedCreate" and (by_anyone or f".{names.GROUP}" in event.get("message", ""))
    ]
