"""From the name that a user gives to the pods that it stands for, or to why there are none."""

import re
from collections.abc import Iterator

from judgeguard.api.base import Json
from judgeguard.api.errors import InputError
from judgeguard.changes.overview import refused_pods
from judgeguard.controller.runtime.views import PodView
from judgeguard.doctor.diagnosis import Diagnosis, attempt, some
from judgeguard.doctor.pods import PodDoctor
from judgeguard.kube import kinds
from judgeguard.kube.connection import Connection
from judgeguard.manifests.writing import check_namespace

# A name with no kind is looked for in this order.
_KINDS = {
    "Pod": (kinds.PODS, "po"),
    "Deployment": (kinds.WORKLOADS["Deployment"], "deploy"),
    "StatefulSet": (kinds.WORKLOADS["StatefulSet"], "sts"),
    "DaemonSet": (kinds.WORKLOADS["DaemonSet"], "ds"),
    "ReplicaSet": (kinds.REPLICA_SETS, "rs"),
    "Job": (kinds.JOBS, "job"),
    "CronJob": (kinds.CRON_JOBS, "cj"),
}
_MAKES = {"Deployment": "ReplicaSet", "CronJob": "Job"}


def check_workload(cluster: Connection, given: str) -> Iterator[Diagnosis]:
    spelled, _, name = given.rpartition("/")
    word = spelled.lower().partition(".")[0]
    possible = [kind for kind, (api, short) in _KINDS.items() if word in ("", kind.lower(), api.plural, short)]
    if not (possible and re.fullmatch(r"[a-z0-9][-a-z0-9.]{0,252}", name)):
        forms = ", ".join(f"{short}/NAME" for _, short in _KINDS.values())
        raise InputError(f"{given[:80]!r} names no pod or workload; write NAME, or one of {forms}")
    check_namespace("--namespace", cluster.namespace)
    return attempt("pod", _check(cluster, possible, name))


def _check(cluster: Connection, possible: list[str], name: str) -> Iterator[Diagnosis]:
    for kind in possible:
        if found := cluster.get(_KINDS[kind][0], cluster.namespace, name):
            doctor = PodDoctor(cluster)
            yield from doctor.check_pod(found) if kind == "Pod" else _check_owner(cluster, doctor, kind, found)
            yield from attempt("judges", doctor.check_judges())
            return
    raise InputError(
        f"there is no {possible[0] if len(possible) == 1 else 'pod or workload'} {name} in {cluster.namespace}; check "
        "the name and -n. A pod that admission refuses never exists, so name its workload, as in deploy/NAME"
    )


def _check_owner(cluster: Connection, doctor: PodDoctor, kind: str, workload: Json) -> Iterator[Diagnosis]:
    makers, maker_kind = [workload], _MAKES.get(kind, kind)
    if kind in _MAKES:
        makers = _owned(cluster.items(_KINDS[maker_kind][0], cluster.namespace), [workload])
    pods = [pod for pod in _owned(cluster.items(kinds.PODS, cluster.namespace), makers) if PodView.of(pod).live]
    wanting = {f"{maker_kind}/{maker['metadata']['name']}": maker for maker in makers if _wants_pods(maker)}
    yield from _refusals(cluster, wanting)
    if not pods:
        message = f"{kind} {workload['metadata']['name']} has no pod, so its template is checked."
        yield Diagnosis("pod", "problem" if wanting else "warning", message)
        template = workload["spec"].get("jobTemplate", workload)["spec"]["template"]
        yield from doctor.check_template({"metadata": {}} | template)
    # Replicas mostly say the same, so each line is given once, with the pods that it is true of.
    said: dict[Diagnosis, list[str]] = {}
    for pod in pods:
        for diagnosis in doctor.check_pod(pod):
            said.setdefault(diagnosis, []).append(pod["metadata"]["name"])
    for diagnosis, names in said.items():
        yield (
            diagnosis if len(names) == len(pods) else diagnosis._replace(message=f"{some(names)}: {diagnosis.message}")
        )


def _refusals(cluster: Connection, wanting: dict[str, Json]) -> Iterator[Diagnosis]:
    """By anyone, since it may be the sidecar that takes a pod past a quota."""
    events = {each["workload"]: each["message"] for each in refused_pods(cluster, cluster.namespace, by_anyone=True)}
    for name, maker in wanting.items():
        # Events last an hour. Only a ReplicaSet also keeps the refusal in its status.
        kept = (
            c.get("message") for c in maker.get("status", {}).get("conditions", []) if c["type"] == "ReplicaFailure"
        )
        if why := events.get(name) or next(kept, None):
            fix = "Put that right. Kubernetes then tries again by itself."
            yield Diagnosis("admission", "problem", f"A pod of {name} was refused: {why}", fix)


def _owned(items: list[Json], owners: list[Json]) -> list[Json]:
    uids = {owner["metadata"]["uid"] for owner in owners}
    return [item for item in items if any(ref["uid"] in uids for ref in item["metadata"].get("ownerReferences", []))]


def _wants_pods(maker: Json) -> bool:
    """An Event outlives the refusal, as when a fix has made a new ReplicaSet."""
    spec, status = maker["spec"], maker.get("status", {})
    if "replicas" in spec:
        return bool(spec["replicas"] > status.get("replicas", 0))
    if "desiredNumberScheduled" in status:
        return bool(status["desiredNumberScheduled"] > status["currentNumberScheduled"])
    return "completionTime" not in status
