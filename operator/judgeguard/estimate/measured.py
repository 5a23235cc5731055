"""A workload taken from what was measured: the JSON of `judgeguard usage`, or decision records."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple, get_args

from pydantic import AwareDatetime, ValidationError

from judgeguard.accounting.chargeback import Account
from judgeguard.api.base import Model
from judgeguard.api.errors import InputError, describe
from judgeguard.api.model import UnitRates
from judgeguard.api.spec.guardrail import DecidedBy, Scope, Stage
from judgeguard.api.status.usage import Count, Counts
from judgeguard.estimate.costs import RUNS_A_DAY, Cost, Place, Volume, total
from judgeguard.evaluation.formats.text import grouped
from judgeguard.guard.plan import Plan, ServedPolicy
from judgeguard.judge.units import Pricing
from judgeguard.manifests.reading import read_file, source_name
from judgeguard.protocol.record_log import LoggedRecord, parse_log
from judgeguard.protocol.sidecar_config import SidecarConfig

MAX_BYTES = 256 * 2**20
# Records of what no policy could judge. Other skipped records stand for traffic that one might.
NEVER_JUDGED = (
    "Media",
    "UnjudgedRoute",
    "ProviderHistory",
    "Unreadable",
    "TokenIds",
    "TooLarge",
    "TooManyChecks",
    "Replaced",
)
EXPECTED = "pass the output of `judgeguard usage -o json`, or a sidecar's decision records, as UTF-8"


class _Statement(Model):
    bindings: list[Account]


class _CountedScreen(Model):
    calls: Count
    input_tokens: Count


class _CountedRecord(LoggedRecord):
    mark = "outcome"

    time: AwareDatetime
    namespace: str = ""
    binding: str = ""
    policy: str
    skip_reason: str | None = None
    calls: Count
    input_tokens: Count
    output_tokens: Count
    decided_by: str | None = None
    screen: _CountedScreen | None = None


class Checkpoint(NamedTuple):
    policy: str
    scope: str
    stage: str
    tool: str | None = None


@dataclass
class MeasuredWorkload:
    counts: defaultdict[Checkpoint, Counts] = field(default_factory=lambda: defaultdict(Counts))
    # What embedders were asked, where a screen was in force.
    embedded: defaultdict[Checkpoint, Counts] = field(default_factory=lambda: defaultdict(Counts))
    # The checks that each layer decided. Only records say.
    decided: Counter[tuple[Checkpoint, str]] = field(default_factory=Counter)
    times: list[datetime] = field(default_factory=list)

    def volume(self, runs: int | None, days: int | None, runs_a_day: int | None) -> Volume:
        if runs and not days:
            return Volume(runs=Decimal(runs), runs_a_day=Decimal(runs_a_day or RUNS_A_DAY))
        if runs and runs_a_day:
            raise InputError(
                "--measured-runs and --measured-days fix the runs in a day; remove --runs-per-day, or the days"
            )
        # From first to last, so that idle days count too.
        seconds = (max(self.times) - min(self.times)).total_seconds()
        if not days and seconds < 1:
            raise InputError("--measured: it covers less than a second; say what it holds with --measured-runs")
        return Volume(
            runs=Decimal(runs) if runs else None,
            days=Decimal(days or Decimal(str(seconds)) / 86400),
            runs_a_day=Decimal(runs_a_day) if runs_a_day else None,
        )

    def assumptions(self, volume: Volume, config: SidecarConfig) -> Iterator[str]:
        if volume.runs and volume.runs_a_day:
            yield f"Runs measured: {grouped(volume.runs)}. Runs a day: {grouped(volume.runs_a_day)}."
        else:
            yield f"Traffic goes on as in the {grouped(round(volume.days * 24, 4))} hours that were measured."
        yield "Blocks, cache hits, retries and tokens stay as measured, and are priced at the manifests' rates."
        if not self.decided and any(
            policy.configuration.screen or policy.configuration.detect for policy in config.policies
        ):
            yield "This does not say which layer decided each check, so no saving is shown. Decision records do."
        if {key.policy for key in self.embedded} & {each.name for each in config.policies if not each.embedder}:
            yield "A screen that was measured is gone from the manifests, so the judge will cost more than is shown."
        if any(policy.configuration.sources for policy in config.policies):
            yield "Sources count only if the measured policy sent them too. For new ones, describe a workload instead."
        yield "A stage that was not measured is like the other one, and only tools that a policy judged are known."

    def add(self, key: Checkpoint, counts: Counts) -> None:
        self.counts[key] = self.counts[key].plus(counts)

    def tools(self) -> list[str]:
        """The most called first."""
        calls: Counter[str] = Counter()
        for key, counts in self.counts.items():
            if key.scope == "Tool" and key.tool:
                calls[key.tool] += counts.checks
        return [tool for tool, _ in calls.most_common()]

    def costs(self, plan: Plan, policy: ServedPolicy) -> dict[Place, Cost | None]:
        if policy.settings.judge is None:
            return dict.fromkeys(policy.places, Cost())
        # A policy with detectors or a screen paid for only some of the traffic, so it speaks for no other.
        partial = {other.name for other in plan.active if other.settings.detect and other.name != policy.name}
        partial |= {key.policy for key in self.embedded if key.policy != policy.name}
        return {(scope, stage): self._cost(policy, scope, stage, partial) for scope, stage in policy.places}

    def _cost(self, policy: ServedPolicy, scope: Scope, stage: Stage, passed_over: set[str]) -> Cost | None:
        judged = [key for key, counts in self.counts.items() if key.scope == scope and counts.checks > counts.skipped]
        judged = [key for key in judged if key.policy not in passed_over]
        # Each request has a reply and each call a result, so one stage can stand in for the other.
        judged = [key for key in judged if key.stage == stage] or judged
        if not judged:
            return None
        covered = [key for key in judged if scope != "Tool" or policy.settings.covers_tool(key.tool)]
        # Policies at one place judge the same traffic, so one of them speaks for each tool.
        ranked = sorted(covered, key=lambda key: (key.policy == policy.name, self.counts[key].checks))
        chosen = {key.tool: key for key in ranked}
        return total(self._layered(key, policy, stage) for key in chosen.values())

    def _layered(self, key: Checkpoint, policy: ServedPolicy, stage: Stage) -> Cost:
        counts, screen, embedder = self.counts[key], policy.settings.screen, policy.resolved.live_embedder
        cost, made = _price(counts, policy.resolved.units), Decimal(counts.checks - counts.skipped)
        detected, screened, judged = (
            Decimal(self.decided[key, layer] * counts.checks) / made for layer in get_args(DecidedBy)
        )
        each = cost.units / judged if judged else 0
        cost += Cost(by_judge=judged)
        # What is judged at Post always has context: the request, or the tool's call.
        reads = screen and stage in screen.stages and (screen.with_context or stage == "Pre")
        if screen and embedder and reads and key not in self.embedded:
            # The texts' sizes were not measured, so each is taken to be as long as the judge's whole request.
            units = _price(counts.model_copy(update={"output_tokens": 0}), embedder.units).units
            cost = cost.screened(screen.decided_share, cost.calls, units)
        elif embedder and key in self.embedded:
            asked = _price(
                self.embedded[key].plus(Counts(checks=counts.checks, skipped=counts.skipped)), embedder.units
            )
            cost += Cost(units=asked.units, screen_calls=asked.calls, screen_units=asked.units)
        spared = {"spared_by_detector": round(detected * each, 6), "spared_by_screen": round(screened * each, 6)}
        return cost + Cost(by_detector=detected, by_screen=screened, **spared)


def _price(counts: Counts, rates: UnitRates) -> Cost:
    """At these rates, as if no check had been skipped. Steps are counted on the mean call."""
    calls, tokens = counts.calls, (counts.input_tokens, counts.output_tokens)
    by_step = Pricing(UnitRates(per_call=rates.per_call, tokens_per_step=rates.tokens_per_step))
    by_token = Pricing(rates.model_copy(update={"per_call": 0}))
    units = calls * by_step.units(-(-sum(tokens) // (calls or 1)), 0) + by_token.units(*tokens)
    cost = Cost(Decimal(calls), Decimal(counts.input_tokens), Decimal(counts.output_tokens), units)
    return cost.times(counts.checks).over(Decimal(counts.checks - counts.skipped)) if counts.skipped else cost


def read_measured(path: str, config: SidecarConfig) -> MeasuredWorkload:
    source = source_name(path)
    # Other programs' lines in a log may hold any bytes.
    found = _parse(read_file(path, MAX_BYTES).decode("utf-8-sig", errors="replace"), source)
    found = {label: measured for label, measured in found.items() if measured.counts}
    if not found:
        raise InputError(f"{source}: holds no checks of an agent's traffic; {EXPECTED}")
    own = [label for label in found if label[1] == config.binding and config.namespace in ("", label[0])]
    if len(candidates := own or list(found)) > 1:
        labels = ", ".join("/".join(label) for label in candidates[:10])
        raise InputError(f"{source}: holds several bindings ({labels}); pass one: judgeguard usage NAME -n NS -o json")
    return found[candidates[0]]


def _parse(text: str, source: str) -> dict[tuple[str, str], MeasuredWorkload]:
    def refuse(line: int, problem: str | None) -> None:
        why = f"{problem}; {EXPECTED}" if problem else "not a whole decision record; remove the line"
        raise InputError(f"{source}, line {line}: {why}")

    try:
        whole = json.loads(text)
    except (ValueError, RecursionError):
        return _from_records(parse_log(text.split("\n"), _CountedRecord, refuse))
    documents = [item for item in (whole if isinstance(whole, list) else [whole]) if isinstance(item, dict)]
    try:
        if len(documents) == 1 and "bindings" in documents[0]:
            return _from_statement(_Statement.model_validate(documents[0]))
        return _from_records(_CountedRecord.model_validate(item) for item in documents if "outcome" in item)
    except ValidationError as error:
        raise InputError(f"{source}: {describe(error)[0]}; {EXPECTED}") from error


def _from_statement(statement: _Statement) -> dict[tuple[str, str], MeasuredWorkload]:
    found: defaultdict[tuple[str, str], MeasuredWorkload] = defaultdict(MeasuredWorkload)
    for account in statement.bindings:
        measured = found[account.namespace, account.name]
        for period in account.periods:
            rows = [row for row in period.breakdown if (row.source, row.purpose) == ("Pods", account.purpose)]
            # A period that is kept by purpose alone does not say where its checks were made.
            if all(row.stage in ("Pre", "Post") for row in rows):
                measured.times += period.start, period.end
                for row in rows:
                    key = Checkpoint(row.policy, row.scope, row.stage)
                    if row.checks:
                        measured.add(key, row)
                    else:
                        # Only an embedder's row has calls and no checks.
                        measured.embedded[key] = measured.embedded[key].plus(row)
    return found


def _from_records(records: Iterable[_CountedRecord]) -> dict[tuple[str, str], MeasuredWorkload]:
    found: defaultdict[tuple[str, str], MeasuredWorkload] = defaultdict(MeasuredWorkload)
    # By id, since logs that were saved twice overlap.
    for record in {record.id: record for record in records}.values():
        if record.purpose != "shadow" and record.skip_reason not in NEVER_JUDGED:
            spent = record.model_dump(include={"calls", "input_tokens", "output_tokens"})
            counts = Counts(checks=1, skipped=int(record.outcome == "skipped"), **spent)
            measured = found[record.namespace, record.binding]
            measured.add(key := Checkpoint(record.policy, record.scope, record.stage, record.tool), counts)
            if record.decided_by:
                measured.decided[key, record.decided_by] += 1
            if record.screen:
                measured.embedded[key] = measured.embedded[key].plus(Counts(**dict(record.screen)))
            measured.times.append(record.time)
    return found
