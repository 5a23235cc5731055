"""Which workloads should be guarded, and why one of them is not."""

import re

from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.coverage.lines import Cause, PodTemplate, RunningPod, Site


def workload_of(pod: RunningPod, cron_jobs: set[str]) -> tuple[str, str]:
    """By the names that Kubernetes gives what a Deployment or CronJob makes, which spares reading those."""
    kind, name = pod.owner or ("Pod", pod.name)
    if kind == "ReplicaSet" and name.endswith(suffix := f"-{pod.labels.get('pod-template-hash')}"):
        return "Deployment", name.removesuffix(suffix)
    if kind == "Job" and (scheduled := re.fullmatch(r"(.+)-[0-9]{8,}", name)) and scheduled[1] in cron_jobs:
        return "CronJob", scheduled[1]
    return kind, name


def selected_but_unguarded(site: Site, pod: RunningPod, binding: JudgeBinding) -> Cause:
    if pod.bypasses:
        message = f"Calls can go around its sidecar, by {', '.join(pod.bypasses)}. Restart it."
        return Cause("Uncovered", "BypassesSidecar", message)
    fix = "Restart it." if site.opted_in else f"Run: {site.opt_in_command}"
    return Cause("Uncovered", "NoSidecar", f"JudgeBinding {binding.name} selects it, but it lacks that sidecar. {fix}")


def contested(bindings: list[JudgeBinding]) -> Cause:
    listed = " and ".join(sorted(binding.name for binding in bindings))
    message = f"JudgeBindings {listed} each select it, so its pods are refused. Narrow a podSelector."
    return Cause("Uncovered", "SelectorConflict", message)


def unselected(site: Site, pod: RunningPod | PodTemplate) -> Cause | None:
    """None if nothing says that it should be guarded."""
    requiring = [mandate for mandate in site.mandates if mandate.requires_binding(pod.labels)]
    if mandate := next((mandate for mandate in requiring if not site.exemption(mandate)), None):
        return _no_binding("RequiredByMandate", f"JudgeMandate {mandate.name} requires a binding")
    if (required := pod.labels.get(names.REQUIRED_LABEL)) == "true":
        return _no_binding("RequiredByLabel", f"It is labelled {names.REQUIRED_LABEL}=true")
    if requiring:
        return site.exemption(requiring[0])
    # The rest are guesses, which a workload's owner may answer.
    if required == "false" or not (site.opted_in or any(not site.exemption(each) for each in site.mandates)):
        return None
    otherwise = f", or label its pods {names.REQUIRED_LABEL}=false"
    if pod.model_variable:
        return _no_binding("CallsModels", f"It sets {pod.model_variable}", otherwise)
    return None if site.bindings else _no_binding("NoBinding", "Its namespace has no binding", otherwise)


def _no_binding(reason: str, why: str, otherwise: str = "") -> Cause:
    return Cause("Uncovered", reason, f"{why}. Apply a JudgeBinding that selects it{otherwise}.")
