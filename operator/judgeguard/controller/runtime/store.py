"""The controller's view of the cluster."""

from typing import Any

from judgeguard.accounting.shelf import Shelf
from judgeguard.api import names
from judgeguard.api.approval import JudgeApproval
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.suspension import JudgeSuspension
from judgeguard.controller.runtime import views
from judgeguard.kube import kinds
from judgeguard.kube.binding_table import BindingTable
from judgeguard.kube.table import Table, Tags

# The tag of a policy whose cases are in the ConfigMap of this name.
CASES = "cases"


class Store:
    def __init__(self) -> None:
        self.models = Table(kinds.MODELS, JudgeModel.from_stored)
        self.mandates = Table(kinds.MANDATES, JudgeMandate.from_stored)
        self.policies = Table(kinds.POLICIES, JudgePolicy.from_stored, tags=_cases)
        self.bindings = BindingTable(_binding)
        self.revisions = Table(kinds.REVISIONS, JudgeRevision.from_stored, tags=_policy)
        self.approvals = Table(kinds.APPROVALS, JudgeApproval.from_stored, tags=_policy)
        self.suspensions = Table(kinds.SUSPENSIONS, JudgeSuspension.from_stored)
        self.namespaces = Table(kinds.NAMESPACES, views.NamespaceView.of)
        self.pods = Table(kinds.PODS, views.PodView.of, tags=_labels)
        self.config_maps = Table(kinds.CONFIG_MAPS, views.ConfigMapView.of, tags=_labels)
        # These say that they must be guarded, so their namespace is watched whether it has opted in or not.
        self.required_pods = Table(kinds.PODS, lambda _: True, labels=f"{names.REQUIRED_LABEL}=true")
        self.jobs = Table(kinds.JOBS, views.JobView.of, labels=names.JOB_LABEL, tags=_labels)
        self.job_templates = Table(kinds.CRON_JOBS, views.job_template, labels=f"{names.AGENT_EVALUATION_LABEL}=true")
        # No watch feeds these: the leader alone writes ledgers, and reads them once.
        self.books = Shelf()

    def tables(self) -> list[Table[Any]]:
        return [table for table in vars(self).values() if isinstance(table, Table)]

    def labels_of(self, namespace: str) -> dict[str, str]:
        view = self.namespaces.get("", namespace)
        return view.labels if view else {}

    def revision(self, namespace: str, policy: str, digest: str) -> JudgeRevision | None:
        """Only one whose content is what its digest says."""
        found = self.revisions.get(namespace, names.revision_name(policy, digest))
        return found if found and found.spec.digest == digest == found.spec.configuration.digest else None

    def bindings_of(self, namespace: str, policy: str) -> list[JudgeBinding]:
        """Those that list the policy, or still enforce it."""
        return sorted(self.bindings.of_policy(namespace, policy), key=lambda binding: binding.name)

    def mandates_of(self, namespace: str) -> list[JudgeMandate]:
        """Those that select it, exempt or not, oldest first."""
        labels = self.labels_of(namespace)
        selecting = [mandate for mandate in self.mandates if mandate.spec.namespace_selector.matches(labels)]
        return sorted(selecting, key=lambda mandate: (mandate.metadata.creation_timestamp or "", mandate.name))

    def mandating(self, namespace: str, policy: str) -> list[JudgeMandate]:
        """Those that list the policy, or still enforce it."""
        return [mandate for mandate in self.mandates if names.qualified(namespace, policy) in mandate.policy_names()]

    def enforcers(self, namespace: str, policy: str) -> list[JudgeBinding]:
        """The policy's bindings, and a stand-in for each of its mandates."""
        mandates = sorted(self.mandating(namespace, policy), key=lambda mandate: mandate.name)
        return self.bindings_of(namespace, policy) + [mandate.stand_in(namespace) for mandate in mandates]

    def payer(self, namespace: str, policy: str) -> JudgeBinding | None:
        """The binding whose Secret a policy's evaluation uses, and whose usage shows its cost."""
        return min(self.bindings_of(namespace, policy), key=lambda b: not b.spec.credentials_secret_ref, default=None)

    def revisions_of(self, namespace: str, policy: str) -> list[JudgeRevision]:
        return self.revisions.having(namespace, {names.POLICY_LABEL: policy})

    def pods_of_job(self, namespace: str, job: str) -> list[views.PodView]:
        return self.pods.having(namespace, {names.JOB_LABEL: job})

    def pods_around(self, binding: JudgeBinding) -> list[views.PodView]:
        """All that it selects or that carry its sidecar, and perhaps others."""
        wanted = binding.spec.pod_selector.match_labels, {names.BINDING_LABEL: binding.name}
        return list({pod.name: pod for tags in wanted for pod in self.pods.having(binding.namespace, tags)}.values())

    def bindings_around(self, binding: JudgeBinding) -> list[JudgeBinding]:
        """All whose selector or sidecar may meet its own."""
        namespace, labels, table = binding.namespace, binding.spec.pod_selector.match_labels, self.bindings
        found = [*table.near(namespace, labels), *table.having(namespace, labels)]
        for pod in self.pods_around(binding):
            found += table.near(namespace, pod.labels)
            found += filter(None, [table.get(namespace, pod.labels.get(names.BINDING_LABEL, ""))])
        return list({other.name: other for other in found}.values())


def _binding(raw: Json) -> JudgeBinding:
    """Without the earlier periods of a summary, which its book has, and which would be most of its size."""
    usage = raw.get("status", {}).get("usage") or {}
    if usage.get("asOf") and usage.get("history"):
        raw = raw | {"status": raw["status"] | {"usage": usage | {"history": []}}}
    return JudgeBinding.from_stored(raw)


def _labels(view: views.PodView | views.ConfigMapView | views.JobView) -> Tags:
    return view.labels.items()


def _policy(resource: JudgeRevision | JudgeApproval) -> Tags:
    return [(names.POLICY_LABEL, resource.spec.policy or "")]


def _cases(policy: JudgePolicy) -> Tags:
    reference = policy.spec.evaluation.cases.config_map_ref if policy.spec.evaluation else None
    return [(CASES, reference.name)] if reference else []
