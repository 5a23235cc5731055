"""Adds a sidecar's report to a binding's status.

The totals and the sequence number that they include are stored in one write, so a report is counted exactly once,
whichever replica takes it and however often it is sent.
"""

from datetime import datetime, timedelta

from judgeguard.accounting import periods
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.spec.budget import day_of, period_of
from judgeguard.api.status.binding import JudgeBindingStatus, ShadowState, SidecarState, Usage
from judgeguard.api.status.usage import AgentUsage, ShadowTally
from judgeguard.protocol.reports import Receipt, Report, Sender

# A container that restarts cannot send its predecessor's reports again, but one may still be on its way.
INSTANCES_PER_POD = 2
CLOCK_SKEW = timedelta(seconds=10)


def count(binding: JudgeBinding, caller: Sender, report: Report, now: datetime) -> JudgeBinding:
    status = binding.status
    last = next((s for s in status.sidecars if (s.pod_uid, s.instance) == (caller.uid, report.instance)), None)
    if last and report.sequence <= last.sequence:
        return binding
    from_job = names.JOB_LABEL in caller.labels
    source, mandates = "Jobs" if from_job else "Pods", _mandates(status)
    rows = [row.model_copy(update={"source": source, "mandate": mandates.get(row.policy)}) for row in report.rows]
    day = _day(binding, report, now)
    usage = periods.advance(current_usage(binding, now), period_of(day, binding.spec.budget))
    update = {
        "sidecars": _sidecars(status, caller, report, last),
        "usage": periods.add(usage, day=day, rows=rows, agent=AgentUsage() if from_job else report.agent),
        "shadows": [_tally(trial, report.shadows) for trial in status.shadows],
    }
    return binding.model_copy(update={"status": status.model_copy(update=update)})


def _mandates(status: JudgeBindingStatus) -> dict[str, str | None]:
    """By policy. The last reports of one that is no longer mandated go where its earlier ones went."""
    earlier = {row.policy: row.mandate for row in status.usage.breakdown} if status.usage else {}
    return {name: mandate for name, mandate in earlier.items() if names.is_mandated(name)} | {
        state.name: state.mandate for state in status.policies
    }


def _day(binding: JudgeBinding, report: Report, now: datetime) -> str:
    budget, usage = binding.spec.budget, binding.status.usage
    latest = day_of(now + CLOCK_SKEW, budget)
    # A later `startsAt` puts today before the period that is open. What is spent now must still count against it.
    if usage and usage.period > latest and report.day >= day_of(now, budget):
        return usage.period
    # A node whose clock runs far ahead must not close the period for everyone.
    return min(report.day, latest)


def current_usage(binding: JudgeBinding, now: datetime) -> Usage:
    return periods.advance(binding.status.usage, period_of(day_of(now, binding.spec.budget), binding.spec.budget))


def receipt(binding: JudgeBinding, now: datetime) -> Receipt:
    usage, pods = current_usage(binding, now), binding.status.pods
    return Receipt(period=usage.period, spent=usage.spent, sidecars=max(pods.guarded if pods else 0, 1))


def _sidecars(
    status: JudgeBindingStatus, caller: Sender, report: Report, last: SidecarState | None
) -> list[SidecarState]:
    state = SidecarState(
        pod=caller.pod,
        pod_uid=caller.uid,
        instance=report.instance,
        sequence=report.sequence,
        config_id=report.config_id,
        version=report.version,
        problems=report.problems,
    )
    mine = [other for other in status.sidecars if other.pod_uid == caller.uid]
    mine = [state if other is last else other for other in mine] if last else [*mine, state][-INSTANCES_PER_POD:]
    return sorted([other for other in status.sidecars if other.pod_uid != caller.uid] + mine, key=lambda s: s.pod)


def _tally(trial: ShadowState, tallies: list[ShadowTally]) -> ShadowState:
    # Once a trial has its checks the result stands: going on until the rate dips would pass any candidate.
    tally = next((tally for tally in tallies if tally.id == trial.id), None)
    if tally is None or trial.checks >= trial.min_checks:
        return trial
    sums = {"checks": trial.checks + tally.checks, "disagreements": trial.disagreements + tally.disagreements}
    return trial.model_copy(update=sums)
