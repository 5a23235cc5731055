"""An estimate as JSON and as text."""

from decimal import Decimal

import click

from judgeguard.api.base import Json
from judgeguard.api.spec.budget import Budget
from judgeguard.cli.render.output import print_json, print_table
from judgeguard.estimate.costs import Bill, Cost, Estimate, Placement, PolicyEstimate, Volume
from judgeguard.evaluation.formats.text import exact, grouped, one_line

COLUMNS = [f"{figure}/{span}" for span in ("RUN", "DAY", "MONTH") for figure in ("CALLS", "UNITS")]


def print_estimate(estimate: Estimate, output: str) -> None:
    if output == "json":
        print_json(_json(estimate))
    else:
        _print_text(estimate)


def _json(estimate: Estimate) -> Json:
    volume, budget = estimate.volume, None
    if estimate.budget:
        needed, limit = estimate.needed(estimate.budget), estimate.budget.limit
        figures = {"units": exact(limit), "needed": exact(needed)}
        budget = {"period": estimate.budget.period, **figures, "withinBudget": needed <= limit}
    return {
        "policies": [_policy(policy, volume) for policy in estimate.policies],
        "total": _bill(volume.bill(estimate.cost)),
        "budget": budget,
        "assumptions": estimate.assumptions,
    }


def _policy(estimate: PolicyEstimate, volume: Volume) -> Json:
    policy, places = estimate.written.policy, estimate.written.places.items()
    return _placement(estimate.written, volume) | {
        "digest": policy.configuration.digest,
        "judge": policy.model_name or None,
        "layersPerDay": _layers_json(estimate.written, volume),
        "places": [{"scope": s, "stage": t} | _bill(volume.bill(cost) if cost else None) for (s, t), cost in places],
        "alternatives": [_placement(other, volume) for other in estimate.alternatives],
    }


def _layers(placement: Placement, volume: Volume) -> dict[str, tuple[Decimal, Decimal, Decimal | None]]:
    """For each of the policy's layers, in a day: the checks that it decides, its units, and the units that it saves."""
    configuration, day = placement.policy.configuration, volume.bill(placement.cost).day
    layers: dict[str, tuple[Decimal, Decimal, Decimal | None]] = {}
    if configuration.detect and configuration.judge:
        layers["detector"] = day.by_detector, Decimal(0), day.spared_by_detector
    if configuration.screen:
        layers["screen"] = day.by_screen, day.screen_units, day.spared_by_screen - day.screen_units
    if not (layers and day.by_detector + day.by_screen + day.by_judge):
        return {}
    return layers | {"judge": (day.by_judge, day.units - day.screen_units, None)}


def _layers_json(placement: Placement, volume: Volume) -> Json:
    return {
        name: {"decided": float(decided), "units": exact(units), "savedUnits": None if saved is None else exact(saved)}
        for name, (decided, units, saved) in _layers(placement, volume).items()
    }


def _placement(placement: Placement, volume: Volume) -> Json:
    where = placement.policy.configuration.model_dump(include={"scopes", "stage", "tools"})
    return {"name": placement.name, **where, **_bill(volume.bill(placement.cost))}


def _bill(bill: Bill | None) -> Json:
    costs = zip(("perRun", "perDay", "perMonth"), bill or (None, None, None), strict=True)
    return {span: cost and _cost(cost) for span, cost in costs}


def _cost(cost: Cost) -> Json:
    counts = {"calls": cost.calls, "inputTokens": cost.input_tokens, "outputTokens": cost.output_tokens}
    numbers = {name: int(count) if count == int(count) else float(count) for name, count in counts.items()}
    return numbers | {"units": exact(cost.units)}


def _print_text(estimate: Estimate) -> None:
    def row(policy: str, where: str, cost: Cost | None) -> list[str]:
        spans = estimate.volume.bill(cost) if cost else (None, None, None)
        return [policy, where, *(grouped(getattr(s, name, None)) for s in spans for name in ("calls", "units"))]

    rows = []
    for written, alternatives in estimate.policies:
        rows.append(row(written.name, "as written", written.cost))
        rows += [row("", f"- {scope} {stage}", cost) for (scope, stage), cost in written.places.items()]
        rows += [
            row("", f"if only {other.name}".replace("only PreAnd", "Pre and "), other.cost) for other in alternatives
        ]
    print_table(["POLICY", "CHECKED AT", *COLUMNS], [*rows, row("Total", "as written", estimate.cost)], labels=2)
    layers = [
        [written.name, name, *(grouped(figure and round(figure, 6)) for figure in figures)]
        for written, _ in estimate.policies
        for name, figures in _layers(written, estimate.volume).items()
    ]
    if layers:
        click.echo()
        print_table(["POLICY", "LAYER", "DECIDED/DAY", "UNITS/DAY", "SAVED/DAY"], layers, labels=2)
    if budget := estimate.budget:
        click.echo(f"\n{_budget(budget, estimate.needed(budget))}")
    click.echo("\nAssumptions:" + "".join(f"\n- {one_line(line)}" for line in estimate.assumptions))


def _budget(budget: Budget, needed: Decimal) -> str:
    span = "day" if budget.period == "Daily" else "month"
    opening = f"Budget: this needs {grouped(needed)} of {grouped(budget.limit)} units a {span}"
    if needed <= budget.limit:
        return f"{opening}, and leaves {grouped(budget.limit - needed)}."
    then = "calls are refused" if budget.on_exhausted == "Block" else "traffic passes unjudged"
    return f"{opening}. It is spent after {int(budget.limit / needed * 100)}% of a {span}'s traffic, and then {then}."
