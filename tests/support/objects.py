"""Objects as the operator's pure functions take them."""

from datetime import UTC, datetime, timedelta

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.configuration import resolve
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision, Run
from judgeguard.api.status.usage import UsageRow
from judgeguard.controller.runtime.views import PodView
from judgeguard.kube.pods import PodSettings
from judgeguard.protocol.reports import Report, Sender
from tests.support import manifests

NOW = datetime(2026, 3, 14, 12, tzinfo=UTC)
TODAY = "2026-03-14"
RESOURCES = {"requests": {"cpu": "20m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}}
SETTINGS = PodSettings(image="judgeguard:test", sidecar_resources=RESOURCES, evaluation_resources=RESOURCES)


def ago(seconds):
    return clock.stamp(NOW - timedelta(seconds=seconds))


def stored(kind, manifest, status=None, **metadata):
    defaults = {"namespace": "team", "uid": f"uid-{manifest['metadata']['name']}", "generation": 1}
    return kind.from_stored(manifest | {"metadata": manifest["metadata"] | defaults | metadata, "status": status})


def model(name="judge", **spec):
    return stored(JudgeModel, manifests.model(name, **spec), namespace="")


def policy(status=None, **spec):
    return stored(JudgePolicy, manifests.policy(**spec), status)


def binding(name="agent", status=None, **spec):
    return stored(JudgeBinding, manifests.binding(name, **spec), status)


def with_status(resource, **fields):
    return resource.model_copy(update={"status": resource.status.model_copy(update=fields)})


def revision(author=None, judge=None, status=None, **spec):
    configuration = resolve(policy(**spec).spec, (judge or model()).spec)
    digest = configuration.digest
    content = {"policy": "banking", "digest": digest, "modelName": "judge", "author": author}
    manifest = manifests.resource(
        "JudgeRevision", names.revision_name("banking", digest), content | {"configuration": configuration.canonical()}
    )
    return stored(JudgeRevision, manifest, status)


def run(phase="Passed", **fields):
    defaults = {"key": "k", "cases_hash": "h", "message": "m", "job": "job-1", "attempt": 1, "shards": 1}
    return Run(**defaults | {"phase": phase, "started_at": ago(60)} | fields)


def row(**fields):
    labels = {"policy": "banking", "digest": "d", "judge": "judge", "scope": "Llm", "stage": "Pre"}
    return UsageRow(**labels | {"purpose": "enforcement", "checks": 1, "calls": 1, "units": "0.1"} | fields)


def report(sequence=1, **fields):
    defaults = {"instance": "a", "version": "0.1.0", "config_id": "c", "day": TODAY, "rows": [row()]}
    return Report(**defaults | {"sequence": sequence} | fields)


def caller(pod="pod", namespace="team", labels=None):
    return Sender(namespace, pod, f"uid-{pod}", {names.BINDING_LABEL: "agent"} | (labels or {}), None)


def pod(name="pod", labels=None, **spec):
    metadata = {"name": name, "labels": {"app": "agent"} if labels is None else labels}
    spec = {"containers": [{"name": "agent", "image": "agent:1"}]} | spec
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def pod_view(name="pod", **fields):
    defaults = {"uid": f"uid-{name}", "created": ago(3600), "labels": {"app": "agent"}, "annotations": {}}
    return PodView(name=name, **defaults | fields)


def stateful_set(name="agent"):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod()["spec"]}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name}, "spec": spec}


def owned_by(workload, manifest):
    owner = {"apiVersion": "apps/v1", "kind": workload["kind"], "controller": True}
    owner |= {field: workload["metadata"][field] for field in ("name", "uid")}
    return manifest | {"metadata": manifest["metadata"] | {"ownerReferences": [owner]}}
