"""Which keys a change to an object wakes."""

from collections.abc import Iterable

from judgeguard.api import names
from judgeguard.api.approval import JudgeApproval
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.suspension import JudgeSuspension
from judgeguard.controller.runtime.queue import Key, Queue
from judgeguard.controller.runtime.store import CASES, Store
from judgeguard.controller.runtime.views import ConfigMapView, JobView, NamespaceView, PodView
from judgeguard.kube.binding_table import policy_names

# What changes many times a second waits for more of the same.
SETTLE = 0.5
# Each change of an agent's pod would otherwise be a write of the binding's status, which costs more than the pod did.
POD_SETTLE = 2.0
MODEL_SETTLE = 2.0
# A mandate's count looks at all of its bindings.
TALLY_SETTLE = 1.0


class Triggers:
    def __init__(self, store: Store, queue: Queue) -> None:
        self._store = store
        self._queue = queue
        store.models.on_change = self._model
        store.mandates.on_change = self._mandate
        store.policies.on_change = self._policy
        store.bindings.on_change = self._binding
        store.revisions.on_change = self._revision
        store.approvals.on_change = self._approval
        store.suspensions.on_change = self._suspension
        store.namespaces.on_change = self._namespace
        store.pods.on_change = self._pod
        store.required_pods.on_change = lambda namespace, *_: queue.add(Key("namespace", namespace, ""))
        store.config_maps.on_change = self._config_map
        store.jobs.on_change = self._job
        store.job_templates.on_change = self._job_template

    def everything(self) -> None:
        self._mandates(self._store.mandates)
        for namespace in self._store.namespaces:
            self._all_in(namespace.labels["kubernetes.io/metadata.name"])

    def _model(self, _: str, name: str, old: JudgeModel | None, new: JudgeModel | None) -> None:
        self._queue.add_after(Key("model", "", name), 0)
        if not (old and new and old.spec == new.spec):
            if old:
                self._callers_of(name)
            # Any policy's status may list it among the judges that it could use.
            self.everything()

    def _callers_of(self, model: str) -> None:
        """The edit may be a withdrawal, which goes ahead of all routine work."""
        for namespace in (view.labels["kubernetes.io/metadata.name"] for view in self._store.namespaces):
            for view in self._store.config_maps.within(namespace):
                if _mentions(view, model):
                    self._queue.add(Key("binding", namespace, view.labels[names.BINDING_LABEL]), urgent=True)
            for job in self._store.jobs.within(namespace):
                policy, digest = job.labels.get(names.POLICY_LABEL, ""), job.labels.get(names.DIGEST_LABEL, "")
                revision = self._store.revisions.get(namespace, names.revision_name(policy, digest))
                named = (revision.spec.model_name, revision.spec.embedder_name) if revision else ()
                if model in named and not (job.complete or job.failed):
                    self._queue.add(Key("policy", namespace, policy), urgent=True)

    def _mandate(self, _: str, name: str, old: JudgeMandate | None, new: JudgeMandate | None) -> None:
        if old and new and (old.spec, old.status.policies) == (new.spec, new.status.policies):
            self._mandates([new], after=TALLY_SETTLE)
            return
        self._queue.add(Key("mandate", "", name))
        both = list(filter(None, (old, new)))
        for policy in {policy for mandate in both for policy in mandate.policy_names()}:
            self._queue.add(Key("policy", *names.home_of(policy)))
        if old and new and _imposes(old) == _imposes(new):
            return
        for namespace in self._store.namespaces:
            if any(mandate.spec.namespace_selector.matches(namespace.labels) for mandate in both):
                self._sidecars_in(namespace.labels["kubernetes.io/metadata.name"])

    def _policy(self, namespace: str, name: str, old: JudgePolicy | None, new: JudgePolicy | None) -> None:
        self._policy_and_bindings(namespace, name)
        self._models(policy.spec.model_name for policy in (old, new) if policy and policy.spec.judge)
        self._models(policy.spec.embedder_name for policy in (old, new) if policy and policy.spec.screen)

    def _revision(self, namespace: str, _: str, old: JudgeRevision | None, new: JudgeRevision | None) -> None:
        for revision in filter(None, (old, new)):
            self._policy_and_bindings(namespace, revision.spec.policy)
        self._downstream(namespace)

    def _approval(self, namespace: str, _: str, old: JudgeApproval | None, new: JudgeApproval | None) -> None:
        for policy in filter(None, (approval.spec.policy for approval in (old, new) if approval)):
            self._bindings(namespace, self._store.bindings_of(namespace, policy))
            self._mandates(self._store.mandating(namespace, policy))

    def _suspension(self, namespace: str, _: str, old: JudgeSuspension | None, new: JudgeSuspension | None) -> None:
        policies = {suspension.spec.policy for suspension in (old, new) if suspension}
        for binding in (each for policy in policies for each in self._store.bindings_of(namespace, policy)):
            self._queue.add(Key("binding", namespace, binding.name), urgent=True)
        for view in self._store.config_maps.within(namespace):
            if any(_mentions(view, policy) for policy in policies):
                self._queue.add(Key("binding", namespace, view.labels[names.BINDING_LABEL]), urgent=True)
        mandates = [mandate for policy in policies for mandate in self._store.mandating(namespace, policy)]
        self._mandates(mandates)
        for other in self._store.namespaces if mandates else []:
            if any(mandate.spec.namespace_selector.matches(other.labels) for mandate in mandates):
                self._sidecars_in(other.labels["kubernetes.io/metadata.name"], urgent=True)

    def _binding(self, namespace: str, name: str, old: JudgeBinding | None, new: JudgeBinding | None) -> None:
        if old and new and _only_the_summary_differs(old, new):
            return
        if not (old and new and _coverage(old) == _coverage(new)):
            self._mandates(self._store.mandates_of(namespace), after=TALLY_SETTLE)
        if old and new and (old.spec, old.status.own_policies) == (new.spec, new.status.own_policies):
            if old.status.policies != new.status.policies:
                self._models_of(old, new)
            only_counts = old.status.with_summary(new.status).model_copy(update={"pods": new.status.pods}) == new.status
            self._queue.add_after(Key("binding", namespace, name), POD_SETTLE if only_counts else SETTLE)
            return
        self._queue.add(Key("binding", namespace, name))
        self._downstream(namespace)
        if not (old and new and old.spec.pod_selector == new.spec.pod_selector):
            for binding in filter(None, (old, new)):
                self._bindings(namespace, self._store.bindings_around(binding))
        self._models_of(old, new)
        for binding in filter(None, (old, new)):
            for policy in policy_names(binding):
                self._queue.add(Key("policy", namespace, policy))

    def _namespace(self, _: str, name: str, old: NamespaceView | None, new: NamespaceView | None) -> None:
        # Its labels say which judges it may use.
        self._sidecars_in(name, urgent=bool(old and new and old.labels != new.labels))
        self._all_in(name)
        self._mandates(self._store.mandates, after=TALLY_SETTLE)

    def _pod(self, namespace: str, _: str, old: PodView | None, new: PodView | None) -> None:
        for pod in filter(None, (old, new)):
            self._owners(namespace, pod.labels, after=SETTLE if names.JOB_LABEL in pod.labels else POD_SETTLE)
            for binding in self._store.bindings.selecting(namespace, pod.labels):
                self._queue.add_after(Key("binding", namespace, binding.name), POD_SETTLE)
            requiring = (each for each in self._store.mandates_of(namespace) if each.requires_binding(pod.labels))
            self._mandates(requiring, after=POD_SETTLE)

    def _config_map(self, namespace: str, name: str, old: ConfigMapView | None, new: ConfigMapView | None) -> None:
        for config_map in filter(None, (old, new)):
            self._owners(namespace, config_map.labels)
            if config_map.spend and (payer := self._store.payer(namespace, config_map.spend.row.policy)):
                self._queue.add_after(Key("binding", namespace, payer.name), POD_SETTLE)
        if name.startswith(names.SIDECAR_PREFIX):
            self._queue.add(Key("binding", namespace, name.removeprefix(names.SIDECAR_PREFIX)))
        for policy in self._store.policies.having(namespace, {CASES: name}):
            self._queue.add(Key("policy", namespace, policy.name))
        # A judge may have been withdrawn while no replica led.
        if new and not old and any(_mentions(new, m.name) for m in self._store.models if not m.spec.approved):
            self._queue.add(Key("binding", namespace, new.labels[names.BINDING_LABEL]), urgent=True)

    def _job(self, namespace: str, _: str, old: JobView | None, new: JobView | None) -> None:
        for job in filter(None, (old, new)):
            self._owners(namespace, job.labels)

    def _job_template(self, namespace: str, _: str, old: Json | None, new: Json | None) -> None:
        self._bindings(namespace, self._store.bindings.within(namespace))

    def _owners(self, namespace: str, labels: dict[str, str], after: float = 0) -> None:
        if policy := labels.get(names.POLICY_LABEL):
            self._queue.add_after(Key("policy", namespace, policy), after)
        if binding := labels.get(names.BINDING_LABEL):
            self._queue.add_after(Key("binding", namespace, binding), after)

    def _policy_and_bindings(self, namespace: str, policy: str) -> None:
        self._queue.add(Key("policy", namespace, policy))
        self._bindings(namespace, self._store.bindings_of(namespace, policy))
        self._mandates(self._store.mandating(namespace, policy))

    def _mandates(self, mandates: Iterable[JudgeMandate], after: float = 0) -> None:
        for mandate in mandates:
            self._queue.add_after(Key("mandate", "", mandate.name), after)

    def _bindings(self, namespace: str, bindings: Iterable[JudgeBinding]) -> None:
        for binding in bindings:
            self._queue.add(Key("binding", namespace, binding.name))

    def _downstream(self, namespace: str) -> None:
        """Only a binding that has a candidate can be moved by a change upstream."""
        for binding in self._store.bindings.promoting_from(namespace):
            if any(state.candidate_digest for state in binding.status.policies):
                self._queue.add(Key("binding", binding.namespace, binding.name))

    def _models_of(self, *bindings: JudgeBinding | None) -> None:
        states = [state for binding in bindings if binding for state in binding.status.policies]
        self._models(filter(None, (model for state in states for model in (state.judge, state.embedder))))

    def _models(self, models: Iterable[str]) -> None:
        for model in models:
            self._queue.add_after(Key("model", "", model), MODEL_SETTLE)

    def _all_in(self, namespace: str) -> None:
        self._sidecars_in(namespace)
        for policy in self._store.policies.within(namespace):
            self._queue.add(Key("policy", namespace, policy.name))
        for config_map in self._store.config_maps.within(namespace):
            self._owners(namespace, config_map.labels)

    def _sidecars_in(self, namespace: str, *, urgent: bool = False) -> None:
        self._queue.add(Key("namespace", namespace, ""))
        for each in self._store.bindings.within(namespace):
            self._queue.add(Key("binding", namespace, each.name), urgent=urgent)
        # These lead to the sidecars of bindings that have been deleted.
        for config_map in self._store.config_maps.within(namespace):
            if binding := config_map.labels.get(names.BINDING_LABEL):
                self._queue.add(Key("binding", namespace, binding), urgent=urgent)


def _mentions(view: ConfigMapView, name: str) -> bool:
    """Whether it is for sidecars, and may have a JudgeModel or a policy of that name."""
    return names.BINDING_LABEL in view.labels and f'"{name}"' in (view.data or {}).get(names.CONFIG_FILE, "")


def _imposes(mandate: JudgeMandate) -> object:
    """All that its bindings depend on. A candidate that waits is none of it."""
    waiting = {"candidate_digest", "gate", "message"}
    return mandate.spec, [state.model_dump(exclude=waiting) for state in mandate.status.policies]


def _only_the_summary_differs(old: JudgeBinding, new: JudgeBinding) -> bool:
    metadata = old.metadata.model_copy(update={"resource_version": new.metadata.resource_version})
    return (metadata, old.spec, old.status.with_summary(new.status)) == (new.metadata, new.spec, new.status)


def _coverage(binding: JudgeBinding) -> object:
    status = binding.status
    return binding.metadata.generation, status.observed_generation, status.mandates, status.policies
