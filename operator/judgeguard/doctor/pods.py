"""Why a pod is not guarded or not ready, in the order in which a pod meets each obstacle."""

from collections.abc import Iterator
from functools import cache, cached_property

from judgeguard import __version__
from judgeguard.admission.denial import Denied
from judgeguard.admission.pods import binding_for, check_injectable
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.spec.selector import Selector
from judgeguard.api.status.binding import SidecarState
from judgeguard.controller.runtime.views import PodView
from judgeguard.doctor.containers import check_containers
from judgeguard.doctor.diagnosis import Diagnosis, attempt
from judgeguard.doctor.judges import check_judges
from judgeguard.doctor.release import RELEASE, find_operator, version_of
from judgeguard.injection.pod import fingerprint
from judgeguard.kube import kinds
from judgeguard.kube.client import tolerate
from judgeguard.kube.connection import Connection

RESTART = "Replace the pod, as with kubectl rollout restart."


class PodDoctor:
    """For the pods of one namespace. It reads once what they have in common."""

    def __init__(self, cluster: Connection) -> None:
        self._cluster, self._namespace = cluster, cluster.namespace
        self._met: dict[str, JudgeBinding] = {}
        self._has_secret = cache(lambda name: cluster.run(lambda k: k.exists(kinds.SECRETS, self._namespace, name)))

    @cached_property
    def _bindings(self) -> list[JudgeBinding]:
        return self._cluster.all(JudgeBinding, self._namespace)

    @cached_property
    def _labels(self) -> dict[str, str] | None:
        return self._cluster.labels_of(self._namespace)

    @cached_property
    def _operator(self) -> Json | None:
        with tolerate(403):
            return find_operator(self._cluster)
        return None

    def check_pod(self, pod: Json) -> Iterator[Diagnosis]:
        if names.JOB_LABEL in pod["metadata"].get("labels", {}):
            yield Diagnosis("binding", "ok", "It belongs to one of the operator's own Jobs, which no binding selects.")
        else:
            yield from self.check_template(pod, PodView.of(pod))
        yield from check_containers(pod)

    def check_template(self, pod: Json, running: PodView | None = None) -> Iterator[Diagnosis]:
        yield self._opted_in()
        yield from attempt("binding", self._bound(pod, running))

    def check_judges(self) -> Iterator[Diagnosis]:
        """Those of the bindings that select the pods that were checked."""
        if self._met:
            yield from check_judges(self._cluster, list(self._met.values()), self._namespace)

    def _opted_in(self) -> Diagnosis:
        namespace, label = self._namespace, f"{names.INJECTION_LABEL}=enabled"
        if namespace in ("kube-system", self._operator and self._operator["metadata"]["namespace"]):
            return Diagnosis(
                "namespace", "problem", f"Pods in {namespace} are never guarded.", "Use another namespace."
            )
        if self._labels is None:
            return Diagnosis("namespace", "unknown", f"You may not read namespace {namespace}. It needs {label}.")
        if self._labels.get(names.INJECTION_LABEL) != "enabled":
            fix = f"kubectl label namespace {namespace} {label} --overwrite"
            return Diagnosis("namespace", "problem", f"Namespace {namespace} has not opted in.", fix)
        return Diagnosis("namespace", "ok", f"Namespace {namespace} has opted in.")

    def _bound(self, pod: Json, running: PodView | None) -> Iterator[Diagnosis]:
        labels = pod["metadata"].get("labels", {})
        selecting = [binding for binding in self._bindings if binding.spec.pod_selector.matches(labels)]
        try:
            if not (binding := binding_for(pod, selecting) if selecting else None):
                yield _nearest(self._bindings, labels, self._namespace)
                return
            check_injectable(pod, binding)
        except Denied as denial:
            why, _, fix = str(denial).partition(". ")
            yield Diagnosis("binding", "problem", f"Admission refuses such a pod: {why}.", fix)
            return
        self._met[binding.name] = binding
        yield Diagnosis("binding", "ok", f"JudgeBinding {binding.name} selects it.")
        yield from _enforcing(binding)
        report = {state.pod_uid: state for state in binding.status.sidecars}.get(running.uid) if running else None
        yield from attempt("credentials", self._credentials(binding, report))
        if running:
            yield from self._sidecar(running, binding, report)

    def _credentials(self, binding: JudgeBinding, report: SidecarState | None) -> Iterator[Diagnosis]:
        """The Secret is never read. The sidecar, which has it, says which keys are missing."""
        missing = (
            [problem.message for problem in report.problems if problem.reason == "MissingCredential"] if report else []
        )
        yield from (_reported("credentials", message) for message in missing)
        needed = sorted({upstream.credential_key for upstream in binding.spec.upstreams if upstream.credential_key})
        if (secret := binding.spec.credentials_secret_ref) is None:
            if needed and not missing:
                message = f"JudgeBinding {binding.name} needs the key {', '.join(needed)}, and names no Secret."
                yield Diagnosis("credentials", "problem", message, "Set its spec.credentialsSecretRef.")
        elif report and not missing:
            yield Diagnosis("credentials", "ok", "The sidecar reports no missing key.")
        elif not self._has_secret(secret.name):
            fix = f"kubectl -n {self._namespace} create secret generic {secret.name} --from-literal=KEY=VALUE"
            yield Diagnosis("credentials", "problem", f"Secret {secret.name} does not exist.", fix)
        elif not report:
            message = f"Secret {secret.name} exists, but no report of a sidecar says whether it has every key."
            fix = f"kubectl -n {self._namespace} describe secret {secret.name}"
            yield Diagnosis("credentials", "unknown", message, fix)

    def _sidecar(self, pod: PodView, binding: JudgeBinding, report: SidecarState | None) -> Iterator[Diagnosis]:
        if not pod.has_sidecar:
            why = "it was created before its namespace opted in or its labels matched, or while there was no webhook"
            if pod.created <= (binding.metadata.creation_timestamp or ""):
                why = f"it was created before JudgeBinding {binding.name}"
            yield Diagnosis("sidecar", "problem", f"It has no sidecar: {why}.", RESTART)
            return
        if pod.bypasses:
            message = f"Calls can go around the sidecar, by {', '.join(pod.bypasses)}."
            yield Diagnosis("variables", "problem", message, f"{RESTART} Injection sets those for a new one.")
        if pod.annotations.get(names.INJECTED_ANNOTATION) != fingerprint(binding):
            message = (
                "Its sidecar is outdated: the binding, or its upstreams, Secret or port, changed after it started."
            )
            yield Diagnosis("sidecar", "problem", message, RESTART)
        if report is None and (unlisted := binding.status.unlisted_sidecars):
            message = f"It has the sidecar. Its binding's status lists those with problems first, and omits {unlisted}."
            yield Diagnosis(
                "sidecar", "unknown", message, f"kubectl -n {self._namespace} logs {pod.name} -c {names.CONTAINER}"
            )
            return
        if report is None:
            fix = f"If it has been running for a minute, let it reach Service {RELEASE} of the operator."
            yield Diagnosis("sidecar", "unknown", "It has the sidecar, which has not reported to the operator.", fix)
            return
        yield from (_reported("sidecar", p.message) for p in report.problems if p.reason != "MissingCredential")
        wanted = version_of(self._operator)
        is_current = report.version == (wanted or __version__)
        if not is_current and (skew := binding.status.condition("SidecarsHealthy")) and skew.reason == "SidecarTooOld":
            yield Diagnosis("sidecar", "problem", f"Its sidecar is {report.version}. {skew.message}", RESTART)
        elif is_current:
            yield Diagnosis("sidecar", "ok", f"Its sidecar is {report.version}, and has reported to the operator.")
        else:
            newer = f"the operator is {wanted}" if wanted else f"this command is {__version__}"
            yield Diagnosis("sidecar", "warning", f"Its sidecar is {report.version}, and {newer}.", RESTART)


