"""The manifests of one attempt to evaluate a revision."""

import base64
import math
from dataclasses import dataclass

from judgeguard.api import names
from judgeguard.api.base import Json, seconds
from judgeguard.api.revision import JudgeRevision, Run
from judgeguard.api.spec.evaluation import Evaluation
from judgeguard.api.spec.identity import IdentityProvider
from judgeguard.controller.attempts import JOB_TTL
from judgeguard.kube import pods
from judgeguard.kube.pods import PodSettings
from judgeguard.protocol.job_input import CASES_FILE, JobInput
from judgeguard.protocol.sidecar_config import OperatorLink, ResolvedPolicy

CASES_PER_SHARD = 1000
# What a cloud's webhook must see on a pod before it gives the pod its service account's identity.
IDENTITY_LABELS: dict[IdentityProvider, dict[str, str]] = {"Azure": {"azure.workload.identity/use": "true"}}


@dataclass(frozen=True)
class CaseSet:
    """Cases on a volume or at a URL are known to the operator by their checksum alone."""

    hash: str
    count: int | None = None
    packed: bytes | None = None


@dataclass(frozen=True, kw_only=True)
class Task:
    """What to evaluate, on what, and with whose keys or identity."""

    revision: JudgeRevision
    policy: ResolvedPolicy
    evaluation: Evaluation
    cases: CaseSet
    secret: str | None
    service_account: str | None = None

    @property
    def shards(self) -> int:
        wanted = self.evaluation.shards or math.ceil((self.cases.count or 1) / CASES_PER_SHARD)
        return min(wanted, self.cases.count or wanted, 100)


def _metadata(task: Task, run: Run, name: str) -> Json:
    labels = {
        names.MANAGED_LABEL: "true",
        names.POLICY_LABEL: task.policy.name,
        names.DIGEST_LABEL: names.short(task.revision.spec.digest),
        names.JOB_LABEL: run.job,
    }
    owners = [task.revision.owner_reference()]
    return {"name": name, "namespace": task.revision.namespace, "labels": labels, "ownerReferences": owners}


def input_config_map(task: Task, run: Run, link: OperatorLink) -> Json:
    """The Job gets its own copy of the cases, so an edit while it runs cannot change what it measures."""
    evaluation = task.evaluation
    job_input = JobInput(
        policy=task.policy,
        cases_hash=task.cases.hash,
        volume=evaluation.cases.volume,
        url=evaluation.cases.url,
        samples=evaluation.samples,
        concurrency=evaluation.concurrency,
        shards=run.shards,
        operator=link,
    )
    return {
        "metadata": _metadata(task, run, names.job_input_name(run.job)),
        "immutable": True,
        "data": {names.CONFIG_FILE: job_input.model_dump_json(exclude_defaults=True)},
        "binaryData": {CASES_FILE: base64.b64encode(task.cases.packed).decode()} if task.cases.packed else {},
    }


def job(task: Task, run: Run, settings: PodSettings) -> Json:
    volumes = pods.volumes(config_map=names.job_input_name(run.job), secret=task.secret)
    container = pods.container(
        settings, module="judgeguard.evaluation", mounted=volumes, resources=settings.evaluation_resources
    )
    if volume := task.evaluation.cases.volume:
        volumes.append({"name": "cases", "persistentVolumeClaim": {"claimName": volume.claim_name, "readOnly": True}})
        container["volumeMounts"].append({"name": "cases", "mountPath": names.CASES_DIR, "readOnly": True})
    metadata = _metadata(task, run, run.job)
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        # The pod stops calling its judge at once, and has this long to report what it has spent.
        "terminationGracePeriodSeconds": 10,
        "imagePullSecrets": settings.pull_secrets,
        "containers": [container],
        "volumes": volumes,
    }
    labels = dict(metadata["labels"])
    if task.service_account:
        pod["serviceAccountName"] = task.service_account
        for identity in task.policy.needed_identities().values():
            labels |= IDENTITY_LABELS.get(identity.provider, {})
    spec = {
        "completionMode": "Indexed",
        "completions": run.shards,
        "parallelism": min(run.shards, task.evaluation.parallelism),
        # The operator retries, so that each failure is reported with its cause.
        "backoffLimit": 0,
        "activeDeadlineSeconds": math.ceil(seconds(task.evaluation.deadline)),
        "ttlSecondsAfterFinished": JOB_TTL,
        "template": settings.evaluation_placement.template(labels, pod),
    }
    return {"metadata": metadata, "spec": spec}
