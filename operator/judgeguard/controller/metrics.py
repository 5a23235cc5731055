"""The operator's metrics. They are read from the Store at each scrape, so a deleted object leaves no series behind."""

import collections
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple, get_args

from prometheus_client import REGISTRY, Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from judgeguard import __version__, clock
from judgeguard.accounting.postings import current_usage
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.status.binding import PodCounts, PolicyState
from judgeguard.api.status.usage import Purpose
from judgeguard.controller.runtime.store import Store
from judgeguard.coverage.lines import Site
from judgeguard.coverage.survey import survey

LEADER = Gauge("judgeguard_leader", "1 on the replica that reconciles.")
RECONCILES = Counter("judgeguard_reconciles", "Reconciles, by how they ended.", ["kind", "result"])
RECONCILE_SECONDS = Histogram(
    "judgeguard_reconcile_duration_seconds",
    "Time that a reconcile takes.",
    ["kind"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30),
)

# Each name follows judgeguard_binding_, and has the labels namespace and binding before its own.
GAUGES: dict[str, tuple[str, ...]] = {
    "state": ("1 for the state that the binding is in.", "state"),
    "policy_held": ("1 while a gate holds the policy's candidate.", "policy", "gate"),
    "policy_info": ("The active revision.", "policy", "digest", "judge"),
    "policy_suspended": ("1 while a JudgeSuspension makes the policy log in place of its action.", "policy"),
    "policy_drifted": ("1 if the active revision fell short in its last scheduled evaluation.", "policy"),
    "policy_recall": ("Recall in the active revision's last evaluation.", "policy"),
    "policy_false_positive_rate": ("False-positive rate in the active revision's last evaluation.", "policy"),
    "pods_selected": ("Live pods that the selector matches.",),
    "pods_guarded": ("Selected pods that have the sidecar.",),
    "pods_unguarded": ("Selected pods that have no sidecar.",),
    "pods_on_active_digest": ("Guarded pods whose sidecar reports the active configuration.",),
    "sidecars": ("Running sidecars. Outdated ones differ from the operator's version.", "version", "outdated"),
    "period_units": ("Units spent in the current period, evaluation Jobs included.", "purpose"),
    "period_checks": ("Checks in the current period, evaluation Jobs included.", "purpose"),
    "budget_units": ("The budget for one period.",),
    "budget_left_units": ("What is left of it in the current period.",),
}
# A pod chooses the version that it reports.
MAX_VERSIONS = 5


class GaugeValue(NamedTuple):
    gauge: str
    value: float
    labels: tuple[str, ...] = ()


@contextmanager
def collecting(store: Store) -> Iterator[None]:
    """For as long as this replica leads. The others have no view of the cluster."""
    collectors = BindingCollector(store), CoverageCollector(store)
    for collector in collectors:
        REGISTRY.register(collector)
    LEADER.set(1)
    try:
        yield
    finally:
        LEADER.set(0)
        for collector in collectors:
            REGISTRY.unregister(collector)


