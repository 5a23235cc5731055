"""The arithmetic of an estimate: what each policy costs where it stands, and what it would cost elsewhere."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from decimal import Decimal
from typing import NamedTuple, Protocol

from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.spec.budget import Budget
from judgeguard.api.spec.guardrail import Scope, Stage
from judgeguard.guard.plan import Plan, ServedPolicy
from judgeguard.protocol.sidecar_config import ResolvedPolicy, SidecarConfig

DAYS_A_MONTH = 30
RUNS_A_DAY = 1000
# Enough digits for the greatest rate, volume and size together. Make and read an estimate in such a decimal context.
PRECISION = 80
MAX_TOOLS_ALONE = 5
Place = tuple[Scope, Stage]


@dataclass(frozen=True)
class Cost:
    """Counts are decimals too, as a sample or an average is seldom whole."""

    calls: Decimal = Decimal(0)
    input_tokens: Decimal = Decimal(0)
    output_tokens: Decimal = Decimal(0)
    units: Decimal = Decimal(0)
    # The checks that each layer decides.
    by_detector: Decimal = Decimal(0)
    by_screen: Decimal = Decimal(0)
    by_judge: Decimal = Decimal(0)
    # An embedder's calls are apart from the judge's. Its units are among `units`.
    screen_calls: Decimal = Decimal(0)
    screen_units: Decimal = Decimal(0)
    # What the judge would have cost for the checks that the detectors, or the screen, decide.
    spared_by_detector: Decimal = Decimal(0)
    spared_by_screen: Decimal = Decimal(0)

    def screened(self, share: float, calls: Decimal, units: Decimal) -> "Cost":
        """This cost of a judge's, behind a screen that decides that share, in those calls and for those units."""
        spared = self.times(Decimal(str(share)))
        screen = Cost(
            units=units,
            by_screen=spared.by_judge,
            screen_calls=calls,
            screen_units=units,
            spared_by_screen=spared.units,
        )
        return self + spared.times(-1) + screen

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*map(operator.add, vars(self).values(), vars(other).values()))

    def times(self, factor: Decimal | int) -> "Cost":
        return Cost(*(value * factor for value in astuple(self)))

    def over(self, divisor: Decimal) -> "Cost":
        """The only rounding, and only measured usage needs it."""
        return self if divisor == 1 else Cost(*(round(value / divisor, 6) for value in astuple(self)))


def total(costs: Iterable[Cost]) -> Cost:
    return sum(costs, Cost())


class Bill(NamedTuple):
    run: Cost | None
    day: Cost
    month: Cost


@dataclass(frozen=True)
class Volume:
    """How much traffic a workload holds, in runs or else in days."""

    runs: Decimal | None = None
    days: Decimal = Decimal(1)
    runs_a_day: Decimal | None = None

    def bill(self, cost: Cost) -> Bill:
        if self.runs and self.runs_a_day:
            day, span = cost.times(self.runs_a_day), self.runs
        else:
            day, span = cost, self.days
        runs = self.runs or (self.runs_a_day and self.runs_a_day * self.days)
        return Bill(cost.over(runs) if runs else None, day.over(span), day.times(DAYS_A_MONTH).over(span))


class Workload(Protocol):
    def costs(self, plan: Plan, policy: ServedPolicy) -> dict[Place, Cost | None]:
        """For each of the policy's places, before sampling. None where the workload cannot tell."""

    def tools(self) -> list[str]:
        """The tools that it names."""

    def assumptions(self, volume: Volume, config: SidecarConfig) -> Iterator[str]: ...


@dataclass(frozen=True)
class Placement:
    name: str
    policy: ResolvedPolicy
    places: dict[Place, Cost | None]

    @property
    def cost(self) -> Cost:
        return total(filter(None, self.places.values()))


class PolicyEstimate(NamedTuple):
    written: Placement
    alternatives: list[Placement]


@dataclass(frozen=True)
class Estimate:
    policies: list[PolicyEstimate]
    volume: Volume
    budget: Budget | None
    assumptions: list[str]

    @property
    def cost(self) -> Cost:
        return total(policy.written.cost for policy in self.policies)

    def needed(self, budget: Budget) -> Decimal:
        bill = self.volume.bill(self.cost)
        return (bill.day if budget.period == "Daily" else bill.month).units


def estimate_bill(config: SidecarConfig, binding: JudgeBinding | None, workload: Workload, volume: Volume) -> Estimate:
    estimates = []
    for index, policy in enumerate(config.policies):
        others = (_place(config, index, workload, *move) for move in _moves(workload))
        known = [other for other in others if other.places and None not in other.places.values()]
        estimates.append(PolicyEstimate(_place(config, index, workload, policy.name, {}), known))
    assumptions = [*workload.assumptions(volume, config), *_assumptions(estimates, binding)]
    return Estimate(estimates, volume, config.budget, assumptions)


def _assumptions(policies: list[PolicyEstimate], binding: JudgeBinding | None) -> Iterator[str]:
    for written, _ in policies:
        if unknown := sorted({scope for (scope, _), cost in written.places.items() if cost is None}):
            yield f"{written.name}: nothing was measured at the {' or '.join(unknown)} scope, so that cost is missing."
        if (rate := written.policy.configuration.sample_rate) < 1:
            yield f"{written.name} samples {rate:g} of the traffic, so its figures are averages."
        if screen := written.policy.configuration.screen:
            yield (
                f"{written.name}: where it was not measured, its screen decides {screen.decided_share:.0%} of what it "
                "reads, as it did in tuning. CALLS are the judge's, and UNITS include the embedder's."
            )
    shadow = " and shadow trials" if binding and binding.spec.rollout.shadow else ""
    yield f"A month is {DAYS_A_MONTH} days. Evaluation Jobs{shadow} cost extra."


def _moves(workload: Workload) -> Iterator[tuple[str, Json]]:
    for stage in ("Pre", "Post", "PreAndPost"):
        yield stage, {"stage": stage}
    for tool in workload.tools()[:MAX_TOOLS_ALONE]:
        # Escaped, since the field takes globs.
        literal = "".join(f"[{character}]" if character in "*?[" else character for character in tool)
        yield f"Tool {tool}", {"scopes": ["Tool"], "tools": [literal]}


def _place(config: SidecarConfig, index: int, workload: Workload, name: str, changes: Json) -> Placement:
    policies = list(config.policies)
    configuration = policies[index].configuration.model_copy(update=changes)
    policy = policies[index] = policies[index].model_copy(update={"configuration": configuration})
    # The whole binding, since all of its policies together decide whether a stream is judged in windows.
    plan = Plan(config.model_copy(update={"policies": policies}))
    served = plan.policies[index]
    rate = Decimal(str(configuration.sample_rate)) if served.enabled else 0
    places = {place: cost and cost.times(rate) for place, cost in workload.costs(plan, served).items()}
    return Placement(name, policy, places)
