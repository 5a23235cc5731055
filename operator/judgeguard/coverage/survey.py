"""One namespace's lines. Pods are counted as they are, so a status that has gone stale cannot hide one."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from judgeguard.api import names
from judgeguard.api.rules import floors
from judgeguard.coverage import workloads
from judgeguard.coverage.bindings import binding_line
from judgeguard.coverage.lines import Cause, CoverageLine, Site, gravest

Workload = tuple[str, str]


class _Count:
    """Pods by binding and by workload, and what is wrong with each workload."""

    def __init__(self, site: Site) -> None:
        self.pods: Counter[Workload] = Counter()
        self.guarded: Counter[Workload] = Counter()
        self.selected: Counter[str] = Counter()
        self.carrying: Counter[str] = Counter()
        self.causes: defaultdict[Workload, list[Cause]] = defaultdict(list)
        self._site = site
        self._running()
        self._without_pods()

    def _running(self) -> None:
        site = self._site
        by_name = {binding.name: binding for binding in site.bindings}
        cron_jobs = {template.name for template in site.templates if template.kind == "CronJob"}
        for pod in (pod for pod in site.pods if pod.live and names.JOB_LABEL not in pod.labels):
            workload = workloads.workload_of(pod, cron_jobs)
            self.pods[workload] += 1
            own = by_name.get(pod.labels[names.BINDING_LABEL]) if pod.has_sidecar else None
            # Most pods end here, with no look at the other bindings.
            if own and own.spec.pod_selector.matches(pod.labels) and not pod.bypasses:
                self.guarded[workload] += 1
                self.selected[own.name] += 1
                self.carrying[own.name] += 1
            elif selecting := [binding for binding in site.bindings if binding.spec.pod_selector.matches(pod.labels)]:
                self.selected.update(binding.name for binding in selecting)
                self.causes[workload].append(workloads.selected_but_unguarded(site, pod, selecting[0]))
            elif cause := workloads.unselected(site, pod):
                self.causes[workload].append(cause)

    def _without_pods(self) -> None:
        for template in self._site.templates:
            if (workload := (template.kind, template.name)) in self.pods:
                continue
            selecting = [b for b in self._site.bindings if b.spec.pod_selector.matches(template.labels)]
            if len(selecting) > 1:
                self.causes[workload].append(workloads.contested(selecting))
            elif not selecting and (cause := workloads.unselected(self._site, template)):
                self.causes[workload].append(cause)


def survey(site: Site) -> Iterator[CoverageLine]:
    if not (site.opted_in or site.bindings or site.mandates or _has_required(site)):
        return
    count = _Count(site)
    for binding in sorted(site.bindings, key=lambda binding: binding.name):
        yield binding_line(site, binding, pods=count.selected[binding.name], guarded=count.carrying[binding.name])
    causes = {workload: gravest(found) for workload, found in count.causes.items()}
    if site.mandates and not site.bindings and not causes:
        causes["Namespace", site.name] = _bare(site)
    for (kind, name), cause in sorted(causes.items()):
        yield CoverageLine(
            namespace=site.name,
            kind=kind,
            name=name,
            **cause._asdict(),
            pods=count.pods[kind, name],
            guarded=count.guarded[kind, name],
            mandates=sorted(mandate.name for mandate in site.mandates),
            protected=floors.protects_bindings(site.labels),
        )


def _has_required(site: Site) -> bool:
    labelled = [pod.labels for pod in site.pods] + [template.labels for template in site.templates]
    return any(labels.get(names.REQUIRED_LABEL) == "true" for labels in labelled)


def _bare(site: Site) -> Cause:
    message = "JudgeMandate {} selects it, and it has no binding. Apply a JudgeBinding, or exempt it."
    return gravest(
        [site.exemption(m) or Cause("Uncovered", "NoBinding", message.format(m.name)) for m in site.mandates]
    )
