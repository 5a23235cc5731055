"""What a binding's pods are like, and what is wrong with them."""

from dataclasses import dataclass

from judgeguard import __version__
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.resource import Finding, Health
from judgeguard.api.status.binding import PodCounts, SidecarState
from judgeguard.api.status.usage import Problem
from judgeguard.controller.runtime.views import PodView
from judgeguard.injection.pod import fingerprint
from judgeguard.protocol import compatibility
from judgeguard.protocol.sidecar_config import SidecarConfig

ROLLED = ("ReplicaSet", "StatefulSet", "DaemonSet")


@dataclass(frozen=True)
class Census:
    binding: JudgeBinding
    selected: list[PodView]
    # Every pod that still runs this binding's sidecar, selected or not.
    carrying: list[PodView]
    # Other bindings that select some of the same pods.
    rivals: list[str]

    @classmethod
    def take(cls, binding: JudgeBinding, pods: list[PodView], bindings: list[JudgeBinding]) -> "Census":
        agents = [pod for pod in pods if names.JOB_LABEL not in pod.labels]
        selected = [pod for pod in agents if pod.live and binding.spec.pod_selector.matches(pod.labels)]
        rivals = [other.name for other in bindings if other.name != binding.name and _overlap(binding, other, selected)]
        return cls(binding, selected, carriers(agents, binding.name), sorted(rivals))

    @property
    def guarded(self) -> list[PodView]:
        return [pod for pod in carriers(self.selected, self.binding.name) if not pod.bypasses]

    @property
    def unguarded(self) -> list[PodView]:
        """Selected pods whose calls pass no sidecar of this binding."""
        guarded = {pod.uid for pod in self.guarded}
        return [pod for pod in self.selected if pod.uid not in guarded]

    @property
    def reports(self) -> dict[str, SidecarState]:
        """The latest for each pod, by its UID."""
        return {state.pod_uid: state for state in self.binding.status.sidecars}

    def counts(self, config_id: str | None) -> PodCounts:
        reports, guarded = self.reports, self.guarded
        current = [pod for pod in guarded if pod.uid in reports and reports[pod.uid].config_id == config_id]
        outdated = [pod for pod in guarded if pod.uid in reports and reports[pod.uid].version != __version__]
        return PodCounts(
            selected=len(self.selected), guarded=len(guarded), on_active_digest=len(current), outdated=len(outdated)
        )

    def problems(self) -> list[Problem]:
        reports, pods = self.reports, carriers(self.selected, self.binding.name)
        return [problem for pod in pods if pod.uid in reports for problem in reports[pod.uid].problems]

    def misfits(self) -> list[PodView]:
        """Selected pods that only a restart can put right."""
        wanted = fingerprint(self.binding)
        return [
            p
            for p in self.selected
            if not p.has_sidecar or p.bypasses or p.annotations.get(names.INJECTED_ANNOTATION) != wanted
        ]

    def too_old(self, config: SidecarConfig) -> list[PodView]:
        """Pods whose sidecar serves only a part of that configuration. The oldest need not say so first."""
        beyond_oldest, reports = not compatibility.oldest_reads(config.content()), self.reports

        def behind(pod: PodView) -> bool:
            if report := reports.get(pod.uid):
                partial = report.config_id == config.id + compatibility.PARTIAL
                return partial or (beyond_oldest and report.version == compatibility.OLDEST)
            # It may be cut off from the operator. Every later release signs the pods that it injects.
            return beyond_oldest and names.INJECTED_BY_ANNOTATION not in pod.annotations

        return list(filter(behind, self.guarded))

    def skew(self, config: SidecarConfig) -> Health | None:
        if not (too_old := self.too_old(config)):
            return None
        rolls = self.binding.spec.rollout.restart_workloads and all(p.owner and p.owner[0] in ROLLED for p in too_old)
        message = (
            f"The sidecar in {list_pods(too_old)} is too old for this configuration, and serves the last one that it "
            f"can read. {self._remedy()}"
        )
        return Health("Reconciling" if rolls else "Stalled", "SidecarTooOld", message)

    def strays(self) -> list[PodView]:
        return [pod for pod in self.carrying if pod.live and not self.binding.spec.pod_selector.matches(pod.labels)]

    def conflict(self) -> Health | None:
        if not self.rivals:
            return None
        message = (
            f"JudgeBinding {', '.join(self.rivals)} selects the same pods, so they are refused. Narrow a podSelector."
        )
        return Health("Stalled", "SelectorConflict", message)

    def guarded_finding(self) -> Finding:
        if not self.selected:
            message = "No pod matches podSelector. Compare it with: kubectl get pods --show-labels"
            return Finding("PodsGuarded", False, "NoPodsSelected", message)
        guarded = {pod.uid for pod in carriers(self.selected, self.binding.name)}
        if unguarded := [pod for pod in self.selected if pod.uid not in guarded]:
            return Finding(
                "PodsGuarded", False, "UnguardedPods", f"No sidecar in {list_pods(unguarded)}. {self._remedy()}"
            )
        if bypassing := [pod for pod in self.selected if pod.bypasses]:
            variables = ", ".join(sorted({name for pod in bypassing for name in pod.bypasses}))
            message = f"Calls can go around the sidecar in {list_pods(bypassing)}, by {variables}. {self._remedy()}"
            return Finding("PodsGuarded", False, "UnguardedPods", message)
        if outdated := self.misfits():
            message = f"The upstreams, Secret or port changed after {list_pods(outdated)} started. {self._remedy()}"
            return Finding("PodsGuarded", False, "OutdatedPods", message)
        return Finding("PodsGuarded", True, "AllGuarded", "Every selected pod has the sidecar.")

    def sidecar_finding(self, skew: Health | None = None) -> Finding:
        if skew:
            return Finding("SidecarsHealthy", False, skew.reason, skew.message)
        if not (problems := self.problems()):
            return Finding("SidecarsHealthy", True, "NoProblems", "No sidecar reports a problem.")
        messages = " ".join(sorted({problem.message for problem in problems})[:5])
        return Finding("SidecarsHealthy", False, min(problem.reason for problem in problems), messages)

    def _remedy(self) -> str:
        if self.binding.spec.rollout.restart_workloads:
            return "Deployments, StatefulSets and DaemonSets are rolled once a revision is active; recreate others."
        return "Restart them, as rollout.restartWorkloads is off."


def carriers(pods: list[PodView], binding: str) -> list[PodView]:
    return [pod for pod in pods if pod.has_sidecar and not pod.finished and pod.labels[names.BINDING_LABEL] == binding]


def _overlap(binding: JudgeBinding, other: JudgeBinding, selected: list[PodView]) -> bool:
    # Pods that are refused never exist, so a selector that includes the other counts too.
    mine, theirs = binding.spec.pod_selector, other.spec.pod_selector
    includes = any(
        not wide.match_expressions and wide.matches(narrow.match_labels)
        for wide, narrow in ((mine, theirs), (theirs, mine))
    )
    return includes or mine == theirs or any(theirs.matches(pod.labels) for pod in selected)


def list_pods(pods: list[PodView]) -> str:
    shown = sorted(pod.name for pod in pods)
    return ", ".join(shown[:3]) + (f" and {len(shown) - 3} more" if len(shown) > 3 else "")
