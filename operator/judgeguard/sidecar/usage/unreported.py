"""What has been spent and not yet reported."""

from dataclasses import asdict, dataclass, field
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from judgeguard import clock
from judgeguard.api.spec.budget import Budget, day_of
from judgeguard.api.status.usage import AgentUsage, ShadowTally, UsageRow
from judgeguard.guard import shadow
from judgeguard.guard.decision import Decision
from judgeguard.judge.check import Spend
from judgeguard.judge.units import Tokens
from judgeguard.protocol.record import DecisionRecord

MAX_ROWS = 1000
MAX_TRIALS = 100
# While the operator is away for longer, the oldest day's usage is added to the next.
MAX_DAYS = 62
_KEY = ("policy", "digest", "judge", "scope", "stage", "purpose")


class Batch(NamedTuple):
    day: str
    rows: list[UsageRow]
    agent: AgentUsage
    shadows: list[ShadowTally]


@dataclass(slots=True)
class _Tally:
    checks: int = 0
    violations: int = 0
    errors: int = 0
    skipped: int = 0
    cached: int = 0
    spend: Spend = field(default_factory=Spend)

    def add(self, other: "_Tally") -> None:
        for name in ("checks", "violations", "errors", "skipped", "cached"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.spend.add(other.spend)


@dataclass(slots=True)
class _Day:
    rows: dict[tuple[str, ...], _Tally] = field(default_factory=dict)
    # The sum of the rows' units.
    units: Decimal = Decimal(0)
    agent: Spend = field(default_factory=Spend)

    def add(self, other: "_Day") -> None:
        for key, tally in other.rows.items():
            self.rows.setdefault(key, _Tally()).add(tally)
        self.units += other.units
        self.agent.add(other.agent)


class Unreported:
    def __init__(self) -> None:
        self._days: dict[str, _Day] = {}
        # Checks and disagreements, by trial.
        self._trials: dict[str, tuple[int, int]] = {}

    def __bool__(self) -> bool:
        return bool(self._days or self._trials)

    def units(self, period: str) -> Decimal:
        return sum((usage.units for day, usage in self._days.items() if day.startswith(period)), Decimal(0))

    def count(self, decision: Decision, record: DecisionRecord) -> None:
        policy, outcome, budget = decision.check.policy, record["outcome"], decision.call.plan.config.budget
        day = self._day(day_of(datetime.fromisoformat(record["time"]), budget) if budget else record["time"][:10])
        key = policy.name, policy.digest, policy.resolved.model_name, record["scope"], record["stage"], policy.purpose
        tally = day.rows.get(key) or day.rows.setdefault(key, _Tally())
        tally.checks += 1
        tally.violations += outcome == "violated"
        tally.errors += outcome == "error"
        tally.skipped += outcome == "skipped"
        tally.cached += record["cached"]
        tally.spend.add(decision.spend)
        day.units += decision.spend.units
        if (spend := decision.spend).screen_calls:
            # The embedder is a JudgeModel of its own, so it has a row of its own, with no checks in it.
            tally.spend.units -= spend.screen_units
            row = day.rows.setdefault((*key[:2], policy.resolved.embedder_name or "", *key[3:]), _Tally())
            row.spend.add(Spend(calls=spend.screen_calls, input_tokens=spend.screen_tokens, units=spend.screen_units))
        if (pair := decision.pair) and (differ := shadow.conclude(pair, decision)) is not None:
            checks, disagreements = self._trials.get(pair.trial, (0, 0))
            self._trials[pair.trial] = checks + 1, disagreements + differ

    def count_agent(self, tokens: Tokens, budget: Budget | None) -> None:
        now = clock.now()
        agent = self._day(day_of(now, budget) if budget else now.date().isoformat()).agent
        agent.calls += 1
        agent.estimated_calls += tokens.estimated
        agent.input_tokens += tokens.input
        agent.output_tokens += tokens.output

    def take(self, today: str) -> Batch:
        """Removes one batch, from the oldest day."""
        name = min(self._days, default=today)
        day = self._days.pop(name, None) or _Day()
        rows = [_row(key, day.rows.pop(key)) for key in list(islice(day.rows, MAX_ROWS))]
        if day.rows:
            self._days[name] = _Day(day.rows, day.units - sum(row.units for row in rows))
        agent = AgentUsage(**{field: getattr(day.agent, field) for field in AgentUsage.model_fields})
        trials = [(trial, *self._trials.pop(trial)) for trial in list(islice(self._trials, MAX_TRIALS))]
        return Batch(name, rows, agent, [ShadowTally(id=id_, checks=n, disagreements=d) for id_, n, d in trials])

    def _day(self, name: str) -> _Day:
        if name not in self._days:
            if len(self._days) >= MAX_DAYS:
                oldest = self._days.pop(min(self._days))
                self._days[min(self._days)].add(oldest)
            self._days[name] = _Day()
        return self._days[name]


def _row(key: tuple[str, ...], tally: _Tally) -> UsageRow:
    counts = asdict(tally)
    return UsageRow.model_validate(counts.pop("spend") | counts | dict(zip(_KEY, key, strict=True)))