def _reported(check: str, message: str) -> Diagnosis:
    return Diagnosis(check, "problem", f"The sidecar reports: {message}")


def _enforcing(binding: JudgeBinding) -> Iterator[Diagnosis]:
    more = f"See: judgeguard status {binding.name} -n {binding.namespace}"
    for state in (binding.status.policy(entry.name) for entry in binding.spec.policies):
        gate = f"is held at the gate {state.gate}" if state.gate else "is held"
        why = state.message or binding.status.health(binding.metadata).message
        if not state.active_digest:
            message = f"{state.name} {gate}, with no active revision, so new pods wait in Init: {why}"
            yield Diagnosis("policies", "problem", message, more)
        elif state.candidate_digest:
            message = f"{state.name} enforces {names.short(state.active_digest)}, and a newer revision {gate}: {why}"
            yield Diagnosis("policies", "warning", message, more)
        else:
            yield Diagnosis("policies", "ok", f"{state.name} enforces {names.short(state.active_digest)}.")
    # Those two are about all of its pods, and this one is checked by itself.
    for each in (
        c for c in binding.status.conditions if c.is_warning and c.type not in ("PodsGuarded", "SidecarsHealthy")
    ):
        yield Diagnosis("policies", "warning", f"{each.reason}: {each.message}", more)


def _nearest(bindings: list[JudgeBinding], labels: dict[str, str], namespace: str) -> Diagnosis:
    if not bindings:
        fix = "Apply one whose podSelector matches the pod's labels."
        return Diagnosis("binding", "problem", f"There is no JudgeBinding in {namespace}.", fix)

    def distance(binding: JudgeBinding) -> tuple[int, int]:
        unmet = _unmet(binding.spec.pod_selector, labels)
        return len(unmet), sum(key not in labels for key, _ in unmet)

    nearest = min(bindings, key=distance)
    wants = "; ".join(
        f"{wanted}, and the pod has {f'{key}={labels[key]}' if key in labels else f'no label {key}'}"
        for key, wanted in _unmet(nearest.spec.pod_selector, labels)
    )
    message = f"No JudgeBinding selects it. The nearest is {nearest.name}, which wants {wants}."
    return Diagnosis("binding", "problem", message, "Change that podSelector, or the labels in the pod's template.")


def _unmet(selector: Selector, labels: dict[str, str]) -> list[tuple[str, str]]:
    unmet = [(key, f"{key}={value}") for key, value in selector.match_labels.items() if labels.get(key) != value]
    return unmet + [
        (each.key, f"{each.key} {each.operator}" + (f" ({', '.join(each.values)})" if each.values else ""))
        for each in selector.match_expressions
        if not each.matches(labels)
    ]
