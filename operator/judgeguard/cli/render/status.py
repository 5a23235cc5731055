"""Bindings and their policies, as JSON and as text."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.mandate import JudgeMandate
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.status.agent_evaluation import AgentViews
from judgeguard.api.status.binding import PolicyState
from judgeguard.changes.overview import Overview
from judgeguard.cli.render.output import console, print_json, warn

COLOURS = {"Ready": "green", "Reconciling": "yellow", "Stalled": "red"}


def print_status(overview: Overview, namespace: str, output: str) -> None:
    bindings, unbound, refused, mandates = overview
    if output == "json":
        resources = {"bindings": list(map(_json, bindings)), "unboundPolicies": list(map(_json, unbound))}
        print_json(
            resources | {"refusedPods": refused} | ({"mandates": list(map(_json, mandates))} if mandates else {})
        )
    elif not any(overview):
        warn(f"No JudgeBinding in {namespace or 'any namespace'}.")
    else:
        for block in (
            *map(_mandate, mandates),
            *map(_binding, bindings),
            *map(_unbound, unbound),
            *map(_refusal, refused),
        ):
            console().print(block)


def _refusal(refused: Json) -> RenderableType:
    workload = f"{refused['namespace']}/{refused['workload']}"
    return Text(f"At {refused['time']}, a pod of {workload} was refused: {refused['message']}", "red")


def _json(resource: JudgeBinding | JudgePolicy | JudgeMandate) -> Json:
    state, reason, message = resource.status.health(resource.metadata)
    identity = {"namespace": resource.namespace, "name": resource.name}
    return identity | {"state": state, "reason": reason, "message": message} | resource.status.to_json()


def _heading(resource: JudgeBinding | JudgePolicy | JudgeMandate) -> Text:
    state, reason, _ = resource.status.health(resource.metadata)
    title = f"{resource.kind} {'/'.join(filter(None, (resource.namespace, resource.name)))}  "
    return Text.assemble((title, "bold"), (f"{state} ({reason})", COLOURS[state]))


def _binding(binding: JudgeBinding) -> RenderableType:
    return Group(_heading(binding), Padding(Group(*_details(binding)), (0, 0, 1, 2), expand=False))


def _unbound(policy: JudgePolicy) -> RenderableType:
    message = policy.status.health(policy.metadata).message
    note = Text(f"{message}\nNo binding lists it, so it is not enforced. Add it to one's spec.policies.")
    return Group(_heading(policy), Padding(note, (0, 0, 1, 2), expand=False))


def _mandate(mandate: JudgeMandate) -> RenderableType:
    status, (standing, _, message) = mandate.status, mandate.status.health(mandate.metadata)
    counts = f"{status.covered} covered, {status.pending} pending, {status.uncovered} uncovered, {status.exempt} exempt"
    lines = [*_policies(status.policies), Text(f"Bindings: {counts}")]
    lines += [Text(message, COLOURS[standing])] if standing != "Ready" else []
    lines += [Text(f"{c.reason}: {c.message}", "yellow") for c in status.conditions if c.is_warning]
    return Group(_heading(mandate), Padding(Group(*lines), (0, 0, 1, 2), expand=False))


def _policies(states: list[PolicyState]) -> Iterator[RenderableType]:
    table = _table("POLICY", "ACTIVE", "JUDGE", "CANDIDATE", "HELD BY")
    for state in states:
        cells = (state.name, state.active_digest, state.judge, state.candidate_digest, state.gate)
        table.add_row(*(names.short(cell) if cell and ":" in cell else cell or "-" for cell in cells))
    yield table
    yield from (Text(f"{s.name}: {s.stopping_note}", "yellow") for s in states if s.stopping_note)


def _details(binding: JudgeBinding) -> Iterator[RenderableType]:
    status = binding.status
    yield from _policies(status.policies)
    # One that is uncovered is among the warnings.
    met = (each for each in status.mandates or () if each.state != "Uncovered")
    yield from (Text(f"JudgeMandate {each.name}: {each.message}") for each in met)
    if pods := status.pods:
        yield Text(
            f"Pods: {pods.selected} selected, {pods.guarded} guarded, {pods.on_active_digest} on the active digest"
        )
        if pods.outdated:
            yield Text(f"{pods.outdated} run another version of the sidecar, until they are next restarted.")
    for trial in status.shadows:
        yield Text(
            f"Shadow of {trial.policy}: {trial.checks} of {trial.min_checks} checks, {trial.disagreements} differed"
        )
    if usage := status.usage:
        violations, errors = (
            sum(getattr(row, name) for row in usage.breakdown if row.source == "Pods")
            for name in ("violations", "errors")
        )
        yield Text(
            f"Usage in {usage.period}: {usage.units:,.12g} units, {usage.checks:,} checks "
            f"({violations:,} violated, {errors:,} without a verdict){f', as of {usage.as_of}' if usage.as_of else ''}"
        )
    if status.agent_evaluation:
        yield from _agent(status.agent_evaluation)
    standing, _, message = binding.status.health(binding.metadata)
    if standing != "Ready":
        yield Text(message, COLOURS[standing])
    yield from (Text(f"{c.reason}: {c.message}", "yellow") for c in status.conditions if c.is_warning)


def _agent(views: AgentViews) -> Iterator[RenderableType]:
    yield Text(f"Agent evaluation: {views.outcome}. {views.message}")
    table = _table("SCORE", "BASELINE", "GOVERNED", "DIFFERENCE")
    for name in sorted(views.baseline | views.governed):
        values = (view.get(name) for view in (views.baseline, views.governed, views.difference))
        table.add_row(repr(name)[1:-1], *("-" if value is None else f"{value:g}" for value in values))
    if table.rows:
        yield table


def _table(*columns: str) -> Table:
    return Table(*columns, box=None, pad_edge=False, header_style="dim")