class CoverageCollector(Collector):
    """Counts the lines of `coverage`. No workload's name is a label, since Jobs' names never repeat."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> list[GaugeMetricFamily]:
        text = "Bindings, and workloads or namespaces that should be guarded and are not."
        family = GaugeMetricFamily("judgeguard_coverage", text, labels=["namespace", "kind", "state", "reason"])
        counts = collections.Counter(
            (
                site.name,
                line.kind if line.kind in ("JudgeBinding", "Namespace") else "Workload",
                line.state,
                line.reason,
            )
            for site in self._sites()
            for line in survey(site)
        )
        for labels, count in counts.items():
            family.add_metric(labels, count)
        return [family]

    def _sites(self) -> Iterator[Site]:
        store, now = self._store, clock.now()
        for view in (view for view in store.namespaces if not view.terminating):
            name = view.labels["kubernetes.io/metadata.name"]
            yield Site(
                name=name,
                labels=view.labels,
                bindings=store.bindings.within(name),
                pods=store.pods.within(name),
                mandates=store.mandates_of(name),
                now=now,
            )


class BindingCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> list[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"judgeguard_binding_{name}", text, labels=["namespace", "binding", *labels])
            for name, (text, *labels) in GAUGES.items()
        }
        now = clock.now()
        stand_ins = [mandate.stand_in(home) for mandate in self._store.mandates for home in mandate.homes()]
        samples = [(binding, self._samples(binding, now)) for binding in self._store.bindings]
        for binding, found in samples + [(each, self._gates(each)) for each in stand_ins]:
            for sample in found:
                families[sample.gauge].add_metric([binding.namespace, binding.name, *sample.labels], sample.value)
        return list(families.values())

    def _samples(self, binding: JudgeBinding, now: datetime) -> Iterator[GaugeValue]:
        yield from self._gates(binding)
        yield from _pods(binding.status.pods or PodCounts())
        yield from self._sidecars(binding)
        yield from _spending(binding, now)

    def _gates(self, binding: JudgeBinding) -> Iterator[GaugeValue]:
        """A mandated policy's evidence shows once, under its mandate, so that its drift is one alert."""
        yield from _state(binding)
        suspended = {span.policy for span in binding.status.suspensions if not span.ended}
        for state in binding.status.policies:
            yield from _policy(state)
            yield GaugeValue("policy_suspended", state.name in suspended, (state.name,))
            if revision := self._store.revision(binding.namespace, state.name, state.active_digest or ""):
                yield from _evidence(revision)

    def _sidecars(self, binding: JudgeBinding) -> Iterator[GaugeValue]:
        book = self._store.books.get(binding.namespace, binding.name)
        # A book remembers pods that are gone, and a restarted container's predecessor.
        latest = {
            state.pod_uid: state.version
            for state in (book.sidecars if book else binding.status.sidecars)
            if (pod := self._store.pods.get(binding.namespace, state.pod)) and pod.uid == state.pod_uid and pod.live
        }
        versions = collections.Counter(latest.values())
        if current := versions.pop(__version__, 0):
            yield GaugeValue("sidecars", current, (__version__, "false"))
        named = {version for version, _ in versions.most_common(MAX_VERSIONS)}
        outdated = collections.Counter(version if version in named else "other" for version in versions.elements())
        yield from (GaugeValue("sidecars", count, (version, "true")) for version, count in outdated.items())


def _state(binding: JudgeBinding) -> Iterator[GaugeValue]:
    for state in ("Ready", "Reconciling", "Stalled"):
        yield GaugeValue("state", state == binding.status.health().state, (state,))


def _pods(pods: PodCounts) -> Iterator[GaugeValue]:
    yield GaugeValue("pods_selected", pods.selected)
    yield GaugeValue("pods_guarded", pods.guarded)
    yield GaugeValue("pods_unguarded", pods.selected - pods.guarded)
    yield GaugeValue("pods_on_active_digest", pods.on_active_digest)


def _spending(binding: JudgeBinding, now: datetime) -> Iterator[GaugeValue]:
    budget, usage = binding.spec.budget, current_usage(binding, now)
    for purpose in get_args(Purpose):
        rows = [row for row in usage.breakdown if row.purpose == purpose]
        yield GaugeValue("period_units", float(sum(row.units for row in rows)), (purpose,))
        yield GaugeValue("period_checks", sum(row.checks for row in rows), (purpose,))
    if budget:
        yield GaugeValue("budget_units", budget.units)
        yield GaugeValue("budget_left_units", max(float(budget.limit - usage.spent), 0))


def _policy(state: PolicyState) -> Iterator[GaugeValue]:
    yield GaugeValue("policy_held", state.gate is not None, (state.name, state.gate or ""))
    if state.active_digest:
        yield GaugeValue("policy_info", 1, (state.name, state.active_digest, state.judge or ""))


def _evidence(revision: JudgeRevision) -> Iterator[GaugeValue]:
    status, labels = revision.status, (revision.spec.policy,)
    yield GaugeValue("policy_drifted", status.drift is not None, labels)
    run = status.recheck if status.recheck and status.recheck.settled else status.settled()
    if run and run.summary:
        rates = {"policy_recall": run.summary.recall, "policy_false_positive_rate": run.summary.false_positive_rate}
        yield from (GaugeValue(gauge, rate, labels) for gauge, rate in rates.items() if rate is not None)
