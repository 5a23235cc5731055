"""A binding's line: whether its pods enforce all that they should, right now."""

from collections.abc import Iterator

from judgeguard import clock
from judgeguard.accounting import budgets
from judgeguard.accounting.postings import current_usage
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.rules import floors
from judgeguard.api.rules.allowlist import ModelReason
from judgeguard.api.status.suspension import SuspensionSpan
from judgeguard.coverage.lines import Cause, CoverageLine, Site, gravest


def binding_line(site: Site, binding: JudgeBinding, *, pods: int, guarded: int) -> CoverageLine:
    suspensions = [s for s in binding.status.suspensions if not s.ended and clock.since(s.until, site.now) < 0]
    causes = [
        *_pods(site, binding, pods - guarded),
        *_judging(site, binding),
        *_policies(binding, suspensions),
        *_mandates(site, binding),
        Cause("Covered", "Enforced", "") if pods else Cause("Covered", "NoPodsSelected", "It selects no running pod."),
    ]
    return CoverageLine(
        namespace=site.name,
        kind=binding.kind,
        name=binding.name,
        **gravest(causes)._asdict(),
        pods=pods,
        guarded=guarded,
        policies=[state.name for state in binding.status.policies if state.active_digest],
        suspended=[span.policy for span in suspensions],
        mandates=sorted({m.name for m in site.mandates} | {s.name for s in binding.status.mandates or []}),
        protected=floors.protects_bindings(site.labels),
        openings=list(_openings(binding)),
    )


def _pods(site: Site, binding: JudgeBinding, unguarded: int) -> Iterator[Cause]:
    if not site.opted_in:
        yield Cause("Uncovered", "NamespaceNotEnabled", f"New pods get no sidecar. Run: {site.opt_in_command}")
    if unguarded:
        message = f"{unguarded} of its pods are not guarded. See: judgeguard status {binding.name} -n {site.name}"
        yield Cause("Uncovered", "UnguardedPods", message)


def _judging(site: Site, binding: JudgeBinding) -> Iterator[Cause]:
    budget, health = binding.spec.budget, binding.status.health()
    if budget and budget.on_exhausted == "Allow" and budgets.is_spent(budget, current_usage(binding, site.now)):
        message = "Its budget is spent, and calls go through unjudged. Raise spec.budget.units."
        yield Cause("Uncovered", "BudgetExhausted", message)
    # The same reasons hold a candidate, or turn a screen off, and then the active judge still answers.
    in_use = any(f"JudgeModel {state.judge} " in health.message for state in binding.status.policies if state.judge)
    if health.reason == "RevisionLost" or (in_use and health.reason in list(ModelReason)):
        yield Cause("Uncovered", health.reason, health.message)
    sidecars = binding.status.condition("SidecarsHealthy")
    if sidecars and sidecars.status == "False" and sidecars.reason != "UnexpectedModel":
        yield Cause("Uncovered", sidecars.reason, sidecars.message)


def _policies(binding: JudgeBinding, suspensions: list[SuspensionSpan]) -> Iterator[Cause]:
    if suspensions:
        yield Cause("Suspended", "PolicySuspended", "; ".join(f"{s.policy} only logs {s.words()}" for s in suspensions))
    status, health = binding.status, binding.status.health(binding.metadata)
    inactive = any(not status.policy(entry.name).active_digest for entry in binding.spec.policies)
    if inactive or not status.describes(binding.metadata):
        yield Cause("Uncovered" if health.state == "Stalled" else "Pending", health.reason, health.message)


def _mandates(site: Site, binding: JudgeBinding) -> Iterator[Cause]:
    standings = {standing.name: standing for standing in binding.status.mandates or []}
    for mandate in site.mandates:
        # By the clock, since the operator may be away when an exemption ends.
        if exempt := site.exemption(mandate):
            standings.pop(mandate.name, None)
            yield exempt
        elif mandate.name not in standings or standings[mandate.name].state == "Exempt":
            yield Cause("Pending", "NotObserved", f"The operator has not brought JudgeMandate {mandate.name} here yet.")
    yield from (Cause(s.state, s.reason, s.message) for s in standings.values() if s.state != "Covered")


def _openings(binding: JudgeBinding) -> Iterator[str]:
    spec = binding.spec
    if spec.budget and spec.budget.on_exhausted == "Allow":
        yield "BudgetFailsOpen"
    if any(upstream.unjudged_routes for upstream in spec.upstreams):
        yield "UnjudgedRoutes"
    if spec.traffic == "Evaluation":
        yield "EvaluationTraffic"
    if any(state.stopping_note for state in binding.status.own_policies):
        yield "LogsOrSamples"
