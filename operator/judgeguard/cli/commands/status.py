"""`judgeguard status`: what is enforced, what waits and why, and what it has cost."""

import sys
from collections.abc import Iterator

import click
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.resource import Health
from judgeguard.api.status.agent_evaluation import AgentViews
from judgeguard.cli import cluster, options
from judgeguard.kube import kinds
from judgeguard.kube.client import Kube, tolerate

COLOURS = {"Ready": "green", "Reconciling": "yellow", "Stalled": "red"}


@click.command()
@click.argument("binding", required=False)
@cluster.flags
@cluster.all_namespaces
@options.output
def command(binding: str | None, target: cluster.Target, all_namespaces: bool, output: str) -> None:
    """Show what each binding enforces, what it waits on, and what it has cost.

    Exit status 1 if a binding or policy is stalled, as when a gate has failed.
    """

    async def read(reader: cluster.Reader) -> tuple[list[JudgeBinding], list[JudgePolicy], list[Json]]:
        namespace = "" if all_namespaces and not binding else target.namespace
        refused = await _refused_pods(reader.kube, namespace)
        if binding:
            return [await reader.one(JudgeBinding, namespace, binding)], [], refused
        return await reader.all(JudgeBinding, namespace), await reader.all(JudgePolicy, namespace), refused

    bindings, policies, refused = target.run(read)
    listed = {(b.namespace, entry.name) for b in bindings for entry in b.spec.policies}
    unbound = [policy for policy in policies if (policy.namespace, policy.name) not in listed]
    if output == "json":
        options.print_json(
            {
                "bindings": list(map(_json, bindings)),
                "unboundPolicies": list(map(_json, unbound)),
                "refusedPods": refused,
            }
        )
    elif not (bindings or unbound or refused):
        click.echo(f"No JudgeBinding in {'any namespace' if all_namespaces else target.namespace}.", err=True)
    else:
        for block in (*map(_binding, bindings), *map(_unbound, unbound), *map(_refusal, refused)):
            options.console().print(block)
    sys.exit(1 if any(state == "Stalled" for state, _, _ in (*map(_state, bindings), *map(_state, unbound))) else 0)


async def _refused_pods(kube: Kube, namespace: str) -> list[Json]:
    """A pod that admission refuses never exists. Its only trace is an Event on the workload that wanted it."""
    latest: dict[str, Json] = {}
    with tolerate(403):
        for reason in ("SuccessfulCreate", "FailedCreate"):
            async for event in kube.each(kinds.EVENTS, namespace, fields=f"reason={reason}"):
                known = latest.setdefault(event["involvedObject"].get("uid", ""), event)
                if (event.get("lastTimestamp") or "") > (known.get("lastTimestamp") or ""):
                    latest[event["involvedObject"].get("uid", "")] = event
    return [
        {
            "namespace": event["metadata"]["namespace"],
            "workload": f"{event['involvedObject']['kind']}/{event['involvedObject']['name']}",
            "time": event.get("lastTimestamp"),
            "message": event["message"].rpartition("denied the request: ")[2],
        }
        for event in latest.values()
        if event["reason"] == "FailedCreate" and f".{names.GROUP}" in event.get("message", "")
    ]


def _refusal(refused: Json) -> RenderableType:
    workload = f"{refused['namespace']}/{refused['workload']}"
    return Text(f"At {refused['time']}, a pod of {workload} was refused: {refused['message']}", "red")


def _state(resource: JudgeBinding | JudgePolicy) -> Health:
    return resource.status.health(resource.metadata)


def _json(resource: JudgeBinding | JudgePolicy) -> Json:
    state, reason, message = _state(resource)
    identity = {"namespace": resource.namespace, "name": resource.name}
    return identity | {"state": state, "reason": reason, "message": message} | resource.status.to_json()


def _heading(resource: JudgeBinding | JudgePolicy) -> Text:
    state, reason, _ = _state(resource)
    title = f"{resource.kind} {resource.namespace}/{resource.name}  "
    return Text.assemble((title, "bold"), (f"{state} ({reason})", COLOURS[state]))


def _binding(binding: JudgeBinding) -> RenderableType:
    return Group(_heading(binding), Padding(Group(*_details(binding)), (0, 0, 1, 2), expand=False))


def _unbound(policy: JudgePolicy) -> RenderableType:
    note = Text(f"{_state(policy)[2]}\nNo binding lists it, so it is not enforced. Add it to one's spec.policies.")
    return Group(_heading(policy), Padding(note, (0, 0, 1, 2), expand=False))


def _details(binding: JudgeBinding) -> Iterator[RenderableType]:
    status = binding.status
    table = _table("POLICY", "ACTIVE", "JUDGE", "CANDIDATE", "HELD BY")
    for state in status.policies:
        cells = (state.name, state.active_digest, state.judge, state.candidate_digest, state.gate)
        table.add_row(*(names.short(cell) if cell and ":" in cell else cell or "-" for cell in cells))
    yield table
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
            f"({violations:,} violated, {errors:,} without a verdict)"
        )
    if status.agent_evaluation:
        yield from _agent(status.agent_evaluation)
    health, _, message = _state(binding)
    if health != "Ready":
        yield Text(message, COLOURS[health])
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
